"""How works stand to those of a history in the same series, by the same author, and so on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.taste import Taste


@dataclass(frozen=True)
class Kin:
    """One value for each work asked about. All but `liking` ignore disliked books."""

    count: Array
    liking: Array
    """The mean weight of the history's works in the group."""
    behind: Array
    """How far back along the axis the nearest of them lies; NaN if none does."""
    ahead: Array
    spread: Array
    """The mean distance along the axis."""

    @classmethod
    def of(cls, taste: Taste, works: Array, groups: Array, axis: Array) -> Self:
        """`groups` and `axis`, such as series and position, cover all works of the catalogue."""
        order = groups[taste.works].argsort()
        read = taste.works[order]
        known, asked = groups[read], groups[works]
        starts = known.searchsorted(asked)
        return cls(*_compare(known, axis[read], taste.weights[order], asked, axis[works], starts))


@njit(cache=True, nogil=True)
def _compare(
    known: Array, known_axis: Array, weights: Array, asked: Array, asked_axis: Array, starts: Array
) -> Array:
    found = np.full((5, len(asked)), np.nan, np.float32)
    for at in range(len(asked)):
        if asked[at] == NO_ROW:
            continue
        count, placed, liking, spread, behind, ahead = 0, 0, 0.0, 0.0, np.inf, np.inf
        read = starts[at]
        while read < len(known) and known[read] == asked[at]:
            liking += weights[read]
            if weights[read] > 0:
                count += 1
                distance = asked_axis[at] - known_axis[read]
                if distance >= 0:
                    behind, spread, placed = min(behind, distance), spread + distance, placed + 1
                elif distance < 0:
                    ahead, spread, placed = min(ahead, -distance), spread - distance, placed + 1
            read += 1
        found[0, at] = count
        found[1, at] = liking / max(read - starts[at], 1)
        found[2, at] = behind if behind < np.inf else np.nan
        found[3, at] = ahead if ahead < np.inf else np.nan
        found[4, at] = spread / placed if placed else np.nan
    return found
