"""The feedback log and the list of erasures.

An entry that another supersedes is deleted, so the log holds at most three rows for each reader
and book, and the cost of reading a reader is proportional to their number of distinct books.
"""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import batched, groupby
from operator import attrgetter
from typing import Any, NamedTuple, Self

import sqlalchemy as sql

from shelfwise.books.scales import STARS, Scale, rescale
from shelfwise.home.folder import Home
from shelfwise.home.release import Release
from shelfwise.log.database import ENTRIES, ERASURES, Database
from shelfwise.log.entries import Entry, effective_indexes
from shelfwise.settings import Settings

Row = sql.Row[*tuple[Any, ...]]
Select = sql.Select[*tuple[Any, ...]]

COMMAND_TIMEOUT = 600.0
"""Seconds that one statement of a command may take. Services use `serving.timeout_seconds`."""

_KEYS_PER_QUERY = 500
_ROWS_PER_FETCH = 10_000
_KEYS: sql.BindParameter[Any] = sql.bindparam("keys", expanding=True)
_BOOKS: sql.BindParameter[Any] = sql.bindparam("books", expanding=True)
_SELECT_ENTRIES = sql.select(*ENTRIES.c[(*Entry._fields, "scale_low", "scale_high", "position")])
_PAIR = ENTRIES.c.reader_id, ENTRIES.c.book_id
_SELECT_BY_READERS = _SELECT_ENTRIES.where(ENTRIES.c.reader_id.in_(_KEYS))
_SELECT_BY_PAIRS = _SELECT_BY_READERS.where(ENTRIES.c.book_id.in_(_BOOKS))
_DELETE_ENTRIES = ENTRIES.delete().where(ENTRIES.c.position.in_(_KEYS))
_SELECT_ERASURES = sql.select(ERASURES).order_by(ERASURES.c.time)
_SELECT_BY_DIGESTS = _SELECT_ERASURES.where(ERASURES.c.digest.in_(_KEYS))
_HAS_ROWS = sql.select(
    sql.exists().where(ENTRIES.c.reader_id == sql.bindparam("reader_id"))
    | sql.exists().where(ERASURES.c.digest == sql.bindparam("digest"))
)


class Erasure(NamedTuple):
    received_at: float
    """Unix time of the request. A release imported before then must not serve the reader."""
    until: float
    """Dated events up to this time are erased: the later of `received_at` and any known event."""


def erased_after_import(release: Release, erasures: Mapping[str, Erasure]) -> set[str]:
    """The readers among `erasures` whose data the release must not serve."""
    return {reader for reader, erasure in erasures.items() if release.predates(erasure.received_at)}


