"""A book's metadata as a request or a file gives it, cleaned by the same rules as an import."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from shelfwise.books import TAG_KINDS, values
from shelfwise.books.isbn import isbn13
from shelfwise.books.names import CommaUse, split_authors
from shelfwise.books.text import clean_text, is_blank


@dataclass(frozen=True)
class Description:
    """A missing value is None, or an empty tuple."""

    book_id: str | None = None
    title: str | None = None
    authors: tuple[str, ...] = ()
    isbn: str | None = None
    """13 digits."""
    work_id: str | None = None
    publisher: str | None = None
    year: float | None = None
    pages: float | None = None
    language: str | None = None
    series: str | None = None
    series_position: float | None = None
    subjects: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    times: tuple[str, ...] = ()
    ratings_count: float | None = None
    text_reviews_count: float | None = None
    format: str | None = None
    audience: str | None = None


FIELDS = tuple(field.name for field in fields(Description))

PARSERS: Mapping[str, Callable[[str], Any]] = {
    "work_id": clean_text,
    "publisher": clean_text,
    "year": values.year,
    "pages": values.pages,
    "language": values.language,
    "series": clean_text,
    "series_position": values.series_position,
    "ratings_count": values.count,
    "text_reviews_count": values.count,
    "format": values.label,
    "audience": values.label,
}
"""The parser of each single-valued field. It takes non-blank text, and gives None if invalid."""


def describe(raw: Mapping[str, Any]) -> Description:
    """Values may be text, numbers or lists. Invalid ones become missing; other keys are ignored."""
    parsed: dict[str, Any] = {}
    for name in FIELDS:
        if (value := raw.get(name)) is None:
            continue
        items = list(map(str, value)) if isinstance(value, list | tuple) else None
        text = clean_text(str(value) if items is None else "; ".join(items))
        if name in ("book_id", "title"):  # "NULL" and "N/A" are valid ids and titles.
            parsed[name] = text or None
        elif is_blank(text):
            continue
        elif name == "authors":
            parsed[name] = parse_authors(text)
        elif name == "isbn":
            parsed[name] = isbn13(text)
        elif name in TAG_KINDS and items is not None:
            parsed[name] = values.clean_tags(items)
        elif name in TAG_KINDS:
            parsed[name] = values.split_tags(text, is_comma_separated(name, text))
        else:
            parsed[name] = PARSERS[name](text)
    return Description(**parsed)


def parse_authors(cell: str, commas: CommaUse = "either") -> tuple[str, ...]:
    """As `split_authors`, but the cell may also hold a JSON or Python list."""
    names = values.parse_list(cell)
    return split_authors(cell if names is None else ";".join(names), commas)


def is_comma_separated(kind: str, text: str) -> bool:
    """Commas separate only subjects, and only if the text has no other separator."""
    return kind == "subjects" and ";" not in text and "|" not in text
