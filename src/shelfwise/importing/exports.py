"""One reader's export from Goodreads or StoryGraph. Reviews and notes are never read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from shelfwise.books import values
from shelfwise.books.description import Description, describe
from shelfwise.books.names import split_authors
from shelfwise.books.scales import STARS, Scale, rescale
from shelfwise.catalogue.identity import Identities
from shelfwise.errors import InputError
from shelfwise.importing.columns import name_key, quote_names
from shelfwise.importing.files import open_bytes, open_file
from shelfwise.importing.limits import max_characters
from shelfwise.importing.table import RawTable, raise_if_bad, read_cells
from shelfwise.importing.times import parse_times
from shelfwise.settings.sections import SourceSettings

# For each field, the `name_key` of its column in the export.
_GOODREADS = {
    "title": "title",
    "authors": "author",
    "shelf": "exclusiveshelf",
    "rating": "myrating",
    "goodreads_id": "bookid",
    "isbn": "isbn13",
    "other_isbn": "isbn",
    "time": "dateread",
    "read_count": "readcount",
}
_STORYGRAPH = {
    "title": "title",
    "authors": "authors",
    "shelf": "readstatus",
    "rating": "starrating",
    "isbn": "isbnuid",
    "time": "lastdateread",
    "read_count": "readcount",
}
_REQUIRED = ("title", "authors", "shelf")
_READ_SHELVES = ("read", "currently-reading")


@dataclass(frozen=True)
class ExportEntry:
    line: int
    book: Description
    goodreads_id: str | None
    shelf: str
    read: bool
    """Read, or being read. On any other shelf than to-read, a rating or a read count implies it."""
    stars: float | None
    """Out of five."""
    time: float | None
    """When it was read, in Unix seconds."""


@dataclass(frozen=True)
class ExportMatch:
    history: list[tuple[str, float | None]]
    """The book id of each book read, with its rating on the catalogue's scale; oldest first."""
    unmatched: list[ExportEntry]
    """Read, but not found in the catalogue."""
    abandoned: list[str]
    """Books begun and not finished. They are left out of both history and recommendations."""
    to_read: list[str]


def is_export(source: bytes | Path) -> bool:
    return _column_positions(_open(source)) is not None


def read_export(source: bytes | Path) -> list[ExportEntry]:
    raw = _open(source)
    if (positions := _column_positions(raw)) is None:
        raise InputError(
            f"{raw.name} is no Goodreads or StoryGraph export: it has {quote_names(raw.header)}. "
            "It needs Title, Author and Exclusive Shelf, or Title, Authors and Read Status."
        )
    cells, bad_lines = read_cells(raw, {at: max_characters(name) for name, at in positions.items()})
    raise_if_bad(raw.name, bad_lines)
    rows = cells.set_axis(list(positions), axis=1).reindex(columns=list(_GOODREADS), fill_value="")
    try:
        times = parse_times(rows.time, raw.name, None)
    except InputError:  # Times only order the books, so ambiguous dates are ignored.
        times = pd.Series(pd.NaT, rows.index)
    records = zip(rows.to_dict("index").items(), times, strict=True)
    return [_entry(line, row, time) for (line, row), time in records]


def match_export(
    entries: Sequence[ExportEntry], identities: Identities, scale: Scale
) -> ExportMatch:
    """Find each book by Goodreads' id, then its ISBN, then its title with its author."""
    match = ExportMatch([], [], [], [])
    for entry in sorted(entries, key=lambda entry: entry.time or 0):
        book_id = identities.book_by_goodreads_id(entry.goodreads_id)
        if not (book_id := book_id or identities.find_book(entry.book)):
            match.unmatched.extend([entry] if entry.read else [])
        elif entry.read:
            match.history.append((book_id, entry.stars and rescale(entry.stars, STARS, scale)))
        elif entry.shelf in ("did-not-finish", "dnf", "abandoned"):
            match.abandoned.append(book_id)
        else:
            match.to_read.append(book_id)
    return match


def _open(source: bytes | Path) -> RawTable:
    if isinstance(source, Path):
        return open_file(source, SourceSettings())[0]
    return open_bytes("The export", source, SourceSettings())[0]


def _column_positions(raw: RawTable) -> dict[str, int] | None:
    header = list(map(name_key, raw.header))
    for site in (_GOODREADS, _STORYGRAPH):
        if all(site[column] in header for column in _REQUIRED):
            return {column: header.index(name) for column, name in site.items() if name in header}
    return None


def _entry(line: int, row: dict[str, str], time: pd.Timestamp) -> ExportEntry:
    stars = values.number(row["rating"])
    stars = stars if stars and 0 < stars <= STARS[1] else None
    shelf = row["shelf"].lower()
    implied_read = bool(stars or values.count(row["read_count"])) and shelf != "to-read"
    book = {
        "title": row["title"],
        "authors": split_authors(row["authors"], "between names"),
        "isbn": f"{row['isbn']};{row['other_isbn']}",
    }
    return ExportEntry(
        line=line,
        book=describe(book),
        goodreads_id=row["goodreads_id"] or None,
        shelf=shelf,
        read=shelf in _READ_SHELVES or implied_read,
        stars=stars,
        time=None if pd.isna(time) else time.timestamp(),
    )
