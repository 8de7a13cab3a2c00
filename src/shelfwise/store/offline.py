"""Historical features from Feast's DuckDB store: one row out for each row in."""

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
    """A release's features as they were at its own time, or at any other."""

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
        width = sum(len(columns) for _, columns, _ in self._blocks[service])
        matrix = np.full((len(next(iter(keys.values()))), width), np.nan, np.float32)
        for join_key, columns, values in self._blocks[service]:
            if join_key in keys:
                matrix[:, columns] = values[keys[join_key]]
        return matrix

    def _column(self, feature: Feature) -> Array:
        """A feature's value for every entity, then the NaN that NO_ROW picks."""
        if feature.ref not in self._columns:
            view = self._release.layout.views[feature.view]
            numeric = [f for f in view.features if f.type in NUMERIC_TYPES]
            ids = pd.Series(self._release.index.ids[view.join_key].all(), dtype=object)
            now = pd.Series(pd.Timestamp(self._release.as_of), ids.index)
            table = self.at(view, numeric, ids, now)
            for f in numeric:
                values = table[f.name].cast(pa.float32(), safe=False).to_numpy()
                self._columns[f.ref] = np.append(values, np.float32(np.nan))
        return self._columns[feature.ref]

    def at(
        self, view: View, features: Sequence[Feature], ids: pd.Series, times: pd.Series
    ) -> pa.Table:
        """One view's features for each (id, time) pair, in order."""
        # All times between two changes have one answer, so far fewer pairs need asking for.
        stamps = history.stamps(self._release.history / view.name)
        era = stamps.searchsorted(pd.DatetimeIndex(times).floor("us"), side="right") - 1
        entity, distinct_ids = pd.factorize(ids)
        askable = (entity >= 0) & (era >= 0) & times.notna().to_numpy()
        pairs, answer = np.unique((entity * len(stamps) + era)[askable], return_inverse=True)
        asked = {
            view.join_key: pa.array(distinct_ids[pairs // len(stamps)], pa.string()),
            TIMESTAMP: stamps[pairs % len(stamps)],
        }
        schema = pa.schema([history.schema(view).field(feature.name) for feature in features])
        retrieve = partial(_retrieve, self._release, view.name, schema)
        chunks = map_batches(retrieve, pa.table(asked), _CHUNK_ROWS, self._ray_address)
        rows = np.zeros(len(ids), np.int64)
        rows[askable] = answer
        return pa.concat_tables([schema.empty_table(), *chunks]).take(pa.array(rows, mask=~askable))


def _retrieve(release: Release, view: str, schema: pa.Schema, asked: pa.Table) -> pa.Table:
    store, refs = open_store(release, FeatureStore), [f"{view}:{name}" for name in schema.names]
    frame = asked.to_pandas().assign(pair=np.arange(len(asked)))
    found = store.get_historical_features(frame, refs).to_arrow()
    if len(found) != len(asked):
        raise RuntimeError(f"Feast gave {len(found)} rows of {view} for {len(asked)}.")
    return found.sort_by("pair").select(schema.names).cast(schema)