class FeedbackLog:
    def __init__(self, settings: Settings, timeout: float = COMMAND_TIMEOUT) -> None:
        identity = Home(settings.home).stored_identity
        self._digest = identity.reader_digest
        # With a new, empty log, an exported release would miss its home's erasures.
        self._database = Database(settings, timeout, must_exist=bool(identity.exported_release))
        engine = self._database.engine
        # SQLite's writers poll for the lock, so without a queue one thread can starve.
        self._write_lock = threading.Lock() if engine.name == "sqlite" else nullcontext()
        self._has_rows = _HAS_ROWS.compile(engine)
        self._init_arguments = settings, timeout

    def __reduce__(self) -> tuple[Any, ...]:
        return FeedbackLog, self._init_arguments

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def append(self, entries: Sequence[Entry], scale: Scale | None) -> None:
        """Store entries whose ratings are on `scale`. They are durable once this returns."""
        low, high = scale or STARS
        entries_by_pair: dict[tuple[str, str], list[Entry]] = {}
        for entry in entries:
            entries_by_pair.setdefault((entry.reader_id, entry.book_id), []).append(entry)
        if not entries_by_pair:
            return
        with self._write_lock, self._database.transaction() as db:
            rows_by_pair, inserts, superseded = _rows_by_pair(db, entries_by_pair), [], []
            for pair, new_entries in entries_by_pair.items():
                rows = rows_by_pair.get(pair, [])
                effective = effective_indexes([_to_entry(row, scale) for row in rows] + new_entries)
                superseded += [row.position for n, row in enumerate(rows) if n not in effective]
                inserts += [new_entries[n - len(rows)] for n in effective if n >= len(rows)]
            if inserts:
                bounds = {"scale_low": low, "scale_high": high}
                db.execute(ENTRIES.insert(), [entry._asdict() | bounds for entry in inserts])
            # All writers delete in the same order, so that they cannot deadlock.
            for positions in batched(sorted(superseded), _KEYS_PER_QUERY):
                db.execute(_DELETE_ENTRIES, {"keys": positions})

    def entries(self, reader_ids: Sequence[str], scale: Scale | None) -> list[Entry]:
        """These readers' entries, with ratings converted to `scale`."""
        with self._database.transaction() as db:
            rows = _select_by_keys(db, _SELECT_BY_READERS, reader_ids)
        return [_to_entry(row, scale) for row in rows]

    def stream(self, scale: Scale | None) -> Iterator[tuple[str, list[Entry]]]:
        """Each reader with their entries, read in batches from one snapshot of the log."""
        rows = self._stream_rows(_SELECT_ENTRIES.order_by(*_PAIR))
        for reader_id, reader_rows in groupby(rows, attrgetter("reader_id")):
            yield reader_id, [_to_entry(row, scale) for row in reader_rows]

    def reader_ids(self) -> list[str]:
        """The readers who have entries."""
        query = sql.select(ENTRIES.c.reader_id).distinct().order_by(ENTRIES.c.reader_id)
        return [reader_id for (reader_id,) in self._stream_rows(query)]

    def last_positions(self, after: int, until: int | None = None) -> dict[str, int]:
        """For each reader with entries in this range of positions, the highest of those."""
        position = ENTRIES.c.position
        query = sql.select(ENTRIES.c.reader_id, position).where(position > after)
        query = query if until is None else query.where(position <= until)
        return {row.reader_id: row.position for row in self._stream_rows(query.order_by(position))}

    def is_empty(self) -> bool:
        """Whether it has neither an entry nor an erasure."""
        with self._database.transaction() as db:
            return not db.scalar(
                sql.select(sql.select(ENTRIES).exists() | sql.select(ERASURES).exists())
            )

    def erasures_and_entries(
        self, reader_ids: Sequence[str], scale: Scale | None
    ) -> tuple[dict[str, Erasure], list[Entry]]:
        """Takes a single query in the common case of one reader who has neither."""
        if len(reader_ids) == 1:
            keys = {"reader_id": reader_ids[0], "digest": self._digest(reader_ids[0])}
            if not self._database.scalar(self._has_rows, keys):
                return {}, []
        return self.erasures(reader_ids), self.entries(reader_ids, scale)

    def erase(self, reader_id: str) -> bool:
        """Delete a reader's entries and record the erasure. Returns whether they had entries."""
        is_reader = ENTRIES.c.reader_id == reader_id
        with self._write_lock, self._database.transaction() as db:
            latest = db.scalar(sql.select(sql.func.max(ENTRIES.c.time)).where(is_reader))
            row = {"digest": self._digest(reader_id), "time": time.time(), "latest_event": latest}
            db.execute(ERASURES.insert(), row)
            db.execute(ENTRIES.delete().where(is_reader))
        return latest is not None

    def extend_erasures(self, latest_events: Mapping[str, float]) -> None:
        """Make these readers' erasures cover events up to the given times, in sources too."""
        latest = sql.func.coalesce(ERASURES.c.latest_event, ERASURES.c.time)
        for reader_id, until in latest_events.items():
            ends_earlier = (ERASURES.c.digest == self._digest(reader_id)) & (latest < until)
            with self._database.transaction() as db:
                db.execute(ERASURES.update().where(ends_earlier).values(latest_event=until))

    def erasures(self, reader_ids: Sequence[str]) -> dict[str, Erasure]:
        """The last erasure of each of these readers, for those who have one."""
        if not reader_ids:
            return {}
        with self._database.transaction() as db:
            if len(reader_ids) <= _KEYS_PER_QUERY:
                rows = _select_by_keys(db, _SELECT_BY_DIGESTS, list(map(self._digest, reader_ids)))
            else:
                rows = list(db.execute(_SELECT_ERASURES))
        by_digest: dict[str, Erasure] = {}
        for digest, received_at, latest_event in rows:
            previous = by_digest[digest].until if digest in by_digest else 0
            by_digest[digest] = Erasure(received_at, max(received_at, latest_event or 0, previous))
        if not by_digest:
            return {}
        pairs = zip(reader_ids, map(self._digest, reader_ids), strict=True)
        return {reader_id: by_digest[digest] for reader_id, digest in pairs if digest in by_digest}

    def erased_from(self, release: Release) -> list[str]:
        """The release's readers who were erased after its import. It must not serve their data."""
        since = ERASURES.c.time >= release.manifest.imported_at
        with self._database.transaction() as db:
            digests = list(db.scalars(sql.select(ERASURES.c.digest).where(since).distinct()))
        return release.index.readers_by_digest(digests)

    def erasure_count(self) -> int:
        with self._database.transaction() as db:
            return db.scalar(sql.select(sql.func.count()).select_from(ERASURES)) or 0

    def purge_before(self, cutoff: float) -> None:
        """Delete old entries, except removals: without one, the source's event would reappear."""
        old = sql.select(ENTRIES.c.position).where(ENTRIES.c.time < cutoff, ~ENTRIES.c.remove)
        self._delete([position for (position,) in self._stream_rows(old)])

    def compact(self) -> None:
        """Delete the superseded entries that concurrent writers, or an older format, left."""
        repeated = sql.select(*_PAIR).group_by(*_PAIR).having(sql.func.count() > 1).subquery()
        same_pair = sql.and_(*(column == repeated.c[column.name] for column in _PAIR))
        query, superseded = _SELECT_ENTRIES.join(repeated, same_pair).order_by(*_PAIR), []
        for _, group in groupby(self._stream_rows(query), attrgetter("reader_id", "book_id")):
            rows = list(group)
            effective = effective_indexes([_to_entry(row, STARS) for row in rows])
            superseded += [row.position for n, row in enumerate(rows) if n not in effective]
        self._delete(superseded)

    def checkpoint(self) -> None:
        """Empty SQLite's write-ahead file, which keeps copies of deleted rows."""
        if self._database.engine.name == "sqlite":
            with self._database.transaction() as db:
                # A checkpoint blocks writers while it waits for readers, so its timeout is short.
                busy_timeout = db.exec_driver_sql("PRAGMA busy_timeout").scalar()
                db.exec_driver_sql("PRAGMA busy_timeout = 1000").close()
                db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
                db.exec_driver_sql(f"PRAGMA busy_timeout = {busy_timeout}").close()

    def _stream_rows(self, query: Select) -> Iterator[Row]:
        with self._database.transaction() as db:
            yield from db.execute(query, execution_options={"yield_per": _ROWS_PER_FETCH})

    def _delete(self, positions: list[int]) -> None:
        """Delete in short transactions, so that the services' writes never wait long."""
        for batch in batched(sorted(positions), _ROWS_PER_FETCH):
            with self._database.transaction() as db:
                db.execute(_DELETE_ENTRIES, {"keys": batch})


def _to_entry(row: Row, scale: Scale | None) -> Entry:
    reader_id, book_id, rating, when, remove, low, high, _ = row
    if rating is not None and high is not None:
        rating = rescale(rating, (low, high), scale or STARS)
    return Entry(reader_id, book_id, rating, round(when, 6), remove)


def _rows_by_pair(
    db: sql.Connection, pairs: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], list[Row]]:
    """The stored rows of each (reader, book) pair that has any."""
    rows_by_pair: dict[tuple[str, str], list[Row]] = {}
    # The query matches every reader of a batch with every book, so batches are kept small.
    for batch in batched(sorted(pairs), 25):
        readers, books = (list(set(column)) for column in zip(*batch, strict=True))
        for row in db.execute(_SELECT_BY_PAIRS, {"keys": readers, "books": books}):
            if (pair := (row.reader_id, row.book_id)) in batch:
                rows_by_pair.setdefault(pair, []).append(row)
    return rows_by_pair


def _select_by_keys(db: sql.Connection, query: Select, keys: Sequence[str]) -> list[Any]:
    batches = batched(keys, _KEYS_PER_QUERY)
    return [row for batch in batches for row in db.execute(query, {"keys": batch})]
