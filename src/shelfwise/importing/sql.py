"""Tables from MySQL, MariaDB, PostgreSQL and SQLite: streamed, in one read-only transaction."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from shelfwise import databases
from shelfwise.errors import InputError
from shelfwise.importing.columns import (
    BookColumns,
    detect_kind,
    is_wish_list,
    kind_by_name,
    quote_names,
)
from shelfwise.importing.table import RawTable, Row, as_text
from shelfwise.settings import Settings
from shelfwise.settings.sections import SourceSettings

_BEGIN_STATEMENTS = {
    # The whole session is read-only, as a DROP would end a read-only transaction and go ahead.
    "mysql": (
        "SET time_zone = '+00:00'",
        "SET SESSION TRANSACTION READ ONLY",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT",
    ),
    "postgresql": (
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        "SET LOCAL DateStyle = ISO",
        "SET LOCAL TimeZone = UTC",
    ),
    "sqlite": ("BEGIN",),
}
_PARTITIONS = """
    SELECT relname FROM pg_class JOIN pg_inherits ON inhrelid = oid WHERE pg_table_is_visible(oid)
"""
_STREAM = {"stream_results": True}
_BATCH_ROWS = 10_000
_CONNECT_ARGS = {dialect: {"connect_timeout": 15} for dialect in ("mysql", "postgresql")}


def sqlite_url(path: Path) -> str:
    return sa.URL.create("sqlite", database=str(path)).render_as_string()


def public_url(source: str) -> str:
    url = _parse_url(source).difference_update_query(databases.SECRET_OPTIONS)
    public = sa.URL.create(
        url.drivername, url.username, None, url.host, url.port, url.database, url.query
    )
    return public.render_as_string()


def open_database(
    source: str, settings: Settings, notes: list[str], updatable: BookColumns
) -> Iterator[tuple[str, RawTable]]:
    """Each table with its kind. Read one to its end before asking for the next."""
    public = public_url(source)
    with _connection_url(_parse_url(source), settings) as url, _as_input_error(public, url):
        engine = databases.create_engine(url, _CONNECT_ARGS, poolclass=sa.NullPool)
        with engine.connect() as connection:
            _begin(connection)
            queries = _queries(connection, settings.source, notes, updatable)
            for kind, (name, query) in queries.items():
                label = f"{name} of {public}"
                with (
                    _as_input_error(label, url),
                    connection.exec_driver_sql(query, execution_options=_STREAM) as result,
                ):
                    yield kind, RawTable(name, list(result.keys()), _rows(result, label, url))


def _parse_url(source: str) -> sa.URL:
    url = databases.parse_url(source, "A source URL")
    if url.get_backend_name() == "sqlite":
        return url.set(database=str(Path(url.database or "").expanduser().resolve()))
    return url


@contextmanager
def _connection_url(url: sa.URL, settings: Settings) -> Iterator[sa.URL]:
    if url.get_backend_name() != "sqlite":
        password = settings.source_password if url.password is None else None
        yield url.set(password=password.get_secret_value()) if password else url
        return
    # Without mode=ro, SQLite would create a missing file.
    with _readable_sqlite(Path(url.database or "")) as file:
        yield url.set(database=f"file:{quote(str(file))}", query={"mode": "ro", "uri": "true"})


@contextmanager
def _readable_sqlite(file: Path) -> Iterator[Path]:
    """The file, or a copy if it is in WAL mode and SQLite cannot create the -shm file."""
    if os.access(file.parent, os.W_OK) or Path(f"{file}-shm").exists() or not _is_wal(file):
        yield file
        return
    # With no -shm file, no program has the database open.
    with tempfile.TemporaryDirectory(prefix="shelfwise-") as folder:
        for part in filter(Path.exists, (file, Path(f"{file}-wal"))):
            shutil.copyfile(part, Path(folder, part.name))
        yield Path(folder, file.name)


def _is_wal(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as database:
        return database.read(19).endswith(b"\x02")  # the header's "write version"
    return False


def _begin(connection: sa.Connection) -> None:
    for statement in _BEGIN_STATEMENTS[connection.dialect.name]:
        connection.exec_driver_sql(statement)
    connection.execution_options(no_parameters=True)
    if connection.dialect.name == "postgresql":
        from psycopg.types.string import TextLoader

        # As text, since Python's dates cannot hold `infinity` or a year BC.
        driver: Any = connection.connection.driver_connection
        for kind in ("date", "timestamp", "timestamptz"):
            driver.adapters.register_loader(kind, TextLoader)


def _table_names(connection: sa.Connection) -> list[str]:
    """Tables and views of every kind, but no partition, as its parent table has its rows."""
    inspector = sa.inspect(connection)
    names = {*inspector.get_table_names(), *inspector.get_view_names()}
    if connection.dialect.name == "postgresql":
        names |= set(inspector.get_materialized_view_names())
        names -= set(connection.exec_driver_sql(_PARTITIONS).scalars())
    return sorted(names)


def _queries(
    connection: sa.Connection, settings: SourceSettings, notes: list[str], updatable: BookColumns
) -> dict[str, tuple[str, str]]:
    """For each kind of table, a name to report it by and the query that reads it."""
    quoted = connection.dialect.identifier_preparer.quote_identifier
    tables: dict[str, str] = {
        kind: ".".join(map(quoted, name.split("."))) for kind, name in settings.tables.items()
    }
    names = _table_names(connection)
    found: dict[str, list[str]] = {}
    for name in names:
        if name in settings.tables.values() or is_wish_list(name):
            continue
        if kind := detect_kind(name, _header(connection, quoted(name)), settings, updatable):
            found.setdefault(kind, []).append(name)
    for kind, candidates in found.items():
        if kind in settings.tables or kind in settings.queries:
            continue
        named = [name for name in candidates if kind_by_name(name) == kind] or candidates
        if len(named) > 1:
            raise InputError(
                f"The tables {quote_names(named)} could each hold the {kind}. Choose in "
                f'shelfwise.toml: [source.tables] {kind} = "{named[0]}".'
            )
        tables[kind] = quoted(named[0])
    queries = {kind: (name.strip('"`'), f"SELECT * FROM {name}") for kind, name in tables.items()}
    queries |= {kind: (f"the {kind} query", query) for kind, query in settings.queries.items()}
    if not queries:
        raise InputError(
            f"No table has the columns of books or ratings; found {quote_names(names)}. Name them "
            "in shelfwise.toml under [source.tables], and map columns under [source.columns.books]."
        )
    if unused := [name for name in names if quoted(name) not in tables.values()]:
        notes.append(f"Tables skipped: {quote_names(unused)} ([source.tables] names one).")
    return queries


def _header(connection: sa.Connection, table: str) -> list[str]:
    """Empty for a table that this user may not read, or a view that no longer works."""
    connection.exec_driver_sql("SAVEPOINT read_header")
    try:
        with connection.exec_driver_sql(f"SELECT * FROM {table} LIMIT 0") as result:
            return list(result.keys())
    except DBAPIError:
        connection.exec_driver_sql("ROLLBACK TO SAVEPOINT read_header")
        return []


def _rows(result: sa.CursorResult[*tuple[object, ...]], label: str, url: sa.URL) -> Iterator[Row]:
    with _as_input_error(label, url):
        rows = (row for batch in result.partitions(_BATCH_ROWS) for row in batch)
        yield from enumerate((list(map(as_text, row)) for row in rows), 1)


@contextmanager
def _as_input_error(label: str, url: sa.URL) -> Iterator[None]:
    try:
        yield
    # A driver raises TypeError for an option that it does not know.
    except (SQLAlchemyError, TypeError, UnicodeError, OSError) as error:
        raise InputError(
            f"{label} cannot be read: {databases.driver_message(error, url)}. Check the URL, "
            "[source.tables] and [source.queries]; the password can be given in "
            "SHELFWISE_SOURCE_PASSWORD."
        ) from None
