"""Input files of `predict` and `recommend`: books to predict, and readers to recommend for."""

from collections.abc import Sequence
from pathlib import Path

from shelfwise.books.description import FIELDS, Description
from shelfwise.books.text import clean_text
from shelfwise.errors import InputError
from shelfwise.importing.columns import count_known_names, match_columns, quote_names
from shelfwise.importing.editions import clean_editions
from shelfwise.importing.files import open_file
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.table import RawTable, TextTable, load_table, map_unique, raise_if_bad
from shelfwise.settings import Settings


def read_descriptions(path: Path, settings: Settings) -> list[Description]:
    """One description for each row, in order. A row may give no more than a book's id."""
    table = _load(path, "books", settings)
    if not any(column in table for column in ("book_id", "isbn", "title")):
        raise InputError(
            f"{path.name} has no book_id, isbn or title column; it has "
            f"{quote_names([*table.cells, *table.extra])}. Rename the right one, or map it in "
            'shelfwise.toml: [source.columns.books] title = "its name".'
        )
    editions = clean_editions(TableCleaner(table, "books", ImportReport()))
    cells = editions[list(FIELDS)].astype(object)
    cells = cells.where(cells.notna() & cells.map(lambda value: value != ""), None)
    return [Description(*row) for row in cells.itertuples(index=False)]


def has_readers(path: Path, settings: Settings) -> bool:
    """Whether the file has a column of readers' ids."""
    return "reader_id" in match_columns("ratings", _open(path, settings).header, settings.source)


def read_reader_ids(path: Path, settings: Settings) -> list[str]:
    """Each row's `reader_id`, in order."""
    table = _load(path, "readers", settings, ["reader_id"])
    return list(map_unique(table["reader_id"], clean_text))


def _open(path: Path, settings: Settings) -> RawTable:
    """The file's table or, in a workbook, the sheet with the most known column names."""
    raw_tables = open_file(path, settings.source)
    return max(raw_tables, key=lambda raw: count_known_names(raw.header, settings.source))


def _load(path: Path, kind: str, settings: Settings, required: Sequence[str] = ()) -> TextTable:
    """Raises InputError on a bad line, because the output must have a row for every input row."""
    table = load_table(_open(path, settings), kind, settings.source, required)
    raise_if_bad(table.name, table.bad_lines)
    return table
