"""Point-in-time features from Feast's DuckDB offline store, with one result row per input row."""

from collections.abc import Sequence
from copy import copy
from datetime import datetime
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from feast import FeatureStore

from shelfwise.arrays import Array
from shelfwise.catalogue.index import Keys
from shelfwise.home.layout import TIMESTAMP, EntityBlock, Feature, View
from shelfwise.home.release import Release
from shelfwise.parallel import map_batches
from shelfwise.store import history
from shelfwise.store.interfaces import StreamState
from shelfwise.store.registry import open_store

_CHUNK_ROWS = 150_000  # Feast joins a chunk to all of its entities' history at once


class HistoricalFeatures:
    """`matrix` gives a release's features as of one time, and `at` as of any for each row."""

    stream_state: StreamState | None = None

    def __init__(
        self, release: Release, ray_address: str | None = None, times: Sequence[datetime] = ()
    ) -> None:
        """`times` are those that `as_of` may be given. By default there is only the release's."""
        self._release, self._ray_address = release, ray_address
        self._times, self._time_index = list(times) or [release.as_of], -1
        self._blocks: dict[str, list[tuple[str, list[int], Array]]] = {}

    def as_of(self, time: datetime) -> Self:
        """The features at one of the times. All of those are retrieved together, and shared."""
        features = copy(self)
        features._time_index = self._times.index(time)
        return features

    def columns(self, service: str) -> tuple[str, ...]:
        return self._release.layout.refs(service)

    def matrix(self, service: str, keys: Keys) -> Array:
        if service not in self._blocks:
            blocks = self._release.layout.blocks(service)
            self._blocks[service] = [(b.join_key, b.columns, self._values(b)) for b in blocks]
        shape = len(next(iter(keys.values()))), len(self.columns(service))
        matrix = np.full(shape, np.nan, np.float32)
        for join_key, columns, values in self._blocks[service]:
            if join_key in keys:
                matrix[:, columns] = values[self._time_index, keys[join_key]]
        return matrix

    def _values(self, block: EntityBlock) -> Array:
        """Shape (times, entities + 1, features). The last entity is all NaN, for NO_ROW."""
        ids = self._release.index.ids[block.join_key].all()
        entities = pd.Series(ids * len(self._times), dtype=object)
        times = pd.Series(pd.DatetimeIndex(self._times).repeat(len(ids)))
        values = np.full((len(self._times), len(ids) + 1, len(block.features)), np.nan, np.float32)
        for name in dict.fromkeys(feature.view for feature in block.features):
            features = [feature for feature in block.features if feature.view == name]
            table = self.at(self._release.layout.views[name], features, entities, times)
            for feature in features:
                column = table[feature.name].cast(pa.float32(), safe=False).to_numpy()
                values[:, :-1, block.features.index(feature)] = column.reshape(len(self._times), -1)
        return values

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
