"""Online feature matrices, with an in-process cache and one round trip for all cache misses."""

import threading
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.activity import ACTIVITY_VIEWS
from shelfwise.catalogue.index import Keys
from shelfwise.home.layout import STABLE_PROJECT, EntityBlock
from shelfwise.home.release import Release
from shelfwise.store import wire
from shelfwise.store.interfaces import Backend, FeatureRequest, StreamState
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.sqlite_backend import SqliteBackend
from shelfwise.tracing import traced

STREAMED_VIEWS = ("reader", *ACTIVITY_VIEWS.values())
"""The views that the streaming writer updates between builds."""


def backend_for(release: Release, client: RedisClient | None) -> Backend:
    if client is None:
        return SqliteBackend(release.path / "online.db", STABLE_PROJECT)
    return RedisBackend(client, release.project)


class RowCache:
    """A direct-mapped cache of feature rows by entity row. Only streamed features expire."""

    def __init__(self, slots: int, width: int) -> None:
        self.slots = slots
        # The extra last slot holds NaN, for NO_ROW. np.zeros uses no memory until it is written.
        self._entity_rows = np.full(slots + 1, NO_ROW, np.int32)
        self._values = np.zeros((slots + 1, width), np.float32)
        self._values[-1] = np.nan
        self._lock = threading.Lock()
        self.generation = 0
        """The number of invalidations so far."""

    def get(self, rows: Array) -> tuple[Array, Array]:
        """Values of shape (len(rows), width), and a mask of the rows that missed the cache."""
        slots = self._slots_of(rows)
        with self._lock:
            return self._values.take(slots, axis=0), self._entity_rows[slots] != rows

    def put(self, rows: Array, values: Array, generation: int) -> None:
        """Values that were read before an invalidation may be stale, and are not kept."""
        slots = self._slots_of(rows)
        with self._lock:
            if self.slots and generation == self.generation:
                self._entity_rows[slots], self._values[slots] = rows, values

    def invalidate(self, rows: Array | None) -> None:
        """None stands for all rows."""
        with self._lock:
            self.generation += 1
            self._entity_rows[slice(None) if rows is None else self._slots_of(rows)] = NO_ROW

    def _slots_of(self, rows: Array) -> Array:
        return np.where(rows == NO_ROW, self.slots, rows % (self.slots or 1))


class OnlineFeatures:
    def __init__(
        self,
        release: Release,
        backend: Backend,
        cache_mb: int,
        observe: Callable[[Array], None] = lambda matrix: None,
    ) -> None:
        """`observe` is called with each matrix that `matrix` returns."""
        self._observe = observe
        self._release = release
        self._backend = backend
        self._free_bytes = cache_mb * 2**20
        self._caches: dict[str, list[tuple[EntityBlock, RowCache]]] = {}
        self._caches_lock = threading.Lock()
        self.stream_state: StreamState | None = None
        self._serialized_state: bytes | None = None

    def refresh(self) -> None:
        """Drop the cached rows that the streaming writer has changed since the last call."""
        if (serialized := self._backend.stream_state()) == self._serialized_state:
            return
        seen = self.stream_state and self.stream_state.version
        state = StreamState(**orjson.loads(serialized)) if serialized else None
        changed = state.changed if state and state.previous == seen else None
        for block, cache in chain.from_iterable(list(self._caches.values())):
            if any(feature.view in STREAMED_VIEWS for feature in block.features):
                cache.invalidate(np.array(changed[block.join_key], np.int32) if changed else None)
        self.stream_state, self._serialized_state = state, serialized

    def columns(self, service: str) -> tuple[str, ...]:
        return self._release.layout.refs(service)

    @traced("feature read")
    def matrix(self, service: str, keys: Keys) -> Array:
        caches = self._caches.get(service) or self._create_caches(service)
        shape = len(next(iter(keys.values()))), len(self.columns(service))
        matrix = np.full(shape, np.nan, np.float32)
        lookups, pending = [], []
        for block, cache in caches:
            if (rows := keys.get(block.join_key)) is None:
                continue
            values, is_miss = cache.get(rows)
            if is_miss.any():
                miss_rows = np.array(sorted(set(rows[is_miss].tolist())))
                ids = self._release.index.ids[block.join_key].take(miss_rows)
                lookups.append(FeatureRequest(block.join_key, ids, block.features))
                pending.append((block, cache, cache.generation, miss_rows, values, is_miss))
            else:
                matrix[:, block.columns] = values
        replies = self._backend.read(lookups) if lookups else []
        for miss, reply in zip(pending, replies, strict=True):
            block, cache, generation, miss_rows, values, is_miss = miss
            fetched = wire.decode_matrix(reply, block.features)
            cache.put(miss_rows, fetched, generation)
            values[is_miss] = fetched[miss_rows.searchsorted(keys[block.join_key][is_miss])]
            matrix[:, block.columns] = values
        self._observe(matrix)
        return matrix

    @traced("feature read")
    def values(
        self, view: str, ids: Sequence[str], names: Sequence[str] = ()
    ) -> list[dict[str, Any] | None]:
        """Each entity's features in a view (all, or those named); None for an unknown id.

        The same round trip prefetches these entities' model inputs into the caches.
        """
        layout = self._release.layout.views[view]
        features = tuple(f for f in layout.features if not names or f.name in names)
        rows = self._release.index.ids[layout.join_key].rows(ids)
        known_ids = [id_ for id_, row in zip(ids, rows.tolist(), strict=True) if row != NO_ROW]
        if not known_ids:
            return [None] * len(ids)
        caches = chain.from_iterable(list(self._caches.values()))
        prefetch = [
            (b, c, c.generation) for b, c in caches if b.join_key == layout.join_key and c.slots
        ]
        groups = [features, *(block.features for block, _, _ in prefetch)]
        lookups = [FeatureRequest(layout.join_key, known_ids, group) for group in groups]
        reply, *prefetch_replies = self._backend.read(lookups)
        for (block, cache, generation), cells in zip(prefetch, prefetch_replies, strict=True):
            cache.put(rows[rows != NO_ROW], wire.decode_matrix(cells, block.features), generation)
        values = iter(reply)
        return [
            None if row == NO_ROW else {f.name: wire.decode(next(values), f.type) for f in features}
            for row in rows.tolist()
        ]

    def _create_caches(self, service: str) -> list[tuple[EntityBlock, RowCache]]:
        """Each block gets a slot per entity, within half of the remaining memory budget."""
        with self._caches_lock:
            if service not in self._caches:
                caches = []
                for block in self._release.layout.blocks(service):
                    row_bytes = 4 * (len(block.features) + 1)
                    entities = len(self._release.index.ids[block.join_key])
                    slots = min(entities, self._free_bytes // 2 // row_bytes)
                    self._free_bytes -= slots * row_bytes
                    caches.append((block, RowCache(slots, len(block.features))))
                self._caches[service] = caches
            return self._caches[service]
