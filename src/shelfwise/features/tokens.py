"""A book as bags of hashed tokens: its people, publisher, words and tags, in 64 bits each."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np

from shelfwise.arrays import Array, text_hashes
from shelfwise.books import TAG_KINDS
from shelfwise.books.text import words

Metadata = Mapping[str, Sequence[Any]]
"""Columns of one length, named as in the books and works tables. `year` is the edition's."""

GROUPS = ("author", "series", "publisher", "author_publisher", "namesake")
"""Kinds of token of which a book has at most one."""


@dataclass(frozen=True)
class HashedTokens:
    """One kind of token. The book in `rows[i]` has the token `hashes[i]`."""

    rows: Array
    hashes: Array

    @classmethod
    def of(cls, bags: Iterable[Sequence[str]]) -> Self:
        bags = list(bags)
        rows = np.repeat(np.arange(len(bags), dtype=np.int32), list(map(len, bags)))
        return cls(rows, text_hashes(chain.from_iterable(bags)))


def hashed_tokens(metadata: Metadata) -> dict[str, HashedTokens]:
    return {
        kind: HashedTokens.of(map(tokenize, *(metadata[column] for column in columns), strict=True))
        for kind, (tokenize, *columns) in _TOKENIZERS.items()
    }


def distinct_words(text: str | None) -> Sequence[str]:
    return tuple(dict.fromkeys(words(text, fold=False))) if text else ()


_cached_words = lru_cache(2**12)(distinct_words)


def _single(text: str | None) -> Sequence[str]:
    return (text,) if text else ()


def _with_author(author_ids: Sequence[str], other: str | None) -> Sequence[str]:
    return (f"{author_ids[0]}|{other}",) if len(author_ids) and other else ()


def _namesake(author_ids: Sequence[str], title: str | None) -> Sequence[str]:
    """The author and a title's first long word, which sequels and collections tend to share."""
    long_words = (word for word in distinct_words(title) if len(word) > 3)
    return _with_author(author_ids, next(long_words, None))


def _imprints(isbn: str | None) -> Sequence[str]:
    """Publishers assign ISBNs in blocks, one to an imprint or a line of books."""
    return (isbn[:7], isbn[:8], isbn[:9]) if isbn else ()


def _tags(*kinds: Sequence[str]) -> Sequence[str]:
    if not any(map(len, kinds)):
        return ()
    return sorted({tag.casefold() for tags in kinds for tag in tags})


def _tag_words(*kinds: Sequence[str]) -> Sequence[str]:
    if not any(map(len, kinds)):
        return ()
    return sorted({word for tags in kinds for tag in tags for word in _cached_words(tag)})


def _length(pages: float | None) -> Sequence[str]:
    return (str(int(3 * math.log1p(pages))),) if pages and pages > 0 else ()


def _publisher_length(publisher_id: str | None, pages: float | None) -> Sequence[str]:
    """The publisher crossed with a page-count bin, which often separates its product lines."""
    size = int(1.5 * math.log1p(pages)) if pages and pages > 0 else None
    return (f"{publisher_id}|{size}",) if publisher_id and size else ()


def _period(year: float | None) -> Sequence[str]:
    return (str(int(year // 5)),) if year and not math.isnan(year) else ()


# For each kind of token: its tokenizer, then the columns that are the tokenizer's arguments.
_TOKENIZERS: dict[str, tuple[Callable[..., Sequence[str]], *tuple[str, ...]]] = {
    "author": (lambda author_ids: author_ids[:1], "author_ids"),
    "series": (_single, "series_id"),
    "publisher": (_single, "publisher_id"),
    "author_publisher": (_with_author, "author_ids", "publisher_id"),
    "namesake": (_namesake, "author_ids", "title"),
    "contributors": (tuple, "author_ids"),
    "title_words": (distinct_words, "title"),
    "publisher_words": (_cached_words, "publisher"),
    "publisher_length": (_publisher_length, "publisher_id", "pages"),
    "imprints": (_imprints, "isbn"),
    "tags": (_tags, *TAG_KINDS),
    "tag_words": (_tag_words, *TAG_KINDS),
    "length": (_length, "pages"),
    "period": (_period, "year"),
    "language": (_single, "language"),
}
TOKEN_COLUMNS = {column for _, *columns in _TOKENIZERS.values() for column in columns}
