"""Recent activity from dated events, as builds, the streaming writer and `trending` count it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, top_k
from shelfwise.catalogue.index import Keys
from shelfwise.catalogue.interactions import pair_codes

DAY, _HOUR = 86_400, 3_600
WINDOWS = (1, 7, 30, 365)
"""In days."""
ACTIVITY_VIEWS = {f"{n}_id": f"{n}_activity" for n in ("work", "series", "author", "reader")}
"""The name of each activity view, by its join key."""
MAX_TRENDING = 5_000
RETURNING_AFTER_DAYS, RETURNING_WINDOWS = 30, (30, 365)
_LONGEST_PAUSE_DAYS = 30
_PRIOR_READERS = 2
"""Shrinkage of `returning_share` towards a half."""
_TREND_QUANTILE = 0.001


@dataclass(frozen=True)
class EventClock:
    """Event time, in which the present is the catalogue's latest event and not the wall clock.

    A long pause in all events counts as one day. So windows are not empty for a catalogue whose
    events ended long ago, nor does its first live event empty them.
    """

    end: float
    """The latest event's Unix time, rounded up to the hour, so that windows move only hourly."""
    pauses: tuple[tuple[int, int], ...]
    """For each pause, the day number on which events resume, and the days that are skipped."""

    @classmethod
    def of(cls, times: Array, now: float | None = None) -> Self:
        """No event moves it past `now`, which by default is the wall clock's time."""
        times = np.minimum(times[~np.isnan(times)], now or time.time())
        if not len(times):
            return cls(0, ())
        numbers = (times // DAY).astype(np.int64)
        days = np.flatnonzero(np.bincount(numbers - numbers.min())) + numbers.min()
        is_pause = np.diff(days) > _LONGEST_PAUSE_DAYS
        pauses = zip(
            days[1:][is_pause].tolist(), (np.diff(days)[is_pause] - 1).tolist(), strict=True
        )
        return cls(float(np.ceil(times.max() / _HOUR) * _HOUR), tuple(pauses))

    def ages(self, times: Array) -> Array:
        """Days from each time to the present, less the pauses since."""
        resumptions, skipped = np.array(self.pauses).reshape(-1, 2).T
        skipped_since = np.append(skipped[::-1].cumsum()[::-1], 0)
        later_pauses = resumptions.searchsorted(times // DAY, side="right")
        ages: Array = np.maximum((self.end - times) / DAY - skipped_since[later_pauses], 0)
        return ages


@dataclass(frozen=True)
class DatedEvents:
    """Parallel arrays, with an element for each event that has a time."""

    readers: Array
    works: Array
    times: Array
    is_returning: Array
    """Whether it came over RETURNING_AFTER_DAYS after its reader's first event.

    New readers enter the books of their past, so later events tell better what is being read now.
    """

    @classmethod
    def of(cls, readers: Array, works: Array, times: Array) -> Self:
        """From all the events of some readers, dated or not."""
        readers, works, times = (column[~np.isnan(times)] for column in (readers, works, times))
        first = np.full(readers.max(initial=-1) + 1, np.inf)
        np.minimum.at(first, readers, times)
        return cls(readers, works, times, times - first[readers] > RETURNING_AFTER_DAYS * DAY)

    def entities(self, join_key: str, work_keys: Keys) -> Array:
        """Each event's row of one kind of entity. `work_keys` has each work's author and series."""
        own = {"reader_id": self.readers, "work_id": self.works}
        return own[join_key] if join_key in own else work_keys[join_key][self.works]

    def where(self, mask: Array) -> Self:
        return type(self)(*(column[mask] for column in vars(self).values()))

    def followed_by(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))


def activity(
    join_key: str, events: DatedEvents, work_keys: Keys, clock: EventClock, size: int
) -> dict[str, Array]:
    """The fields of an activity view, each of shape (size,); NaN for an entity with no event."""
    is_reader = join_key == "reader_id"
    events = events.where(events.entities(join_key, work_keys) != NO_ROW)
    entities, ages = events.entities(join_key, work_keys), clock.ages(events.times)
    # A reader counts once for a work, an author or a series, at the time of their latest event.
    pairs = pair_codes(entities, events.works if is_reader else events.readers)
    newest_first = events.times.argsort()[::-1]
    latest = newest_first[np.unique(pairs[newest_first], return_index=True)[1]]

    def distinct_within(days: float, counted: Array = latest) -> Array:
        return np.bincount(entities[counted[ages[counted] < days]], minlength=size)

    def extreme_age(extreme: np.ufunc) -> Array:
        extreme.at(days := np.full(size, np.nan), entities, ages)
        return np.floor(days)

    counts, total = {days: distinct_within(days) for days in WINDOWS}, distinct_within(np.inf)
    columns = {"days_since_first_event": extreme_age(np.fmax)}
    if is_reader:
        columns |= {f"works_{days}d": counts[days] for days in WINDOWS[1:]}
        columns["days_since_last_event"] = extreme_age(np.fmin)
    else:
        columns |= {f"readers_{days}d": counts[days] for days in WINDOWS}
        columns["recent_share"] = counts[365] / total.clip(1)
        columns["momentum"] = (counts[30] + 1) / (counts[365] * 30 / 365 + 1)
        columns["trend"] = _trend(counts)
        returning = latest[events.is_returning[latest]]
        for days in RETURNING_WINDOWS:
            columns[f"returning_readers_{days}d"] = distinct_within(days, returning)
        smoothed = distinct_within(np.inf, returning) + _PRIOR_READERS / 2
        columns["returning_share"] = smoothed / (total + _PRIOR_READERS)
    return {n: np.where(total > 0, c, np.nan).astype(np.float32) for n, c in columns.items()}


def _trend(counts: Mapping[int, Array]) -> Array:
    """The sum over the windows of a lower confidence bound on the Poisson rate of readers a day.

    A burst leads at once through the shortest window, where one or two readers count for nothing.
    """
    from scipy.special import gammaincinv

    distinct = np.arange(1, 1 + counts[WINDOWS[-1]].max(initial=0))
    lower_bounds = np.append(0, gammaincinv(distinct, _TREND_QUANTILE))
    return np.asarray(sum(lower_bounds[readers] / days for days, readers in counts.items()))


def top_trending(trend: Array) -> tuple[Array, Array]:
    """From each work's `trend`, up to MAX_TRENDING works, highest first, and their values."""
    active = np.flatnonzero(trend > 0)
    works = active[top_k(trend[active], MAX_TRENDING)]
    return works.astype(np.int32), trend[works]
