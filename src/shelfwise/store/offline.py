"""Point-in-time features from Feast's DuckDB offline store, with one result row per input row."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from feast import FeatureStore

from shelfwise.arrays import Array
from shelfwise.catalogue.index import Keys
from shelfwise.home.layout import NUMERIC_TYPES, TIMESTAMP, Feature, View
from shelfwise.home.release import Release
from shelfwise.parallel import map_batches
from shelfwise.store import history
from shelfwise.store.registry import open_store

_CHUNK_ROWS = 150_000  # Feast joins a chunk to all of its entities' history at once


class HistoricalFeatures:
    """`matrix` gives a release's features as of its own timestamp, and `at` as of any others."""

    def __init__(self, release: Release, ray_address: str | None = None) -> None:
        self._release, self._ray_address = release, ray_address
        self._columns: dict[str, Array] = {}
        self._blocks: dict[str, list[tuple[str, list[int], Array]]] = {}

    def columns(self, service: str) -> tuple[str, ...]:
        return self._release.layout.refs(service)

    def matrix(self, service: str, keys: Keys) -> Array:
        if service not in self._blocks:
            self._blocks[service] = [
                (b.join_key, b.columns, np.column_stack([self._column(f) for f in b.features]))
                for b in self._release.layout.blocks(service)
            ]
        shape = len(next(iter(keys.values()))), len(self.columns(service))
        matrix = np.full(shape, np.nan, np.float32)
        for join_key, columns, values in self._blocks[service]:
            if join_key in keys:
                matrix[:, columns] = values[keys[join_key]]
        return matrix

    def _column(self, feature: Feature) -> Array:
        """Shape (entities + 1,), indexed by entity row. The last element is NaN, for NO_ROW."""
        if feature.ref not in self._columns:
            view = self._release.layout.views[feature.view]
            numeric = [f for f in view.features if f.type in NUMERIC_TYPES]
            ids = pd.Series(self._release.index.ids[view.join_key].all(), dtype=object)
            times = pd.Series(pd.Timestamp(self._release.as_of), ids.index)
            table = self.at(view, numeric, ids, times)
            for f in numeric:
                values = table[f.name].cast(pa.float32(), safe=False).to_numpy()
                self._columns[f.ref] = np.append(values, np.float32(np.nan))
        return self._columns[feature.ref]

    def at(
        self, view: View, features: Sequence[Feature], ids: pd.Series, times: pd.Series
    ) -> pa.Table:
        """One view's features for each (id, time) pair, in order."""
        # Values change only at the history's timestamps, so each time is rounded down to one of
        # those (its version), and only the distinct (entity, version) pairs are retrieved.
        timestamps = history.timestamps(self._release.history / view.name)
        versions = timestamps.searchsorted(pd.DatetimeIndex(times).floor("us"), side="right") - 1
        codes, distinct_ids = pd.factorize(ids)
        valid = (codes >= 0) & (versions >= 0) & times.notna().to_numpy()
        pairs, inverse = np.unique((codes * len(timestamps) + versions)[valid], return_inverse=True)
        entities = {
            view.join_key: pa.array(distinct_ids[pairs // len(timestamps)], pa.string()),
            TIMESTAMP: timestamps[pairs % len(timestamps)],
        }
        schema = pa.schema([history.schema(view).field(feature.name) for feature in features])
        retrieve = partial(_retrieve, self._release, view.name, schema)
        chunks = map_batches(retrieve, pa.table(entities), _CHUNK_ROWS, self._ray_address)
        rows = np.zeros(len(ids), np.int64)
        rows[valid] = inverse
        return pa.concat_tables([schema.empty_table(), *chunks]).take(pa.array(rows, mask=~valid))


def _retrieve(release: Release, view: str, schema: pa.Schema, entities: pa.Table) -> pa.Table:
    store, refs = open_store(release, FeatureStore), [f"{view}:{name}" for name in schema.names]
    entity_df = entities.to_pandas().assign(pair=np.arange(len(entities)))
    result = store.get_historical_features(entity_df, refs).to_arrow()
    if len(result) != len(entities):
        raise RuntimeError(f"Feast returned {len(result)} rows of {view} for {len(entities)}.")
    return result.sort_by("pair").select(schema.names).cast(schema)
