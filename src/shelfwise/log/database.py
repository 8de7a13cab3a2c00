"""The feedback log's tables, and connections to them in SQLite, PostgreSQL, MySQL or MariaDB."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sql
from sqlalchemy.sql.compiler import SQLCompiler

from shelfwise import databases
from shelfwise.errors import MigrationNeededError, StoreUnavailableError
from shelfwise.settings import Settings

MAX_ID_LENGTH = 255
_CONNECT_SECONDS = 15


class _Utf8(sql.TypeDecorator[str]):
    """Text as bytes, since MySQL's collations would make "Ann" and "ann" one reader."""

    impl, cache_ok = sql.VARBINARY, True

    def process_bind_param(self, value: str | None, dialect: sql.Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: bytes | None, dialect: sql.Dialect) -> str | None:
        return None if value is None else value.decode()


_ID = sql.String(MAX_ID_LENGTH).with_variant(_Utf8(4 * MAX_ID_LENGTH), "mysql")

SCHEMA = sql.MetaData()
ENTRIES = sql.Table(
    "shelfwise_feedback",
    SCHEMA,
    sql.Column("position", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True),
    sql.Column("reader_id", _ID, nullable=False),
    sql.Column("book_id", _ID, nullable=False),
    sql.Column("rating", sql.Double),
    sql.Column("time", sql.Double, nullable=False),
    sql.Column("remove", sql.Boolean, nullable=False),
    # The scale on which the rating was given. Each release reads it converted to its own.
    sql.Column("scale_low", sql.Double),
    sql.Column("scale_high", sql.Double),
    sql.Index("shelfwise_feedback_by_reader", "reader_id", "book_id"),
)
ERASURES = sql.Table(
    "shelfwise_erasures",
    SCHEMA,
    sql.Column("digest", sql.String(64), primary_key=True),
    sql.Column("time", sql.Double, primary_key=True),
    sql.Column("latest_event", sql.Double),
)


class Database:
    """Database errors are raised as StoreUnavailableError, with no reader id in the message."""

    def __init__(self, settings: Settings, timeout: float, *, must_exist: bool = False) -> None:
        """`timeout` is the seconds that one statement may take."""
        self._must_exist = must_exist
        self._url = sql.URL.create("sqlite", database=str(settings.home / "feedback.db"))
        if settings.database_url:
            text = settings.database_url.get_secret_value()
            self._url = databases.parse_url(text, "SHELFWISE_DATABASE_URL")
        self.engine = _engine(self._url, timeout)
        # Set per transaction: a connection pooler rejects it as a start-up option, and would leak
        # a session-level setting to other clients.
        self._set_timeout = f"SET LOCAL statement_timeout = {round(1000 * timeout)}"
        self._error_types = sql.exc.SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error
        self._has_tables = False

    @contextmanager
    def transaction(self, *, check_tables: bool = True) -> Iterator[sql.Connection]:
        if check_tables:
            self._require_tables()
        with self._connection_errors():
            connection = self.engine.connect()
        with self._query_errors(), connection, connection.begin():
            if self.engine.name == "postgresql":
                connection.exec_driver_sql(self._set_timeout)
            yield connection

    def scalar(self, query: SQLCompiler, values: dict[str, str]) -> Any:
        """Run a compiled query on a raw DBAPI cursor, to avoid SQLAlchemy's overhead."""
        self._require_tables()
        arguments = [values[name] for name in query.positiontup] if query.positiontup else values
        with self._connection_errors():
            connection = self.engine.raw_connection()
        with self._query_errors(), closing(connection):
            cursor = connection.cursor()
            if self.engine.name == "postgresql":
                cursor.execute(self._set_timeout)
            cursor.execute(query.string, arguments)
            return cursor.fetchall()[0][0]

    def close(self) -> None:
        self.engine.dispose()

    def _require_tables(self) -> None:
        if self._has_tables:
            return
        with self._connection_errors(), self.engine.connect() as db:
            if self._must_exist and not sql.inspect(db).has_table(ERASURES.name):
                raise StoreUnavailableError(
                    "That database has no feedback log. Set SHELFWISE_DATABASE_URL to the log of "
                    "the home that this model was exported from."
                )
            try:
                SCHEMA.create_all(db)
            except sql.exc.DBAPIError:  # Another worker created them at the same moment.
                db.rollback()
                SCHEMA.create_all(db)
            db.commit()
            if missing_columns(db):
                raise MigrationNeededError("The feedback log")
        self._has_tables = True

    @contextmanager
    def _connection_errors(self) -> Iterator[None]:
        """No reader's id is sent yet, so the driver's own message is safe to show."""
        try:
            yield
        # A driver raises TypeError for an option that it does not know.
        except (*self._error_types, TypeError, OSError) as error:
            cause = databases.driver_message(error, self._url)
            raise StoreUnavailableError(
                f"The feedback database cannot be used: {cause}. Check SHELFWISE_DATABASE_URL."
            ) from None

    @contextmanager
    def _query_errors(self) -> Iterator[None]:
        """The driver's message can quote a reader's id, so only the error's type is shown."""
        try:
            yield
        except self._error_types as error:
            cause = type(getattr(error, "orig", None) or error).__name__
            raise StoreUnavailableError(
                f"The feedback database cannot be used ({cause}). Check that it is up and has room."
            ) from None


def missing_columns(db: sql.Connection) -> list[sql.Column[Any]]:
    """The columns that the log's existing tables lack, as they do in an older format."""
    inspector = sql.inspect(db)
    tables = [table for table in SCHEMA.sorted_tables if inspector.has_table(table.name)]
    names = {t: {column["name"] for column in inspector.get_columns(t.name)} for t in tables}
    return [column for table in tables for column in table.c if column.name not in names[table]]


def _engine(url: sql.URL, timeout: float) -> sql.Engine:
    seconds = max(round(timeout), 1)
    connect_timeout = {"connect_timeout": min(seconds, _CONNECT_SECONDS)}
    timeouts: dict[str, dict[str, Any]] = {
        "sqlite": {"timeout": timeout},
        "postgresql": connect_timeout | {"tcp_user_timeout": 1000 * seconds},
        "mysql": connect_timeout | {"read_timeout": seconds, "write_timeout": seconds},
    }
    is_sqlite = url.get_backend_name() == "sqlite"
    engine = databases.create_engine(
        url, timeouts, pool_size=10, pool_timeout=timeout, pool_pre_ping=not is_sqlite
    )
    if is_sqlite:
        sql.event.listen(engine, "connect", _set_pragmas)
    return engine


def _set_pragmas(db: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
        db.execute(f"PRAGMA {pragma}")
