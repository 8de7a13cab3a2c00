"""Parsing of Open Library's records, and the check that a record matches a catalogue book."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from shelfwise.books import TAG_KINDS
from shelfwise.books.isbn import isbn13
from shelfwise.books.text import words

Record = Mapping[str, Any]

MAX_REDIRECTS = 8

# The field that holds each kind of tag, in a search result and in a work or edition record.
SEARCH_TAGS = dict(zip(TAG_KINDS, ("subject", "person", "place", "time"), strict=True))
_RECORD_TAGS = {kind: "subjects" if kind == "subjects" else f"subject_{kind}" for kind in TAG_KINDS}
SEARCH_FIELDS = ("key", "title", "author_name", "isbn", "edition_count", *SEARCH_TAGS.values())

_STOP_WORDS = frozenset(("a", "an", "and", "in", "of", "on", "the", "to"))


@dataclass(frozen=True)
class Work:
    key: str
    """Such as OL45804W. An edition that has no work is used as one, with a key such as OL123M."""
    title: str
    tags: dict[str, list[str]]

    @classmethod
    def of(cls, record: Record, tag_fields: Mapping[str, str] = _RECORD_TAGS) -> Self:
        tags = {kind: texts(record.get(field)) for kind, field in tag_fields.items()}
        return cls(bare_key(record["key"]), " ".join(texts(record.get("title"))), tags)


@dataclass(frozen=True)
class Book:
    """A catalogue book. Mistyped and invented ISBNs match real records, so matches are checked."""

    title: str
    authors: tuple[str, ...] = ()

    def resembles(self, title: str, authors: Iterable[str] = ()) -> bool:
        """Whether half of the shorter title's words match, or (for translations) a surname does."""
        book_words, record_words = _title_words(self.title), _title_words(title)
        shared = len(book_words & record_words)
        if shared and 2 * shared >= min(len(book_words), len(record_words)):
            return True
        return bool(_surnames(self.authors) & _surnames(authors))


def bare_key(key: str) -> str:
    return key.rpartition("/")[2]


def texts(value: Any) -> list[str]:
    """A field's distinct strings. Old records hold {"type", "value"} objects, or no list."""
    items = value if isinstance(value, list) else [value]
    values = (item.get("value") if isinstance(item, dict) else item for item in items)
    return list(
        dict.fromkeys(text.strip() for text in values if isinstance(text, str) and text.strip())
    )


def valid_isbns(value: Any) -> set[str]:
    return {isbn for text in texts(value) if (isbn := isbn13(text))}


def follow_redirects(key: str, redirect_of: Callable[[str], str | None]) -> str | None:
    """The work that `key` was finally merged into, or itself. None if the chain does not end."""
    seen = {key}
    while (target := redirect_of(key)) is not None:
        if target in seen or len(seen) > MAX_REDIRECTS:
            return None
        seen.add(key := target)
    return key


def _title_words(text: str) -> set[str]:
    distinct = set(words(text))
    return distinct - _STOP_WORDS or distinct


def _surnames(names: Iterable[str]) -> set[str]:
    return {word for name in names for word in words(name)[-1:]}
