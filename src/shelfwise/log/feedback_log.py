"""The feedback log and the list of erasures.

An entry that another supersedes is deleted, so the log holds at most three rows for each reader
and book, and the cost of reading a reader follows their distinct books.
"""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple, Self, TypeVar

import sqlalchemy as sql

from shelfwise.books.scales import STARS, Scale, rescale
from shelfwise.home.folder import Home
from shelfwise.home.release import Release
from shelfwise.log.database import ENTRIES, ERASURES, Database
from shelfwise.log.entries import Entry, effective
from shelfwise.settings import Settings

T = TypeVar("T")
Row = sql.Row[*tuple[Any, ...]]

COMMAND_TIMEOUT = 600.0
"""Seconds that one statement of a command may take. Services use `serving.timeout_seconds`."""

_KEYS_PER_QUERY = 500
_ROWS_PER_FETCH = 10_000
_KEYS: sql.BindParameter[Any] = sql.bindparam("keys", expanding=True)
_ROWS = sql.select(*ENTRIES.c[(*Entry._fields, "scale_low", "scale_high", "position")])
_BY_PAIR = ENTRIES.c.reader_id, ENTRIES.c.book_id
_ROWS_OF_READERS = _ROWS.where(ENTRIES.c.reader_id.in_(_KEYS))
_ROWS_OF_PAIRS = _ROWS_OF_READERS.where(
    ENTRIES.c.book_id.in_(sql.bindparam("books", expanding=True))
)
_DELETE_ROWS = ENTRIES.delete().where(ENTRIES.c.position.in_(_KEYS))
_ERASURES = sql.select(ERASURES).order_by(ERASURES.c.time)
_ERASURES_OF = _ERASURES.where(ERASURES.c.digest.in_(_KEYS))
_HAS_ROWS = sql.select(
    sql.exists().where(ENTRIES.c.reader_id == sql.bindparam("reader_id"))
    | sql.exists().where(ERASURES.c.digest == sql.bindparam("digest"))
)


class Erasure(NamedTuple):
    received: float
    """Unix time of the request. A release imported before then must not serve the reader."""
    until: float
    """Dated events up to this time are erased: `received`, or the latest event known by then."""


