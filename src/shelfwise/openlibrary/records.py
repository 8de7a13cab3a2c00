"""Open Library's records, and how we tell that one describes our book."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from shelfwise.books import TAG_KINDS
from shelfwise.books.isbn import isbn13
from shelfwise.books.text import words

Record = Mapping[str, Any]

MAX_REDIRECTS = 8

_SEARCH_TAGS = dict(zip(TAG_KINDS, ("subject", "person", "place", "time"), strict=True))
_RECORD_TAGS = {kind: "subjects" if kind == "subjects" else f"subject_{kind}" for kind in TAG_KINDS}
SEARCH_FIELDS = ("key", "title", "author_name", "isbn", "edition_count", *_SEARCH_TAGS.values())

_EMPTY_WORDS = frozenset(("a", "an", "and", "in", "of", "on", "the", "to"))


@dataclass(frozen=True)
class Work:
    key: str
    """Such as OL45804W. An edition that has no work stands in for one, as OL123M."""
    title: str
    tags: dict[str, list[str]]

    @classmethod
    def of_search(cls, doc: Record) -> Self:
        return cls._of(doc, _SEARCH_TAGS)

    @classmethod
    def of_record(cls, record: Record) -> Self:
        return cls._of(record, _RECORD_TAGS)

    @classmethod
    def _of(cls, record: Record, tag_fields: Mapping[str, str]) -> Self:
        tags = {kind: texts(record.get(field)) for kind, field in tag_fields.items()}
        return cls(bare_key(record["key"]), " ".join(texts(record.get("title"))), tags)


@dataclass(frozen=True)
class Book:
    """One of ours. Mistyped and invented ISBNs do match real records, so a match is checked."""

    title: str
    authors: tuple[str, ...] = ()

    def resembles(self, title: str, authors: Iterable[str] = ()) -> bool:
        """Half of the shorter title's words, or, as for a translation, an author's surname."""
        ours, theirs = _words(self.title), _words(title)
        shared = len(ours & theirs)
        if shared and 2 * shared >= min(len(ours), len(theirs)):
            return True
        return bool(_surnames(self.authors) & _surnames(authors))


def bare_key(key: str) -> str:
    return key.rpartition("/")[2]


def texts(value: Any) -> list[str]:
    """A field's distinct strings. Old records hold {"type", "value"} objects, or no list."""
    items = value if isinstance(value, list) else [value]
    plain = (item.get("value") if isinstance(item, dict) else item for item in items)
    return list(
        dict.fromkeys(text.strip() for text in plain if isinstance(text, str) and text.strip())
    )


def isbns(value: Any) -> set[str]:
    return {isbn for text in texts(value) if (isbn := isbn13(text))}


def follow(key: str, merged_into: Callable[[str], str | None]) -> str | None:
    """The work that `key` was finally merged into, or itself. None if the chain does not end."""
    seen = {key}
    while (target := merged_into(key)) is not None:
        if target in seen or len(seen) > MAX_REDIRECTS:
            return None
        seen.add(key := target)
    return key


def _words(text: str) -> set[str]:
    distinct = set(words(text))
    return distinct - _EMPTY_WORDS or distinct


def _surnames(names: Iterable[str]) -> set[str]:
    return {word for name in names for word in words(name)[-1:]}
