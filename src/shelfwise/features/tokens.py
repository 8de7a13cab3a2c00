"""A book as a bag of traits: its people, publisher, words and tags, each as a 64-bit hash."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np

from shelfwise.arrays import Array, text_hashes
from shelfwise.books import TAG_KINDS
from shelfwise.books.text import words

Facts = Mapping[str, Sequence[Any]]
"""Columns of one length, named as in the books and works tables. `year` is the edition's."""

GROUPS = ("author", "series", "publisher", "author_publisher", "namesake")
"""Kinds of trait of which a book has at most one."""


@dataclass(frozen=True)
class HashedTokens:
    """One kind of trait. The book in `rows[i]` has the trait `hashes[i]`."""

    rows: Array
    hashes: Array

    @classmethod
    def of(cls, bags: Iterable[Sequence[str]]) -> Self:
        bags = list(bags)
        rows = np.repeat(np.arange(len(bags), dtype=np.int32), list(map(len, bags)))
        return cls(rows, text_hashes(chain.from_iterable(bags)))


def hashed_tokens(facts: Facts) -> Iterator[tuple[str, HashedTokens]]:
    for kind, (read, *columns) in _KINDS.items():
        yield kind, HashedTokens.of(map(read, *(facts[column] for column in columns)))


def distinct_words(text: str | None) -> Sequence[str]:
    return tuple(dict.fromkeys(words(text, fold=False))) if text else ()


_recurring_words = lru_cache(2**12)(distinct_words)


def _one(text: str | None) -> Sequence[str]:
    return (text,) if text else ()


def _first(names: Sequence[str]) -> Sequence[str]:
    return names[:1]


def _pair(author_ids: Sequence[str], other: str | None) -> Sequence[str]:
    return (f"{author_ids[0]}|{other}",) if len(author_ids) and other else ()


def _namesake(author_ids: Sequence[str], title: str | None) -> Sequence[str]:
    """The author and a title's first long word, which sequels and collections tend to share."""
    return _pair(author_ids, next((word for word in distinct_words(title) if len(word) > 3), None))


def _imprints(isbn: str | None) -> Sequence[str]:
    """Publishers hand out ISBNs in blocks, one to an imprint or a line of books."""
    return (isbn[:7], isbn[:8], isbn[:9]) if isbn else ()


def _tags(*kinds: Sequence[str]) -> Sequence[str]:
    if not any(map(len, kinds)):
        return ()
    return sorted({tag.casefold() for tags in kinds for tag in tags})


def _tag_words(*kinds: Sequence[str]) -> Sequence[str]:
    if not any(map(len, kinds)):
        return ()
    return sorted({word for tags in kinds for tag in tags for word in _recurring_words(tag)})


def _length(pages: float | None) -> Sequence[str]:
    return (str(int(3 * math.log1p(pages))),) if pages and pages > 0 else ()


def _publisher_length(publisher_id: str | None, pages: float | None) -> Sequence[str]:
    """One publisher's thin books and thick ones are often different lines."""
    size = int(1.5 * math.log1p(pages)) if pages and pages > 0 else None
    return (f"{publisher_id}|{size}",) if publisher_id and size else ()


def _period(year: float | None) -> Sequence[str]:
    return (str(int(year // 5)),) if year and not math.isnan(year) else ()


_KINDS: dict[str, tuple[Callable[..., Sequence[str]], *tuple[str, ...]]] = {
    "author": (_first, "author_ids"),
    "series": (_one, "series_id"),
    "publisher": (_one, "publisher_id"),
    "author_publisher": (_pair, "author_ids", "publisher_id"),
    "namesake": (_namesake, "author_ids", "title"),
    "contributors": (tuple, "author_ids"),
    "title_words": (distinct_words, "title"),
    "publisher_words": (_recurring_words, "publisher"),
    "publisher_length": (_publisher_length, "publisher_id", "pages"),
    "imprints": (_imprints, "isbn"),
    "tags": (_tags, *TAG_KINDS),
    "tag_words": (_tag_words, *TAG_KINDS),
    "length": (_length, "pages"),
    "period": (_period, "year"),
    "language": (_one, "language"),
}
KINDS = tuple(_KINDS)
TOKEN_COLUMNS = tuple(
    dict.fromkeys(column for _, *columns in _KINDS.values() for column in columns)
)
