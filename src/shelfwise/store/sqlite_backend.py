"""Feast's SQLite online store, one file per release, for machines with no Redis."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import batched, repeat
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from shelfwise.atomic import replacing
from shelfwise.errors import StoreUnavailableError
from shelfwise.home.layout import TIMESTAMP, View
from shelfwise.store import wire
from shelfwise.store.interfaces import WRITER_LEASE_SECONDS, FeatureRequest, NotFilledError

if TYPE_CHECKING:
    import pyarrow as pa

_KEYS_PER_QUERY = 500
_COLUMNS = "entity_key, feature_name, value, event_ts"


@dataclass(frozen=True)
class SqliteBackend:
    path: Path
    project: str

    def write(self, view: View, batches: Iterable[pa.RecordBatch]) -> None:
        from shelfwise.store.encoding import encode, entity_keys  # services never load Arrow

        table = self._table(view.name)
        with self._transaction() as db:
            db.execute(f"""
                CREATE TABLE IF NOT EXISTS {table} (
                    entity_key BLOB, feature_name TEXT, value BLOB, event_ts timestamp,
                    PRIMARY KEY (entity_key, feature_name)
                ) WITHOUT ROWID
            """)
            for batch in batches:
                keys = entity_keys(view.join_key, batch[view.join_key], "").to_pylist()
                seconds = (batch[TIMESTAMP].cast("int64").to_numpy() // 10**6).tolist()
                for feature in view.features:
                    values = encode(batch[feature.name], feature.type).to_pylist()
                    rows = zip(keys, repeat(feature.name), values, seconds)
                    db.executemany(f"REPLACE INTO {table} ({_COLUMNS}) VALUES (?, ?, ?, ?)", rows)

    def read(self, lookups: Sequence[FeatureRequest]) -> list[list[bytes]]:
        if not self.path.exists():
            raise NotFilledError
        with self._transaction() as db:
            return [self._read(db, lookup) for lookup in lookups]

    def delete_entities(self, join_key: str, ids: Sequence[str]) -> None:
        if ids and self.path.exists():
            keys = [(key,) for key in wire.entity_keys(join_key, ids, "")]
            with self._transaction() as db:
                db.execute("PRAGMA secure_delete = ON")
                tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
                for (table,) in tables.fetchall():
                    db.executemany(f'DELETE FROM "{table}" WHERE entity_key = ?', keys)

    def is_filled(self) -> bool:
        return self.path.with_suffix(".filled").exists() and self.path.exists()

    def mark_filled(self, filled: bool) -> None:
        if filled:
            self.path.with_suffix(".filled").touch()
        else:
            self.path.with_suffix(".filled").unlink(missing_ok=True)
        with self._locked():
            self.path.with_suffix(".stream").unlink(missing_ok=True)

    def stream_state(self) -> bytes | None:
        with suppress(FileNotFoundError):
            return self.path.with_suffix(".stream").read_bytes()
        return None

    def swap_stream_state(self, state: bytes) -> bytes | None:
        with self._locked(), replacing(self.path.with_suffix(".stream")) as partial:
            partial.write_bytes(state)
            return self.stream_state()

    def hold_writer_lease(self, holder: str) -> bool:
        lease = self.path.with_suffix(".writer")
        with self._locked():
            is_held = lease.exists() and time.time() < lease.stat().st_mtime + WRITER_LEASE_SECONDS
            if is_held and lease.read_text() != holder:
                return False
            lease.write_text(holder)
            return True

    def _locked(self) -> FileLock:
        return FileLock(self.path.with_suffix(".lock"))

    def _read(self, db: sqlite3.Connection, lookup: FeatureRequest) -> list[bytes]:
        keys = wire.entity_keys(lookup.join_key, lookup.ids, "")
        values: dict[tuple[bytes, str, str], bytes] = {}
        for view in {feature.view for feature in lookup.features}:
            for batch in batched(keys, _KEYS_PER_QUERY):
                query = (
                    f"SELECT entity_key, feature_name, value FROM {self._table(view)} "
                    f"WHERE entity_key IN ({', '.join('?' * len(batch))})"
                )
                values |= {(key, view, name): v for key, name, v in db.execute(query, batch)}
        try:
            return [values[key, f.view, f.name] for key in keys for f in lookup.features]
        except KeyError:
            raise NotFilledError from None

    def _table(self, view: str) -> str:
        return f'"{self.project}_{view}"'

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path)) as db, db:
                yield db
        except sqlite3.Error as error:
            raise StoreUnavailableError(f"The SQLite online store failed: {error}.") from None
