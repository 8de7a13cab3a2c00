"""The files that commands are asked about: books to predict, and readers to recommend for."""

from collections.abc import Sequence
from pathlib import Path

from shelfwise.books.description import FIELDS, Description
from shelfwise.books.text import tidy
from shelfwise.errors import InputError
from shelfwise.importing.columns import fields_in, known_names, listing
from shelfwise.importing.editions import book_ids, clean_editions
from shelfwise.importing.files import open_file
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.table import Sheet, Table, each, load
from shelfwise.settings import Settings


def read_descriptions(path: Path, settings: Settings) -> list[Description]:
    """One description for each row, in order. A row may give no more than a book's id."""
    table = _whole(_sheet(path, settings), "books", settings, ())
    if not any(column in table for column in ("book_id", "isbn", "title")):
        raise InputError(
            f"{path.name} has no book_id, isbn or title column; it has "
            f"{listing([*table.cells, *table.others])}. Rename the right one, or map it in "
            'shelfwise.toml: [source.columns.books] title = "its name".'
        )
    editions = clean_editions(TableCleaner(table, "books", ImportReport()))[list(FIELDS)].astype(
        object
    )
    known = editions.where(editions.notna() & editions.map(lambda value: value != ""), None)
    return [Description(*row) for row in known.itertuples(index=False)]


def has_readers(path: Path, settings: Settings) -> bool:
    """Whether the file has a column of readers' ids."""
    return "reader_id" in fields_in("ratings", _sheet(path, settings).header, settings.source)


def read_table(path: Path, settings: Settings, *columns: str) -> list[tuple[str, ...]]:
    """Each row's `reader_id`, or its `reader_id` and `book_id`, as text and in order."""
    kind = "ratings" if "book_id" in columns else "readers"
    table = _whole(_sheet(path, settings), kind, settings, columns)
    cells = [book_ids(table) if name == "book_id" else each(table[name], tidy) for name in columns]
    return list(zip(*cells, strict=True))


def _sheet(path: Path, settings: Settings) -> Sheet:
    sheets = open_file(path, settings.source)
    return max(sheets, key=lambda sheet: known_names(sheet.header, settings.source))


def _whole(sheet: Sheet, kind: str, settings: Settings, required: Sequence[str]) -> Table:
    """Every row is owed an answer, so none can be left out."""
    table = load(sheet, kind, settings.source, required)
    for line, reason in table.broken.items():
        raise InputError(f"{table.name}, line {line}: {reason}.")
    return table
