"""The home's cache of Open Library lookups. Results are saved as they arrive, so a run resumes."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from shelfwise.atomic import replacing
from shelfwise.catalogue.tables import SCHEMAS
from shelfwise.errors import ShelfwiseError
from shelfwise.openlibrary.records import Work

_DAY_SECONDS = 86_400
_TABLES = """
CREATE TABLE IF NOT EXISTS links (isbn TEXT PRIMARY KEY, work_key TEXT, asked_at REAL NOT NULL);
CREATE INDEX IF NOT EXISTS links_by_work ON links (work_key);
CREATE TABLE IF NOT EXISTS works (work_key TEXT PRIMARY KEY, tags TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS first_misses (isbn TEXT PRIMARY KEY, asked_at REAL NOT NULL);
"""


@dataclass(frozen=True)
class Cache:
    folder: Path
    database: sqlite3.Connection

    def links(self) -> dict[str, str]:
        return dict(
            self.database.execute("SELECT isbn, work_key FROM links WHERE work_key NOTNULL")
        )

    def misses(self, max_days: float) -> dict[str, bool]:
        """For each ISBN that was not found, whether a retry is due; oldest lookup first.

        A search can time out silently, and new books are soon added. So retries back off
        exponentially, from one day up to `max_days`.
        """
        rows = self.database.execute("""
            SELECT isbn, links.asked_at, coalesce(links.asked_at - first_misses.asked_at, 0)
            FROM links LEFT JOIN first_misses USING (isbn)
            WHERE work_key ISNULL ORDER BY links.asked_at
        """)
        return {
            isbn: time.time() - asked_at
            >= min(max(missing_for, _DAY_SECONDS), max_days * _DAY_SECONDS)
            for isbn, asked_at, missing_for in rows
        }

    def work_keys_of(self, isbns: Iterable[str]) -> set[str]:
        query = """SELECT work_key FROM links
            WHERE work_key NOTNULL AND isbn IN (SELECT value FROM json_each(?))"""
        return {key for (key,) in self.database.execute(query, [json.dumps(list(isbns))])}

    def save(self, found: Mapping[str, Work | None], merged: Mapping[str, Work]) -> None:
        """`found` is by ISBN, None where unknown; `merged` gives each old key's current work."""
        works = {work.key: work for work in (*merged.values(), *found.values()) if work}
        with self.database as database:
            database.executemany(
                "REPLACE INTO works VALUES (?, ?)",
                ((key, json.dumps(work.tags)) for key, work in works.items()),
            )
            database.executemany(
                "UPDATE links SET work_key = ? WHERE work_key = ?",
                ((work.key, old_key) for old_key, work in merged.items()),
            )
            database.executemany(
                "REPLACE INTO links VALUES (?, ?, ?)",
                ((isbn, work and work.key, time.time()) for isbn, work in found.items()),
            )
            database.executemany(
                "INSERT OR IGNORE INTO first_misses VALUES (?, ?)",
                ((isbn, time.time()) for isbn, work in found.items() if work is None),
            )

    def save_absent_from_dumps(self, isbns: Iterable[str]) -> None:
        """A dump lacks the newest books, so these count as looked up but are due at once."""
        with self.database as database:
            database.executemany("INSERT OR IGNORE INTO links VALUES (?, NULL, 0)", zip(isbns))

    def export(self) -> None:
        """Write the two tables that import reads."""
        works = self.database.execute(
            "SELECT work_key, tags FROM works WHERE work_key IN (SELECT work_key FROM links)"
        )
        tables = {
            "linked_tags": [{"work_key": key, **json.loads(tags)} for key, tags in works],
            "links": [{"isbn": isbn, "work_key": key} for isbn, key in self.links().items()],
        }
        for name, rows in tables.items():
            with replacing(self.folder / f"{name}.parquet") as partial:
                pq.write_table(pa.Table.from_pylist(rows, SCHEMAS[name]), partial)


@contextmanager
def open_cache(home: Path) -> Iterator[Cache]:
    """Lock and open the cache. On exit, even after an error, it is exported for the next build."""
    folder = home / "openlibrary"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    try:
        # Two runs at once would send requests at twice the allowed rate.
        lock = FileLock(folder / "enrich.lock").acquire(blocking=False)
    except Timeout:
        raise ShelfwiseError(
            f"Another `shelfwise enrich` is using {home}. Let it finish."
        ) from None
    with lock, closing(sqlite3.connect(folder / "cache.sqlite")) as database:
        database.executescript(_TABLES)
        cache = Cache(folder, database)
        try:
            yield cache
        finally:
            cache.export()
