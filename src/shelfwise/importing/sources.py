"""From folders, files and database URLs to the tables that they hold."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from shelfwise.errors import InputError
from shelfwise.importing import sql
from shelfwise.importing.columns import (
    BookColumns,
    is_wish_list,
    kind_by_name,
    kind_of,
    listing,
    missing_mapped,
    plain,
)
from shelfwise.importing.files import SUFFIXES, open_file, suffix_of
from shelfwise.importing.table import Sheet, Table, load
from shelfwise.settings import Settings
from shelfwise.settings.sections import SourceSettings

_REQUIRED = {
    "books": ("book_id", "title"),
    "ratings": ("reader_id", "book_id"),
    "readers": ("reader_id",),
}
_SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


def public_source(source: str) -> str:
    """An absolute path, or a URL without its password: fit to store, show and use again."""
    return sql.public_url(source) if "://" in source else str(Path(source).expanduser().resolve())


def read_sources(
    sources: Sequence[str], settings: Settings, notes: list[str], book_columns: BookColumns = None
) -> dict[str, list[Table]]:
    """Every table that the sources hold, by kind. What is passed over is added to `notes`."""
    tables: dict[str, list[Table]] = {}
    for source in {public_source(source): source for source in sources}.values():
        for kind, sheet in _sheets(source, settings, notes, book_columns):
            is_update = kind == "books" and book_columns is not None
            if not is_update and (lacking := missing_mapped(kind, sheet.header, settings.source)):
                raise InputError(
                    f"{sheet.name} has no column {lacking[0]!r}, which [source.columns.{kind}] "
                    f"names; it has {listing(sheet.header)}. Correct shelfwise.toml."
                )
            required = ("book_id",) if is_update else _REQUIRED.get(kind, ())
            table = load(sheet, kind, settings.source, required)
            tables.setdefault(kind, []).append(table)
            notes += sheet.notes
            if kind == "ratings" and "rating" not in table:
                notes.append(
                    f"{sheet.name} has no rating column among {listing(sheet.header)}, so its "
                    "rows count as read but not rated ([source.columns.ratings] maps one)."
                )
    return tables


def _sheets(
    source: str, settings: Settings, notes: list[str], book_columns: BookColumns
) -> Iterator[tuple[str, Sheet]]:
    path = Path(source).expanduser()
    if "://" in source:
        yield from sql.open_database(source, settings, notes, book_columns)
    elif path.is_dir():
        for file in sorted(path.iterdir()):
            # Excel keeps a lock file, ~$books.xlsx, beside a workbook that is open.
            if file.is_file() and not file.name.startswith((".", "~$")):
                yield from _recognised(
                    _in_folder(file, settings.source, notes), settings.source, notes, book_columns
                )
    elif not path.exists():
        raise InputError(f"{source} does not exist. Give a folder, a file or a database URL.")
    elif path.suffix.lower() in _SQLITE_SUFFIXES:
        yield from sql.open_database(sql.sqlite_url(path), settings, notes, book_columns)
    else:
        sheets = open_file(path, settings.source)
        if not (found := _recognised(sheets, settings.source, notes, book_columns)):
            raise InputError(
                f"{sheets[0].name} has {listing(sheets[0].header)}. Books need book_id and title; "
                "ratings need reader_id and book_id. Rename the columns, or map them in "
                'shelfwise.toml, as in [source.columns.books] title = "its name".'
                + " An update with no titles may have only columns that the books have already."
                * (book_columns is not None)
            )
        yield from found


def _in_folder(file: Path, settings: SourceSettings, notes: list[str]) -> list[Sheet]:
    suffix = suffix_of(file.name)
    if suffix not in SUFFIXES or (suffix == ".txt" and not kind_by_name(file.name)):
        if kind_by_name(file.name):
            notes.append(f"{file.name} was passed over: {suffix or 'such'} files are not read.")
        return []
    sheets = []
    for sheet in open_file(file, settings):
        names = set(map(plain, sheet.header))
        if "predictedrating" in names or {"rank", "score"} <= names:
            notes.append(f"{sheet.name} was passed over: it holds Shelfwise's own answers.")
        elif is_wish_list(sheet.name):
            notes.append(f"{sheet.name} was passed over: books to read have not been read.")
        else:
            sheets.append(sheet)
    return sheets


def _recognised(
    sheets: list[Sheet], settings: SourceSettings, notes: list[str], book_columns: BookColumns
) -> list[tuple[str, Sheet]]:
    """A sheet named after a table is taken for it, so that loading can say what it lacks."""
    found = []
    for sheet in sheets:
        own_name = sheet.name.rpartition(" [")[2]
        if kind := kind_of(own_name, sheet.header, settings, book_columns) or kind_by_name(
            own_name
        ):
            found.append((kind, sheet))
        else:
            # Notes are stored, and a first row that is no header could hold a reader's id.
            notes.append(
                f"{sheet.name} was passed over: its columns are not those of books, ratings or "
                "readers. Import that file alone to see what it lacks."
            )
    return found
