"""The feedback log and the list of erasures, in SQLite, PostgreSQL, MySQL or MariaDB."""

import hmac
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import Any, Self

import sqlalchemy as sql

from shelfwise.errors import InputError, StoreUnavailableError
from shelfwise.feedback.entries import Entry
from shelfwise.releases.home import Home
from shelfwise.settings import Settings

MAX_ID_LENGTH = 255
_IDS_PER_QUERY = 500
_DRIVERS = {"mysql": "mysql+pymysql", "postgresql": "postgresql+psycopg"}


class _Utf8(sql.TypeDecorator[str]):
    """Text as bytes, since MySQL would take "Ann", "ann" and "ann " for one reader."""

    impl, cache_ok = sql.VARBINARY, True

    def process_bind_param(self, value: str | None, dialect: sql.Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: bytes | None, dialect: sql.Dialect) -> str | None:
        return None if value is None else value.decode()


_ID = sql.String(MAX_ID_LENGTH).with_variant(_Utf8(4 * MAX_ID_LENGTH), "mysql")

_schema = sql.MetaData()
_entries = sql.Table(
    "shelfwise_feedback",
    _schema,
    sql.Column("position", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True),
    sql.Column("reader_id", _ID, nullable=False, index=True),
    sql.Column("book_id", _ID, nullable=False),
    sql.Column("rating", sql.Double),
    sql.Column("time", sql.Double, nullable=False),
    sql.Column("remove", sql.Boolean, nullable=False),
)
_erasures = sql.Table(
    "shelfwise_erasures",
    _schema,
    sql.Column("digest", sql.String(64), nullable=False, index=True),
    sql.Column("time", sql.Double, nullable=False),
)
_ALL_ENTRIES = sql.select(*_entries.c[Entry._fields]).order_by(_entries.c.position)
_ENTRIES_OF = _ALL_ENTRIES.where(_entries.c.reader_id.in_(sql.bindparam("keys", expanding=True)))
_ALL_ERASURES = sql.select(_erasures).order_by(_erasures.c.time)
_ERASURES_OF = _ALL_ERASURES.where(_erasures.c.digest.in_(sql.bindparam("keys", expanding=True)))
_ANYTHING_OF = sql.select(
    sql.exists().where(_entries.c.reader_id == sql.bindparam("reader_id"))
    | sql.exists().where(_erasures.c.digest == sql.bindparam("digest"))
)


