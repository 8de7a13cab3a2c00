"""A release's events with the log merged in, and the streamed views' values for them.

The functions are those that a build uses, so the values equal what the next build will compute.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.activity import ACTIVITY_VIEWS, DatedEvents, EventClock, activity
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
        self.dated_events = DatedEvents.of(rows["reader_id"], rows["work_id"], times)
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

    def __init__(self, release: Release, dated_events: DatedEvents) -> None:
        self._index, self._events = release.index, dated_events
        self._clock = EventClock.of(dated_events.times, release.as_of.timestamp())
        self._sizes = {key: len(self._index.ids[key]) for key in ACTIVITY_VIEWS}
        self.values = {key: self._compute(key, self._events) for key in ACTIVITY_VIEWS}
        """By join key, a frame of the view's fields with a row for each entity row."""

    def replace_readers(self, readers: Array, events: DatedEvents) -> dict[str, Array]:
        """Give these readers new dated events. Returns the rows whose values changed, by key."""
        self._sizes["reader_id"] = max(self._sizes["reader_id"], readers.max(initial=-1) + 1)
        is_old = np.isin(self._events.readers, readers, kind="table")
        difference = _symmetric_difference(self._events.where(is_old), events)
        self._events = self._events.where(~is_old).followed_by(events)
        before, self._clock = self._clock, EventClock.of(self._events.times)
        changed = {}
        for key, size in self._sizes.items():
            rows, affected = np.arange(size), self._events
            if self._clock == before:  # Otherwise every window has moved.
                work_keys = self._index.work_keys
                rows = np.setdiff1d(difference.entities(key, work_keys), NO_ROW)
                is_affected = np.isin(affected.entities(key, work_keys), rows, kind="table")
                affected = affected.where(is_affected)
            values = self.values[key] = self.values[key].reindex(pd.RangeIndex(size))
            old, new = values.iloc[rows], self._compute(key, affected).iloc[rows]
            changed[key] = rows[~((old == new) | (old.isna() & new.isna())).all(axis=1)]
            values.iloc[rows] = new
        return changed

    def _compute(self, join_key: str, events: DatedEvents) -> pd.DataFrame:
        work_keys, size = self._index.work_keys, self._sizes[join_key]
        return pd.DataFrame(activity(join_key, events, work_keys, self._clock, size))


def _symmetric_difference(*sides: DatedEvents) -> DatedEvents:
    frames = (pd.DataFrame(vars(side)).drop_duplicates() for side in sides)
    unshared = pd.concat(frames).drop_duplicates(keep=False)
    return DatedEvents(**{name: column.to_numpy() for name, column in unshared.items()})
