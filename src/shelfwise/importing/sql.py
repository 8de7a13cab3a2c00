"""Tables from MySQL, MariaDB, PostgreSQL and SQLite: streamed, in one read-only transaction."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from shelfwise.errors import InputError
from shelfwise.importing.columns import is_wish_list, kind_by_name, kind_of, listing
from shelfwise.importing.table import Row, Sheet, as_text
from shelfwise.settings import Settings
from shelfwise.settings.source import SourceSettings

_DRIVERS = {
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "sqlite": "sqlite",
}
_OPENING = {
    # The whole session is read-only, as a DROP would end a read-only transaction and go ahead.
    "mysql": (
        "SET time_zone = '+00:00'",
        "SET SESSION TRANSACTION READ ONLY",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT",
    ),
    "postgresql": ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",),
    "sqlite": ("BEGIN",),
}
_SECRET_OPTIONS = ("password", "passwd", "pwd", "sslpassword", "ssl_key_password")
_STREAM = {"stream_results": True}
_ROWS_AT_ONCE = 10_000
_CONNECT_SECONDS = 15


def sqlite_url(path: Path) -> str:
    return sa.URL.create("sqlite", database=str(path)).render_as_string()


def public_url(source: str) -> str:
    url = _parsed(source).difference_update_query(_SECRET_OPTIONS)
    public = sa.URL.create(
        url.drivername, url.username, None, url.host, url.port, url.database, url.query
    )
    return public.render_as_string()


def open_database(source: str, settings: Settings, notes: list[str]) -> Iterator[tuple[str, Sheet]]:
    """Each table with its kind. Read one to its end before asking for the next."""
    url = _connectable(_parsed(source), settings)
    try:
        patience = {} if url.drivername == "sqlite" else {"connect_timeout": _CONNECT_SECONDS}
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=patience)
        with engine.connect() as connection:
            for statement in _OPENING[engine.name]:
                connection.exec_driver_sql(statement)
            connection.execution_options(no_parameters=True)
            for kind, (name, query) in _queries(connection, settings.source, notes).items():
                with connection.exec_driver_sql(query, execution_options=_STREAM) as result:
                    yield kind, Sheet(name, list(result.keys()), _rows(result, source, url))
    except (SQLAlchemyError, TypeError, UnicodeError) as error:
        raise _failure(error, source, url) from None


def _parsed(source: str) -> sa.URL:
    # These messages quote nothing: in a URL that is misread, any part may be the password.
    try:
        url = sa.make_url(source)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in _DRIVERS:
        raise InputError(
            "A source URL must look like mysql://user@host/database, "
            "postgresql://user@host/database or sqlite:///file.db."
        )
    if url.get_backend_name() == "sqlite":
        return url.set(database=str(Path(url.database or "").expanduser().resolve()))
    if "@" in f"{url.host}{url.database}{url.query}":
        raise InputError(
            "The source URL has a second @. Write it as %40, or leave the password out and set "
            "SHELFWISE_SOURCE_PASSWORD."
        )
    return url


def _connectable(url: sa.URL, settings: Settings) -> sa.URL:
    url = url.set(drivername=_DRIVERS[url.get_backend_name()])
    if url.drivername == "sqlite":
        # Opened in any other way, a file that is not there would be created.
        file = f"file:{quote(url.database or '')}"
        return url.set(database=file, query={"mode": "ro", "uri": "true"})
    if url.password is None and settings.source_password:
        return url.set(password=settings.source_password.get_secret_value())
    return url


def _queries(
    connection: sa.Connection, settings: SourceSettings, notes: list[str]
) -> dict[str, tuple[str, str]]:
    """For each kind of table, a name to report it by and the query that reads it."""
    quoted = connection.dialect.identifier_preparer.quote_identifier
    tables: dict[str, str] = {
        kind: ".".join(map(quoted, name.split("."))) for kind, name in settings.tables.items()
    }
    inspector = sa.inspect(connection)
    names = sorted([*inspector.get_table_names(), *inspector.get_view_names()])
    found: dict[str, list[str]] = {}
    for name in names:
        if name in settings.tables.values() or is_wish_list(name):
            continue
        if kind := kind_of(name, _header(connection, quoted(name)), settings):
            found.setdefault(kind, []).append(name)
    for kind, rivals in found.items():
        if kind in settings.tables or kind in settings.queries:
            continue
        named = [name for name in rivals if kind_by_name(name) == kind] or rivals
        if len(named) > 1:
            raise InputError(
                f"The tables {listing(named)} could each hold the {kind}. Choose in "
                f'shelfwise.toml: [source.tables] {kind} = "{named[0]}".'
            )
        tables[kind] = quoted(named[0])
    queries = {kind: (name.strip('"`'), f"SELECT * FROM {name}") for kind, name in tables.items()}
    queries |= {kind: (f"the {kind} query", query) for kind, query in settings.queries.items()}
    if not queries:
        raise InputError(
            f"No table has the columns of books or ratings; found {listing(names)}. Name them "
            "in shelfwise.toml under [source.tables], and map columns under [source.columns.books]."
        )
    if unused := [name for name in names if quoted(name) not in tables.values()]:
        notes.append(f"Tables passed over: {listing(unused)} ([source.tables] names one).")
    return queries


def _header(connection: sa.Connection, table: str) -> list[str]:
    """Empty for a table that this user may not read, or a view that no longer works."""
    connection.exec_driver_sql("SAVEPOINT look")
    try:
        with connection.exec_driver_sql(f"SELECT * FROM {table} LIMIT 0") as result:
            return list(result.keys())
    except DBAPIError:
        connection.exec_driver_sql("ROLLBACK TO SAVEPOINT look")
        return []


def _rows(result: sa.CursorResult[*tuple[object, ...]], source: str, url: sa.URL) -> Iterator[Row]:
    try:
        rows = (row for batch in result.partitions(_ROWS_AT_ONCE) for row in batch)
        yield from enumerate((list(map(as_text, row)) for row in rows), 1)
    except SQLAlchemyError as error:
        raise _failure(error, source, url) from None


def _failure(error: Exception, source: str, url: sa.URL) -> InputError:
    reason = " ".join(str(error.orig if isinstance(error, DBAPIError) else error).split())
    for secret in filter(None, [url.password, *map(url.query.get, _SECRET_OPTIONS)]):
        reason = reason.replace(str(secret), "***")
    return InputError(
        f"{public_url(source)} cannot be read: {reason}. Check the URL, [source.tables] and "
        "[source.queries]; the password can be given in SHELFWISE_SOURCE_PASSWORD."
    )
