"""Reader-work interactions, as features, training and serving all define them.

An interaction is all that one reader did with one work, in any edition. It has the time of the
latest event and the latest rating that was given. Undated events come before dated ones, and
events of equal time are in the order of their rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array
from shelfwise.books.scales import Scale
from shelfwise.catalogue.index import CatalogueIndex

if TYPE_CHECKING:
    import pandas as pd

    from shelfwise.catalogue.tables import Catalogue


def unix_seconds(timestamps: pd.Series) -> Array:
    """Float64, NaN where there is no time. Equal microseconds always give equal floats."""
    micros = timestamps.dt.as_unit("us").array.asi8
    return np.where(timestamps.isna(), np.nan, micros / 1e6)


def pair_codes(readers: Array, items: Array) -> Array:
    """One int64 for each (reader row, item row) pair."""
    codes: Array = readers.astype(np.int64) << 32 | items
    return codes


def oldest_first(times: Array) -> Array:
    """The stable order of events by time, with NaN first."""
    return np.argsort(np.where(np.isnan(times), -np.inf, times), kind="stable")


def interaction_events(pairs: Array, ratings: Array) -> tuple[Array, Array]:
    """For each interaction, the index of its latest event and of the event that gives its rating.

    The events must be oldest first, and so are the interactions. `pairs` identifies each event's
    reader and work, and `ratings` is NaN for an implicit event.
    """
    by_time, by_rating = pairs.argsort(kind="stable"), np.lexsort((~np.isnan(ratings), pairs))
    grouped, is_last = pairs[by_time], np.ones(len(pairs), bool)
    is_last[:-1] = grouped[:-1] != grouped[1:]
    latest, rated = by_time[is_last], by_rating[is_last]
    order = latest.argsort()
    return latest[order], rated[order]


def interaction_indexes(
    readers: Array, items: Array, ratings: Array, times: Array
) -> tuple[Array, Array]:
    """As `interaction_events`, for the events of many readers in any order."""
    order = oldest_first(times)
    latest, rated = interaction_events(pair_codes(readers, items)[order], ratings[order])
    return order[latest], order[rated]


@dataclass(frozen=True)
class History:
    """One reader's interactions, oldest first. The arrays are parallel, and `works` holds rows."""

    works: Array
    ratings: Array
    """On the readers' own scale; NaN where the work was read but not rated."""
    times: Array
    """Unix seconds, or NaN."""
    row: int = NO_ROW
    """The reader's row in the index; NO_ROW if anonymous, or newer than the release."""

    @classmethod
    def of(
        cls,
        works: Array | Sequence[int] = (),
        ratings: Array | Sequence[float | None] | None = None,
        times: Array | Sequence[float | None] | None = None,
        row: int = NO_ROW,
    ) -> Self:
        """The interactions of events that are oldest first. Unknown works are dropped."""
        works = np.asarray(works, np.int32)
        missing = np.full(len(works), np.nan)
        values = np.asarray(missing if ratings is None else ratings, np.float32)
        seconds = np.asarray(missing if times is None else times, np.float64)
        latest, rated = interaction_events(works, values)
        known = works[latest] != NO_ROW
        latest, rated = latest[known], rated[known]
        return cls(works[latest], values[rated], seconds[latest], row)

    def followed_by(self, later: History) -> History:
        return History.of(
            np.concatenate([self.works, later.works]),
            np.concatenate([self.ratings, later.ratings]),
            np.concatenate([self.times, later.times]),
            self.row,
        )


@dataclass(frozen=True)
class Interactions:
    """All readers' interactions, as parallel arrays sorted by reader row and then by time."""

    readers: Array
    works: Array
    ratings: Array
    times: Array
    shape: tuple[int, int]
    """The numbers of readers and of works in the catalogue."""
    scale: Scale | None

    @classmethod
    def of(cls, events: pd.DataFrame, index: CatalogueIndex) -> Self:
        readers = index.readers.rows_of(events.reader_id)
        works = index.works.rows_of(events.work_id)
        ratings, times = events.rating.to_numpy(np.float32), unix_seconds(events.timestamp)
        latest, rated = interaction_indexes(readers, works, ratings, times)
        by_reader = readers[latest].argsort(kind="stable")
        latest, rated = latest[by_reader], rated[by_reader]
        shape, scale = (len(index.readers), len(index.works)), index.rating_scale
        return cls(readers[latest], works[latest], ratings[rated], times[latest], shape, scale)

    def __len__(self) -> int:
        return len(self.works)

    def where(self, mask: Array) -> Self:
        columns = (self.readers, self.works, self.ratings, self.times)
        readers, works, ratings, times = (column[mask] for column in columns)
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

    def history(self, row: int) -> History:
        span = slice(self._starts[row], self._starts[row + 1])
        return History(self.works[span], self.ratings[span], self.times[span], row)

    def ranks(self, order: Array) -> Array:
        """Each interaction's rank by `order` among those of its reader, from 0."""
        ranks = np.empty(len(self), np.int64)
        ranks[np.lexsort((order, self.readers))] = np.arange(len(self)) - self._starts[self.readers]
        return ranks

    def matrix(self, values: Array | None = None) -> sparse.csr_array:
        """Readers by works: one value for each interaction, or ones. Zeros are kept."""
        values = np.ones(len(self)) if values is None else values
        return sparse.csr_array((values.astype(np.float32), (self.readers, self.works)), self.shape)


@dataclass(frozen=True)
class Popularity:
    """How widely each work is read, in float32 arrays indexed by work."""

    readers: Array
    ratings_count: Array
    """The source's own count for the work's most rated edition, or 0."""
    book_order: Array
    """All book rows, in ascending order of readers, then of the source's count, then of -row."""

    @classmethod
    def of(cls, catalogue: Catalogue, index: CatalogueIndex, interactions: Interactions) -> Self:
        events, size = catalogue.events, len(index.books)
        book_counts = catalogue.books.ratings_count.fillna(0).to_numpy()
        work_counts = np.zeros(len(index.works), np.float32)
        np.fmax.at(work_counts, index.book_keys["work_id"], book_counts.astype(np.float32))
        pairs = events.reader_id.factorize()[0] * size + index.books.rows_of(events.book_id)
        book_readers = np.bincount(np.unique(pairs) % size, minlength=size)
        order = np.lexsort((-np.arange(size), book_counts, book_readers)).astype(np.int32)
        return cls(interactions.per_work.astype(np.float32), work_counts, order)

    def log(self, works: Array) -> Array:
        """Log popularity, from both the readers and the source's count."""
        return np.log1p(self.readers[works]) + np.log1p(self.ratings_count[works])


def share_and_depth(readers: Array, works: Array, groups: Array) -> tuple[Array, Array]:
    """For each work: its readers, and its group's interactions, over the group's readers.

    `readers` and `works` have an element for each interaction. `groups` has each work's author or
    series, and both results are NaN where that is NO_ROW or the group has no reader.
    """
    grouped = groups[works] != NO_ROW
    size, read_groups = groups.max(initial=0) + 2, groups[works][grouped]
    pairs = np.unique(pair_codes(read_groups, readers[grouped]))
    group_readers = np.bincount(pairs >> 32, minlength=size)[groups].astype(np.float32)
    divisor = np.where(group_readers > 0, group_readers + 1, np.nan)
    interactions = np.bincount(read_groups, minlength=size)[groups].astype(np.float32) + 1
    work_readers = np.bincount(works, minlength=len(groups)).astype(np.float32)
    return work_readers / divisor, interactions / divisor
