"""Who read which work, by row: what the recommenders learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from shelfwise.arrays import Array
from shelfwise.catalogue.index import CatalogueIndex, Ids
from shelfwise.catalogue.interactions import interactions
from shelfwise.catalogue.reader import Reader
from shelfwise.catalogue.tables import unix_seconds


def rows_of(column: pd.Series, ids: Ids) -> Array:
    """Events name each reader and work many times, so each is looked up once."""
    codes, distinct = pd.factorize(column)
    rows: Array = ids.rows(distinct)[codes]
    return rows


@dataclass(frozen=True)
class Readings:
    """One entry for each reader and work, whatever the editions; by reader, then oldest first."""

    readers: Array
    works: Array
    ratings: Array
    times: Array
    shape: tuple[int, int]
    scale: tuple[float, float] | None

    @classmethod
    def of(cls, events: pd.DataFrame, index: CatalogueIndex) -> Self:
        readers = rows_of(events.reader_id, index.readers)
        works = rows_of(events.work_id, index.works)
        ratings, times = events.rating.to_numpy(np.float32), unix_seconds(events.timestamp)
        latest, rated = interactions(readers, works, ratings, times)
        by_reader = readers[latest].argsort(kind="stable")
        latest, rated = latest[by_reader], rated[by_reader]
        readers, works, ratings, times = (
            readers[latest],
            works[latest],
            ratings[rated],
            times[latest],
        )
        shape = len(index.readers), len(index.works)
        return cls(readers, works, ratings, times, shape, index.rating_scale)

    def __len__(self) -> int:
        return len(self.works)

    def where(self, kept: Array) -> Self:
        columns = (self.readers, self.works, self.ratings, self.times)
        readers, works, ratings, times = (column[kept] for column in columns)
        return type(self)(readers, works, ratings, times, self.shape, self.scale)

    @cached_property
    def per_reader(self) -> Array:
        return np.bincount(self.readers, minlength=self.shape[0])

    @cached_property
    def per_work(self) -> Array:
        return np.bincount(self.works, minlength=self.shape[1])

    @cached_property
    def _starts(self) -> Array:
        return np.concatenate([[0], self.per_reader.cumsum()])

    def reader(self, row: int) -> Reader:
        own = slice(self._starts[row], self._starts[row + 1])
        return Reader(self.works[own], self.ratings[own], self.times[own], row)

    def places(self, order: Array) -> Array:
        """Each entry's place among its reader's entries, were they sorted by `order`."""
        places = np.empty(len(self), np.int64)
        places[np.lexsort((order, self.readers))] = (
            np.arange(len(self)) - self._starts[self.readers]
        )
        return places

    def matrix(self, values: Array | None = None) -> sparse.csr_array:
        """Readers by works. Zeros among the values are kept as entries."""
        values = np.ones(len(self)) if values is None else values
        return sparse.csr_array((values.astype(np.float32), (self.readers, self.works)), self.shape)
