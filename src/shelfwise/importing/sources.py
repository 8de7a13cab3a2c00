"""Discovery and loading of the tables in folders, files and databases."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from shelfwise.errors import InputError
from shelfwise.importing import columns, sql
from shelfwise.importing.columns import BookColumns, kind_by_name, quote_names
from shelfwise.importing.files import SUFFIXES, open_file, suffix_of
from shelfwise.importing.table import RawTable, TextTable, load_table
from shelfwise.settings import Settings
from shelfwise.settings.sections import SourceSettings

_REQUIRED = {
    "books": ("book_id", "title"),
    "ratings": ("reader_id", "book_id"),
    "readers": ("reader_id",),
    "descriptions": ("book_id", "description"),
}
_SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


def public_source(source: str) -> str:
    """An absolute path, or a URL without its password, which is safe to store and show."""
    return sql.public_url(source) if "://" in source else str(Path(source).expanduser().resolve())


def read_sources(
    sources: Sequence[str], settings: Settings, notes: list[str], updatable: BookColumns
) -> dict[str, list[TextTable]]:
    """Every table that the sources hold, by kind. What is skipped is added to `notes`."""
    tables: dict[str, list[TextTable]] = {}
    for source in {public_source(source): source for source in sources}.values():
        for kind, raw in _open_source(source, settings, notes, updatable):
            is_update = kind == "books" and updatable is not None
            if not is_update:
                columns.require_mapped_columns(kind, raw.name, raw.header, settings.source)
            required = ("book_id",) if is_update else _REQUIRED.get(kind, ())
            table = load_table(raw, kind, settings.source, required)
            tables.setdefault(kind, []).append(table)
            notes += raw.notes
            if kind == "ratings" and "rating" not in table:
                notes.append(
                    f"{raw.name} has no rating column among {quote_names(raw.header)}, so its "
                    "rows count as read but not rated ([source.columns.ratings] maps one)."
                )
    return tables


def _open_source(
    source: str, settings: Settings, notes: list[str], updatable: BookColumns
) -> Iterator[tuple[str, RawTable]]:
    path = Path(source).expanduser()
    if "://" in source:
        yield from sql.open_database(source, settings, notes, updatable)
    elif path.is_dir():
        for file in sorted(path.iterdir()):
            # Excel keeps a lock file, ~$books.xlsx, beside a workbook that is open.
            if file.is_file() and not file.name.startswith((".", "~$")):
                raw_tables = _open_unless_skipped(file, settings.source, notes)
                yield from _recognised(raw_tables, settings.source, notes, updatable)
    elif not path.exists():
        raise InputError(f"{source} does not exist. Give a folder, a file or a database URL.")
    elif path.suffix.lower() in _SQLITE_SUFFIXES:
        yield from sql.open_database(sql.sqlite_url(path), settings, notes, updatable)
    else:
        raw_tables = open_file(path, settings.source)
        if not (found := _recognised(raw_tables, settings.source, notes, updatable)):
            raise InputError(
                f"{raw_tables[0].name} has {quote_names(raw_tables[0].header)}. Books need book_id "
                "and title; ratings need reader_id and book_id. Rename the columns, or map them in "
                'shelfwise.toml, as in [source.columns.books] title = "its name".'
                + " An update with no titles may have only columns that the books have already."
                * (updatable is not None)
            )
        yield from found


def _open_unless_skipped(file: Path, settings: SourceSettings, notes: list[str]) -> list[RawTable]:
    suffix = suffix_of(file.name)
    if suffix not in SUFFIXES or (suffix == ".txt" and not kind_by_name(file.name)):
        if kind_by_name(file.name):
            notes.append(f"{file.name} was skipped: {suffix or 'such'} files are not read.")
        return []
    raw_tables = []
    for raw in open_file(file, settings):
        names = set(map(columns.name_key, raw.header))
        if "predictedrating" in names or {"rank", "score"} <= names:
            notes.append(f"{raw.name} was skipped: it is Shelfwise's own output.")
        elif columns.is_wish_list(raw.name):
            notes.append(f"{raw.name} was skipped: a wish list is not reading history.")
        else:
            raw_tables.append(raw)
    return raw_tables


def _recognised(
    raw_tables: list[RawTable], settings: SourceSettings, notes: list[str], updatable: BookColumns
) -> list[tuple[str, RawTable]]:
    """(kind, table) pairs. A name alone can give the kind, so loading reports missing columns."""
    found = []
    for raw in raw_tables:
        name = raw.name.rpartition(" [")[2]  # In a workbook, the name of the sheet.
        kind = columns.detect_kind(name, raw.header, settings, updatable)
        if kind := kind or kind_by_name(name):
            found.append((kind, raw))
        else:
            # Notes are stored, so this one omits the first row, which could hold a reader's id.
            notes.append(
                f"{raw.name} was skipped: its columns are not those of books, ratings or "
                "readers. Import that file alone to see what it lacks."
            )
    return found