class FeedbackLog:
    def __init__(self, settings: Settings) -> None:
        self._key = bytes.fromhex(Home(settings.home).identity.erasure_key)
        self._engine = _engine(settings)
        # SQLite's writers poll for their turn, and a thread can be unlucky for a long time.
        self._appending = threading.Lock() if self._engine.name == "sqlite" else nullcontext()
        self._anything_of = _ANYTHING_OF.compile(self._engine)
        self._settings, self._created = settings, False

    def __reduce__(self) -> tuple[Any, ...]:
        return FeedbackLog, (self._settings,)

    def append(self, entries: Sequence[Entry]) -> None:
        """Durable once it returns."""
        if entries:
            with self._appending, self._connection() as db, db.begin():
                db.execute(_entries.insert(), [entry._asdict() for entry in entries])

    def entries(self, reader_ids: Sequence[str] | None = None) -> list[Entry]:
        """Those of some readers, or all. Each reader's come in the order they were received."""
        with self._connection() as db:
            if reader_ids is None:
                return list(map(Entry._make, db.execute(_ALL_ENTRIES)))
            return list(map(Entry._make, _matching(db, _ENTRIES_OF, reader_ids)))

    def about(self, reader_ids: Sequence[str]) -> tuple[dict[str, float], list[Entry]]:
        """These readers' erasures and entries. For one reader with neither, it takes one query."""
        if len(reader_ids) == 1 and self._created and not self._knows(reader_ids[0]):
            return {}, []
        return self.erasures(reader_ids), self.entries(reader_ids)

    def erase(self, reader_id: str) -> None:
        """Delete a reader's entries, and note the time under a keyed hash of their id."""
        now = time.time()
        with self._connection() as db, db.begin():
            db.execute(_erasures.insert(), {"digest": self._digest(reader_id), "time": now})
            db.execute(_entries.delete().where(_entries.c.reader_id == reader_id))

    def erasures(self, reader_ids: Sequence[str]) -> dict[str, float]:
        """When each of these readers was last erased, for those who were."""
        with self._connection() as db:
            if len(reader_ids) <= _IDS_PER_QUERY:
                rows = _matching(db, _ERASURES_OF, list(map(self._digest, reader_ids)))
            else:
                rows = list(db.execute(_ALL_ERASURES))
        if not (times := dict(map(tuple, rows))):
            return {}
        digests = zip(reader_ids, map(self._digest, reader_ids), strict=True)
        return {reader_id: times[digest] for reader_id, digest in digests if digest in times}

    def purge_before(self, cutoff: float) -> None:
        """Delete old events. A removal stays, or the source's event would count again."""
        with self._connection() as db, db.begin():
            db.execute(_entries.delete().where(_entries.c.time < cutoff, ~_entries.c.remove))

    def has_erasures(self) -> bool:
        with self._connection() as db:
            return db.scalar(sql.select(_erasures.c.time).limit(1)) is not None

    def check(self) -> None:
        self.has_erasures()

    def compact(self) -> None:
        """Empty SQLite's write-ahead file, which keeps copies of deleted rows."""
        with self._connection() as db:
            if db.dialect.name == "sqlite":
                db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    def _knows(self, reader_id: str) -> bool:
        """Every personal request asks this, and SQLAlchemy would take longer than the database."""
        query, keys = self._anything_of, {"reader_id": reader_id, "digest": self._digest(reader_id)}
        values = [keys[name] for name in query.positiontup] if query.positiontup else keys
        with self._reaching(), closing(self._engine.raw_connection()) as db:
            cursor = db.cursor()
            cursor.execute(query.string, values)
            return bool(cursor.fetchall()[0][0])

    def _digest(self, reader_id: str) -> str:
        return hmac.digest(self._key, reader_id.encode(errors="replace"), "sha256").hex()

    @contextmanager
    def _connection(self) -> Iterator[sql.Connection]:
        with self._reaching(), self._engine.connect() as db:
            if not self._created:
                self._create(db)
            yield db

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (sql.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            # A driver's message can quote the statement, and with it a reader's id.
            cause = type(getattr(error, "orig", None) or error).__name__
            raise StoreUnavailableError(
                f"The feedback database cannot be used ({cause}). Check that it is up and has room."
            ) from None

    def _create(self, db: sql.Connection) -> None:
        try:
            _schema.create_all(db)
        except sql.exc.DBAPIError:  # another worker got there first
            db.rollback()
            _schema.create_all(db)
        db.commit()
        self._created = True


def _matching(db: sql.Connection, query: sql.Select[Any], keys: Sequence[str]) -> Iterable[Any]:
    return [
        row
        for start in range(0, len(keys), _IDS_PER_QUERY)
        for row in db.execute(query, {"keys": keys[start : start + _IDS_PER_QUERY]})
    ]


def _engine(settings: Settings) -> sql.Engine:
    timeout = settings.serving.timeout_seconds
    seconds = max(round(timeout), 1)
    timeouts: dict[str, dict[str, Any]] = {
        "sqlite": {"timeout": timeout},
        "postgresql": {
            "connect_timeout": seconds,
            "tcp_user_timeout": 1000 * seconds,
            "options": f"-c statement_timeout={1000 * seconds}",
        },
        "mysql": dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), seconds),
    }
    try:
        url = sql.URL.create("sqlite", database=str(settings.home / "feedback.db"))
        if settings.database_url:
            url = sql.make_url(settings.database_url.get_secret_value())
        kind = url.get_backend_name().replace("mariadb", "mysql")
        engine = sql.create_engine(
            url.set(drivername=_DRIVERS.get(kind, url.drivername)),
            connect_args=timeouts.get(kind, {}),
            hide_parameters=True,
            pool_size=10,
            pool_timeout=timeout,
            pool_pre_ping=kind != "sqlite",
        )
    except (sql.exc.ArgumentError, ImportError, ValueError) as error:
        raise InputError(
            f"SHELFWISE_DATABASE_URL cannot be used ({type(error).__name__}). Give a URL such as "
            "postgresql://user:password@host/name, mysql://… or sqlite:///file."
        ) from None
    if kind == "sqlite":
        sql.event.listen(engine, "connect", _durable_and_concurrent)
    return engine


def _durable_and_concurrent(db: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
        db.execute(f"PRAGMA {pragma}")
