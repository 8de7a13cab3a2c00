"""How far a work's average rating may lie from its estimate."""

from dataclasses import dataclass

import numpy as np

from shelfwise.arrays import Array
from shelfwise.ratings.model import Inputs


def doubts(inputs: Inputs, matrix: Array, counts: Array) -> Array:
    """What makes a rating hard to foretell, a column each. `counts` is NaN if there is none.

    They are: a constant; two terms for how few ratings the average is of; having no count; and,
    for each topic, knowing nothing of it.
    """
    no_count = np.isnan(counts)
    few = np.where(no_count, 0, 1 / np.fmax(counts, 1))
    unknown = ~np.isnan(matrix) @ inputs.in_topic == 0
    return np.column_stack([np.ones(len(few)), few, np.sqrt(few), no_count, unknown])


@dataclass(frozen=True)
class Intervals:
    variances: Array
    """What each doubt adds to the error's variance. None is negative, so doubt only widens."""
    quantiles: Array
    """The ends, in standard deviations: one row for books with counts, one for those without."""

    def margins(self, doubts: Array) -> Array:
        """What to add to each estimate for its low and its high end."""
        deviations = np.sqrt((doubts * self.variances).sum(axis=1, keepdims=True))
        margins: Array = deviations * self.quantiles[uncounted(doubts)]
        return margins


def uncounted(doubts: Array) -> Array:
    return doubts[:, 3].astype(np.intp)
