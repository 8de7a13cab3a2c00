"""How works stand to those of a history in the same series, by the same author, and so on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.links import Links
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.taste import Taste


@dataclass(frozen=True)
class Following(Stored):
    """How those who read an author, or a series, spread their reading. The arrays are by work."""

    author_share: Array
    """The share of the author's readers who read this work."""
    author_depth: Array
    """The author's works that such a reader reads, on average."""
    series_share: Array
    series_depth: Array
    kindred: Links
    """Author to author, by shared readers."""


@dataclass(frozen=True)
class Kin:
    """For each work asked about, the history's works in its group."""

    count: Array
    liking: Array
    """Their weights, summed, less what those would be if they were not rated."""
    behind: Array
    """How far back along the axis the nearest of them lies; NaN if none does."""
    ahead: Array
    spread: Array
    """Their mean distance along the axis."""

    @classmethod
    def of(cls, taste: Taste, works: Array, groups: Array, axis: Array) -> Self:
        """`groups` and `axis`, such as series and position, cover all works of the catalogue."""
        order = groups[taste.works].argsort()
        read, liking = taste.works[order], (taste.weights - taste.recency)[order]
        return cls(*_compare(read, liking, works.astype(np.int32), groups, axis))


@njit(cache=True)
def _compare(read: Array, likings: Array, asked: Array, groups: Array, axis: Array) -> Array:
    """`read` is sorted by group."""
    known, known_axis = np.empty(len(read), np.int32), np.empty(len(read), np.float32)
    for at in range(len(read)):
        known[at], known_axis[at] = groups[read[at]], axis[read[at]]
    found = np.empty((5, len(asked)), np.float32)
    for at in range(len(asked)):
        group, place = groups[asked[at]], axis[asked[at]]
        first = end = np.searchsorted(known, group)
        placed, liking, spread, behind, ahead = 0, 0.0, 0.0, np.inf, np.inf
        while end < len(known) and known[end] == group != NO_ROW:
            liking += likings[end]
            distance = place - known_axis[end]
            if distance >= 0:
                behind, spread, placed = min(behind, distance), spread + distance, placed + 1
            elif distance < 0:  # Neither holds if a place on the axis is missing.
                ahead, spread, placed = min(ahead, -distance), spread - distance, placed + 1
            end += 1
        found[0, at] = end - first
        found[1, at] = liking
        found[2, at] = behind if behind < np.inf else np.nan
        found[3, at] = ahead if ahead < np.inf else np.nan
        found[4, at] = spread / placed if placed else np.nan
    return found
