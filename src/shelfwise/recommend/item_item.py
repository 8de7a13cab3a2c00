"""`item-item`: EASE among the most read works, and nearest neighbours for the long tail.

EASE is from Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019. Here it
also learns from authors, series, titles and tags, each of which counts as one more reader.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.links import Links, Tally
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.taste import Taste

# Cosines run about ten times as large as EASE's weights, and count every link in a long history
# afresh, where EASE has allowed for books that say the same thing.
_NEIGHBOURS_SHARE, _LONG_HISTORY = 0.15, 15


@dataclass(frozen=True)
class ItemItem(Stored):
    """The head has a fixed size, so memory grows with the catalogue and not with its square."""

    head: Array
    places: Array
    """For each work, its place in the head, or NO_ROW."""
    weights: Array
    """Head by head, in one byte each."""
    steps: Array
    """What 1 is worth in each row of the weights."""
    neighbours: Links
    """For each work, those that share most of its readers, by cosine."""

    def ease(self, taste: Taste) -> Array:
        """A score for each place in the head, then a 0 for NO_ROW."""
        places = self.places[taste.works]
        known = places != NO_ROW
        places = places[known]
        scores: Array = _sum_rows(self.weights, places, taste.weights[known] * self.steps[places])
        return scores

    def near(self, taste: Taste) -> Tally:
        return self.neighbours.spread(taste.works, taste.weights)

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        ease, near = self.ease(taste), self.near(taste)
        works = np.concatenate([self.head, near.keys[self.places[near.keys] == NO_ROW]])
        return offer.best(works, self._blend(taste, ease, near, works), count)

    def score(self, taste: Taste, works: Array) -> Array:
        return self._blend(taste, self.ease(taste), self.near(taste), works)

    def _blend(self, taste: Taste, ease: Array, near: Tally, works: Array) -> Array:
        share = _NEIGHBOURS_SHARE / (1 + (len(taste.works) / _LONG_HISTORY) ** 2)
        scores: Array = ease[self.places[works]] + share * near.at(works)
        return scores


@njit(cache=True)
def _sum_rows(matrix: Array, rows: Array, weights: Array) -> Array:
    sums = np.zeros(matrix.shape[1] + 1, np.float32)
    for at in range(len(rows)):
        row, weight = matrix[rows[at]], weights[at]
        for column in range(len(row)):
            sums[column] += weight * np.float32(row[column])
    return sums
