"""Online features, as models want them: one round trip, and only for what is not cached."""

import threading
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.index import Keys
from shelfwise.home.layout import STABLE_PROJECT, EntityBlock
from shelfwise.home.release import Release
from shelfwise.store import wire
from shelfwise.store.interfaces import Backend, FeatureRequest
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.sqlite_backend import SqliteBackend


def backend_for(release: Release, client: RedisClient | None) -> Backend:
    if client is None:
        return SqliteBackend(release.path / "online.db", STABLE_PROJECT)
    return RedisBackend(client, release.project)


class RowCache:
    """Feature rows in a fixed number of slots. A release never changes, so none goes stale."""

    def __init__(self, slots: int, width: int) -> None:
        self.slots = slots
        # The last slot is NO_ROW's. Zeros take no memory until they are written to.
        self._owners = np.full(slots + 1, NO_ROW, np.int32)
        self._values = np.zeros((slots + 1, width), np.float32)
        self._values[-1] = np.nan
        self._lock = threading.Lock()

    def get(self, rows: Array) -> tuple[Array, Array]:
        """Values for `rows`, and which of them were not there and must be filled in."""
        slots = self._slots_of(rows)
        with self._lock:
            return self._values.take(slots, axis=0), self._owners[slots] != rows

    def put(self, rows: Array, values: Array) -> None:
        if self.slots:
            slots = self._slots_of(rows)
            with self._lock:
                self._owners[slots], self._values[slots] = rows, values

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
        """`observe` is shown each matrix that a model is given."""
        self._observe = observe
        self._release = release
        self._backend = backend
        self._spare_bytes = cache_mb * 2**20
        self._plans: dict[str, list[tuple[EntityBlock, RowCache]]] = {}
        self._planning = threading.Lock()

    def columns(self, service: str) -> tuple[str, ...]:
        return self._release.layout.refs(service)

    def matrix(self, service: str, keys: Keys) -> Array:
        plan = self._plans.get(service) or self._plan(service)
        shape = len(next(iter(keys.values()))), sum(len(block.columns) for block, _ in plan)
        matrix = np.full(shape, np.nan, np.float32)
        lookups, gaps = [], []
        for block, cache in plan:
            if (rows := keys.get(block.join_key)) is None:
                continue
            values, absent = cache.get(rows)
            if absent.any():
                wanted = np.array(sorted(set(rows[absent].tolist())))
                ids = self._release.index.ids[block.join_key].take(wanted)
                lookups.append(FeatureRequest(block.join_key, ids, block.features))
                gaps.append((block, cache, wanted, values, absent))
            else:
                matrix[:, block.columns] = values
        if lookups:
            replies = self._backend.read(lookups)
            for (block, cache, wanted, values, absent), cells in zip(gaps, replies, strict=True):
                fetched = wire.decode_matrix(cells, block.features)
                cache.put(wanted, fetched)
                values[absent] = fetched[wanted.searchsorted(keys[block.join_key][absent])]
                matrix[:, block.columns] = values
        self._observe(matrix)
        return matrix

    def values(
        self, view: str, ids: Sequence[str], names: Sequence[str] = ()
    ) -> list[dict[str, Any] | None]:
        """Each entity's features in a view (all, or those named); None for an unknown id.

        A model will want their other features next, so the same round trip brings those too.
        """
        layout = self._release.layout.views[view]
        features = tuple(f for f in layout.features if not names or f.name in names)
        rows = self._release.index.ids[layout.join_key].rows(ids)
        known = [text for text, row in zip(ids, rows.tolist(), strict=True) if row != NO_ROW]
        if not known:
            return [None] * len(ids)
        planned = chain.from_iterable(list(self._plans.values()))
        ahead = [(b.features, c) for b, c in planned if b.join_key == layout.join_key and c.slots]
        wanted = [features, *(more for more, _ in ahead)]
        first, *others = self._backend.read(
            [FeatureRequest(layout.join_key, known, w) for w in wanted]
        )
        for (more, cache), other in zip(ahead, others, strict=True):
            cache.put(rows[rows != NO_ROW], wire.decode_matrix(other, more))
        cells = iter(first)
        return [
            None if row == NO_ROW else {f.name: wire.decode(next(cells), f.type) for f in features}
            for row in rows.tolist()
        ]

    def _plan(self, service: str) -> list[tuple[EntityBlock, RowCache]]:
        with self._planning:
            if service not in self._plans:
                blocks = self._release.layout.blocks(service)
                self._plans[service] = [(block, self._cache(block)) for block in blocks]
            return self._plans[service]

    def _cache(self, block: EntityBlock) -> RowCache:
        """A slot for every entity, if that takes at most half of the memory still unclaimed."""
        row_bytes = 4 * (len(block.features) + 1)
        entities = len(self._release.index.ids[block.join_key])
        slots = min(entities, self._spare_bytes // 2 // row_bytes)
        self._spare_bytes -= slots * row_bytes
        return RowCache(slots, len(block.features))
