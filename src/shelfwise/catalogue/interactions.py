"""The one definition of an interaction, for features, training and serving.

An interaction is all that one reader did with one work, in any edition. It has the time of the
latest event and the latest rating that was given. Undated events come before dated ones, and
events of equal time are in the order of their rows.
"""

import numpy as np

from shelfwise.arrays import Array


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


def interactions(readers: Array, items: Array, ratings: Array, times: Array) -> tuple[Array, Array]:
    """As `interaction_events`, for the events of many readers in any order."""
    order = oldest_first(times)
    latest, rated = interaction_events(pair_codes(readers, items)[order], ratings[order])
    return order[latest], order[rated]
