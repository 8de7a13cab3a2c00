"""A release's events with the log merged in, and the streamed views' values for them.

The functions are those that a build uses, so the values equal what the next build will compute.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.activity import ACTIVITY_VIEWS, EventClock, activity
from shelfwise.catalogue.context import Context
from shelfwise.catalogue.interactions import unix_seconds
from shelfwise.catalogue.tables import Catalogue
from shelfwise.features.readers import reader_features
from shelfwise.home.release import Release
from shelfwise.log.entries import Entry
from shelfwise.log.tables import with_feedback

_EVENT_KEYS = ("reader_id", "work_id")


class ReleaseReaders:
    """A release's events and readers, from which a few readers' tables are taken at a time."""

    def __init__(self, release: Release) -> None:
        self._release, index = release, release.index
        self._events = pq.read_table(release.tables / "events.parquet")
        rows = {key: index.ids[key].rows_of(self._events[key].to_pandas()) for key in _EVENT_KEYS}
        times = unix_seconds(self._events["timestamp"].to_pandas())
        self.dated_events = pd.DataFrame({**rows, "time": times}).dropna()
        """The rows of each dated event's reader and work, and its time."""
        self._by_reader = rows["reader_id"].argsort(kind="stable")
        self._sorted_readers = rows["reader_id"][self._by_reader]
        readers = pq.read_table(release.tables / "readers.parquet", columns=["reader_id", "age"])
        self._ages = np.full(len(index.readers) + 1, np.nan)
        self._ages[index.readers.rows(readers["reader_id"].to_pylist())] = readers["age"]

    def merged(self, reader_ids: Sequence[str], entries: Sequence[Entry]) -> Catalogue:
        """The tables of those of these readers whom the release has, with the entries merged in."""
        index, rows = self._release.index, self._release.index.readers.rows(reader_ids)
        rows = rows[rows != NO_ROW]
        bounds = (self._sorted_readers.searchsorted(rows, side) for side in ("left", "right"))
        spans = [self._by_reader[start:end] for start, end in zip(*bounds, strict=True)]
        events = self._events.take(np.concatenate([self._by_reader[:0], *spans])).to_pandas()
        books = np.unique(
            index.books.rows([*events.book_id.unique(), *{e.book_id for e in entries}])
        )
        books = books[books != NO_ROW]
        work_ids = pd.Series(index.works.take(index.book_keys["work_id"][books]), dtype=object)
        catalogue = Catalogue(
            books=pd.DataFrame(
                {"book_id": index.books.take(books), "work_id": work_ids}, dtype=object
            ),
            works=pd.DataFrame({"work_id": work_ids.unique()}),
            readers=pd.DataFrame({"reader_id": index.readers.take(rows), "age": self._ages[rows]}),
            events=events,
            **dict.fromkeys(("listings", "links", "linked_tags"), pd.DataFrame()),
            rating_scale=index.rating_scale,
        )
        by_reader: dict[str, list[Entry]] = {}
        for entry in entries:
            by_reader.setdefault(entry.reader_id, []).append(entry)
        return with_feedback(catalogue, by_reader.items())

    def reader_view(self, merged: Catalogue) -> pd.DataFrame:
        return reader_features(Context(merged, self._release.settings, self._release.artifacts))


class LiveActivity:
    """The activity views, as dated events change. New readers' rows follow the release's."""

    def __init__(self, release: Release, dated_events: pd.DataFrame) -> None:
        self._index, self._events = release.index, dated_events
        self._clock = EventClock.of(dated_events.time.to_numpy(), release.as_of.timestamp())
        self._sizes = {key: len(self._index.ids[key]) for key in ACTIVITY_VIEWS}
        self.values = {key: self._compute(key, self._events) for key in ACTIVITY_VIEWS}
        """By join key, a frame of the view's fields with a row for each entity row."""

    def replace_readers(self, readers: Array, events: pd.DataFrame) -> dict[str, Array]:
        """Give these readers new dated events. Returns the rows whose values changed, by key."""
        self._sizes["reader_id"] = max(self._sizes["reader_id"], readers.max(initial=-1) + 1)
        is_old = np.isin(self._events.reader_id, readers, kind="table")
        sides = self._events[is_old].drop_duplicates(), events.drop_duplicates()
        difference = pd.concat(sides).drop_duplicates(keep=False)
        self._events = pd.concat([self._events[~is_old], events], ignore_index=True)
        before, self._clock = self._clock, EventClock.of(self._events.time.to_numpy())
        changed = {}
        for key, size in self._sizes.items():
            rows, affected = np.arange(size), self._events
            if self._clock == before:  # Otherwise every window has moved.
                rows = np.setdiff1d(self._keys(key, difference)[key], NO_ROW)
                affected = affected[np.isin(self._keys(key, affected)[key], rows, kind="table")]
            values = self.values[key] = self.values[key].reindex(pd.RangeIndex(size))
            old, new = values.iloc[rows], self._compute(key, affected).iloc[rows]
            changed[key] = rows[~((old == new) | (old.isna() & new.isna())).all(axis=1)]
            values.iloc[rows] = new
        return changed

    def _keys(self, join_key: str, events: pd.DataFrame) -> Mapping[str, Array]:
        keys = {key: events[key].to_numpy() for key in _EVENT_KEYS}
        if join_key not in keys:
            keys[join_key] = self._index.work_keys[join_key][keys["work_id"]]
        return keys

    def _compute(self, join_key: str, events: pd.DataFrame) -> pd.DataFrame:
        keys, size = self._keys(join_key, events), self._sizes[join_key]
        return pd.DataFrame(activity(join_key, keys, events.time.to_numpy(), self._clock, size))
