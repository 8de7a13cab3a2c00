"""How each candidate relates to the works of a history in its series, by its author, and so on."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.history import WeightedHistory


class GroupFeatures(NamedTuple):
    """For each candidate, statistics of the history's works that are in the candidate's group.

    Distances are along an axis, such as the year or the volume number, and NaN if there is none.
    """

    size: Array
    rating_effect: Array
    """The sum of their weights, minus what it would be if they were not rated."""
    gap_before: Array
    """The distance to the nearest one at or before the candidate."""
    gap_after: Array
    mean_distance: Array

    @classmethod
    def of(cls, history: WeightedHistory, works: Array, groups: Array, axis: Array) -> Self:
        """`groups` and `axis` are indexed by work, over the whole catalogue."""
        order = groups[history.works].argsort()
        read, effects = history.works[order], (history.weights - history.recency)[order]
        return cls(*_group_features(read, effects, works.astype(np.int32), groups, axis))


@njit(cache=True)
def _group_features(read: Array, effects: Array, works: Array, groups: Array, axis: Array) -> Array:
    """Shape (5, len(works)). `read` must be sorted by group."""
    read_groups, read_axis = np.empty(len(read), np.int32), np.empty(len(read), np.float32)
    for at in range(len(read)):
        read_groups[at], read_axis[at] = groups[read[at]], axis[read[at]]
    features = np.empty((5, len(works)), np.float32)
    for at in range(len(works)):
        group, position = groups[works[at]], axis[works[at]]
        first = end = np.searchsorted(read_groups, group)
        measured, effect, total, before, after = 0, 0.0, 0.0, np.inf, np.inf
        while end < len(read) and read_groups[end] == group != NO_ROW:
            effect += effects[end]
            distance = position - read_axis[end]
            if distance >= 0:
                before, total, measured = min(before, distance), total + distance, measured + 1
            elif distance < 0:  # Neither holds if the distance is NaN.
                after, total, measured = min(after, -distance), total - distance, measured + 1
            end += 1
        features[0, at] = end - first
        features[1, at] = effect
        features[2, at] = before if before < np.inf else np.nan
        features[3, at] = after if after < np.inf else np.nan
        features[4, at] = total / measured if measured else np.nan
    return features
