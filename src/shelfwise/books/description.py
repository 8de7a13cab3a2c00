"""A book as a caller describes it, cleaned by the rules that import uses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from shelfwise.books import TAG_KINDS, values
from shelfwise.books.isbn import isbn13
from shelfwise.books.names import Commas, split_authors
from shelfwise.books.text import is_blank, tidy


@dataclass(frozen=True)
class Description:
    """What is not known is None, or an empty tuple."""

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

AS_TYPED = ("book_id", "title")
"""Even "NULL" and "N/A" are somebody's title."""

PARSERS: Mapping[str, Callable[[str], Any]] = {
    "work_id": tidy,
    "publisher": tidy,
    "year": values.year,
    "pages": values.pages,
    "language": values.language,
    "series": tidy,
    "series_position": values.series_position,
    "ratings_count": values.count,
    "text_reviews_count": values.count,
    "format": values.label,
    "audience": values.label,
}
"""For each field that holds one value: from text that is not blank to the value, or None."""


def describe(fields: Mapping[str, Any]) -> Description:
    """Values may be text, numbers or lists. Nonsense becomes missing; other keys are ignored."""
    known: dict[str, Any] = {}
    for name in FIELDS:
        if (value := fields.get(name)) is None:
            continue
        items = list(map(str, value)) if isinstance(value, list | tuple) else None
        text = tidy(str(value) if items is None else "; ".join(items))
        if name in AS_TYPED:
            known[name] = text or None
        elif is_blank(text):
            continue
        elif name == "authors":
            known[name] = authors_in(text)
        elif name == "isbn":
            known[name] = isbn13(text)
        elif name in TAG_KINDS and items is not None:
            known[name] = values.clean_tags(items)
        elif name in TAG_KINDS:
            known[name] = values.split_tags(text, commas_separate(name, text))
        else:
            known[name] = PARSERS[name](text)
    return Description(**known)


def authors_in(cell: str, commas: Commas = "either") -> tuple[str, ...]:
    return split_authors(
        cell if (names := values.listed(cell)) is None else ";".join(names), commas
    )


def commas_separate(kind: str, text: str) -> bool:
    """Subjects are separated by commas where nothing else separates them."""
    return kind == "subjects" and ";" not in text and "|" not in text