class FeedbackLog:
    def __init__(self, settings: Settings, timeout: float = COMMAND_TIMEOUT) -> None:
        self._digest = Home(settings.home).stored_identity.reader_digest
        self._database = Database(settings, timeout)
        engine = self._database.engine
        # SQLite's writers poll for the lock, so without a queue one thread can starve.
        self._appending = threading.Lock() if engine.name == "sqlite" else nullcontext()
        self._has_rows = _HAS_ROWS.compile(engine)
        self._arguments = settings, timeout

    def __reduce__(self) -> tuple[Any, ...]:
        return FeedbackLog, self._arguments

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.engine.dispose()

    def append(self, entries: Sequence[Entry], scale: Scale | None) -> None:
        """Store entries whose ratings are on `scale`. They are durable once this returns."""
        low, high = scale or STARS
        new: dict[tuple[str, str], list[Entry]] = {}
        for entry in entries:
            new.setdefault(entry[:2], []).append(entry)
        if not new:
            return
        with self._appending, self._database.transaction() as db:
            stored, inserts, superseded = _rows_by_pair(db, new), [], []
            for pair, own in new.items():
                rows = stored.get(pair, [])
                kept = effective([_entry(row, scale) for row in rows] + own)
                superseded += [row.position for n, row in enumerate(rows) if n not in kept]
                inserts += [own[n - len(rows)] for n in kept if n >= len(rows)]
            if inserts:
                on_scale = {"scale_low": low, "scale_high": high}
                db.execute(ENTRIES.insert(), [entry._asdict() | on_scale for entry in inserts])
            # In one order for all writers, so that two of them cannot deadlock.
            for positions in _chunks(sorted(superseded)):
                db.execute(_DELETE_ROWS, {"keys": positions})

    def entries(self, reader_ids: Sequence[str], scale: Scale | None) -> list[Entry]:
        """These readers' entries, with ratings converted to `scale`."""
        with self._database.transaction() as db:
            return [_entry(row, scale) for row in _matching(db, _ROWS_OF_READERS, reader_ids)]

    def stream(self, scale: Scale | None) -> Iterator[tuple[str, list[Entry]]]:
        """Each reader with their entries, read in batches from one snapshot of the log."""
        rows = self._streamed(_ROWS.order_by(*_BY_PAIR))
        for reader_id, own in groupby(rows, attrgetter("reader_id")):
            yield reader_id, [_entry(row, scale) for row in own]

    def reader_ids(self) -> list[str]:
        """The readers who have entries."""
        query = sql.select(ENTRIES.c.reader_id).distinct().order_by(ENTRIES.c.reader_id)
        return [reader_id for (reader_id,) in self._streamed(query)]

    def about(
        self, reader_ids: Sequence[str], scale: Scale | None
    ) -> tuple[dict[str, Erasure], list[Entry]]:
        """These readers' erasures and entries. For one reader with neither, it takes one query."""
        if len(reader_ids) == 1:
            keys = {"reader_id": reader_ids[0], "digest": self._digest(reader_ids[0])}
            if not self._database.scalar(self._has_rows, keys):
                return {}, []
        return self.erasures(reader_ids), self.entries(reader_ids, scale)

    def erase(self, reader_id: str) -> bool:
        """Delete a reader's entries and record the erasure. Returns whether they had entries."""
        theirs = ENTRIES.c.reader_id == reader_id
        with self._appending, self._database.transaction() as db:
            latest = db.scalar(sql.select(sql.func.max(ENTRIES.c.time)).where(theirs))
            row = {"digest": self._digest(reader_id), "time": time.time(), "latest_event": latest}
            db.execute(ERASURES.insert(), row)
            db.execute(ENTRIES.delete().where(theirs))
        return latest is not None

    def extend_erasures(self, latest_events: Mapping[str, float]) -> None:
        """Make these readers' erasures cover events up to the given times, in sources too."""
        latest = sql.func.coalesce(ERASURES.c.latest_event, ERASURES.c.time)
        for reader_id, until in latest_events.items():
            shorter = (ERASURES.c.digest == self._digest(reader_id)) & (latest < until)
            with self._database.transaction() as db:
                db.execute(ERASURES.update().where(shorter).values(latest_event=until))

    def erasures(self, reader_ids: Sequence[str]) -> dict[str, Erasure]:
        """The last erasure of each of these readers, for those who have one."""
        if not reader_ids:
            return {}
        with self._database.transaction() as db:
            if len(reader_ids) <= _KEYS_PER_QUERY:
                rows = _matching(db, _ERASURES_OF, list(map(self._digest, reader_ids)))
            else:
                rows = list(db.execute(_ERASURES))
        found: dict[str, Erasure] = {}
        for digest, received, latest_event in rows:
            earlier = found[digest].until if digest in found else 0
            found[digest] = Erasure(received, max(received, latest_event or 0, earlier))
        if not found:
            return {}
        digests = zip(reader_ids, map(self._digest, reader_ids), strict=True)
        return {reader_id: found[digest] for reader_id, digest in digests if digest in found}

    def erased_from(self, release: Release) -> list[str]:
        """The release's readers who were erased after its import. It must not serve their data."""
        since = ERASURES.c.time >= release.manifest.imported_at
        with self._database.transaction() as db:
            digests = list(db.scalars(sql.select(ERASURES.c.digest).where(since).distinct()))
        return release.index.readers_with(digests)

    def has_erasures(self) -> bool:
        with self._database.transaction() as db:
            return db.scalar(sql.select(ERASURES.c.time).limit(1)) is not None

    def purge_before(self, cutoff: float) -> None:
        """Delete old events. A removal stays, or the source's event would count again."""
        old = sql.select(ENTRIES.c.position).where(ENTRIES.c.time < cutoff, ~ENTRIES.c.remove)
        self._delete([position for (position,) in self._streamed(old)])

    def compact(self) -> None:
        """Delete the superseded entries that concurrent writers, or an older format, left."""
        repeated = sql.select(*_BY_PAIR).group_by(*_BY_PAIR).having(sql.func.count() > 1).subquery()
        same_pair = sql.and_(*(column == repeated.c[column.name] for column in _BY_PAIR))
        rows, superseded = self._streamed(_ROWS.join(repeated, same_pair).order_by(*_BY_PAIR)), []
        for _, group in groupby(rows, attrgetter("reader_id", "book_id")):
            own = list(group)
            kept = effective([_entry(row, STARS) for row in own])
            superseded += [row.position for n, row in enumerate(own) if n not in kept]
        self._delete(superseded)

    def checkpoint(self) -> None:
        """Empty SQLite's write-ahead file, which keeps copies of deleted rows."""
        if self._database.engine.name == "sqlite":
            with self._database.transaction() as db:
                # It locks writers out while it waits for readers, so it must not wait long.
                usual = db.exec_driver_sql("PRAGMA busy_timeout").scalar()
                for pragma in (
                    "busy_timeout = 1000",
                    "wal_checkpoint(TRUNCATE)",
                    f"busy_timeout = {usual}",
                ):
                    db.exec_driver_sql(f"PRAGMA {pragma}").close()

    def _streamed(self, query: sql.Select[*tuple[Any, ...]]) -> Iterator[Row]:
        with self._database.transaction() as db:
            yield from db.execute(query, execution_options={"yield_per": _ROWS_PER_FETCH})

    def _delete(self, positions: list[int]) -> None:
        """In short transactions, so that the services' writes never wait long."""
        for some in _chunks(sorted(positions), _ROWS_PER_FETCH):
            with self._database.transaction() as db:
                db.execute(_DELETE_ROWS, {"keys": some})


def _entry(row: Row, scale: Scale | None) -> Entry:
    reader_id, book_id, rating, when, remove, low, high, _ = row
    if rating is not None and high is not None:
        rating = rescale(rating, (low, high), scale or STARS)
    return Entry(reader_id, book_id, rating, round(when, 6), remove)


def _rows_by_pair(
    db: sql.Connection, pairs: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], list[Row]]:
    """The stored rows of each (reader, book) pair that has any."""
    found: dict[tuple[str, str], list[Row]] = {}
    # The query matches every reader of a chunk with every book, so chunks are kept small.
    for some in _chunks(sorted(pairs), 25):
        readers, books = (list(set(column)) for column in zip(*some, strict=True))
        for row in db.execute(_ROWS_OF_PAIRS, {"keys": readers, "books": books}):
            if (pair := (row.reader_id, row.book_id)) in some:
                found.setdefault(pair, []).append(row)
    return found


def _matching(
    db: sql.Connection, query: sql.Select[*tuple[Any, ...]], keys: Sequence[str]
) -> list[Any]:
    return [row for some in _chunks(keys) for row in db.execute(query, {"keys": some})]


def _chunks(items: Iterable[T], size: int = _KEYS_PER_QUERY) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
