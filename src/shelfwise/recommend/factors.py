"""`lightfm`, as the vectors that LightFM learned. Serving needs only their products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.taste import Taste


@dataclass(frozen=True)
class Factors(Stored):
    """A work's vector is the sum of its own, its author's and its tags', and ends in its bias."""

    vectors: Array
    lengths: Array
    """Of the vectors without the bias."""
    projection: Array
    """From the weighted sum of a history's vectors to the reader's. It replaces retraining."""
    head: Array
    """The most read works, among which the ranker looks for candidates."""
    head_vectors: Array
    readers: Array
    reader_vectors: Array
    """As LightFM learned them for `readers`."""

    @cached_property
    def places(self) -> Array:
        """For each work, its place in the head, or NO_ROW."""
        places = np.full(len(self.vectors), NO_ROW, np.int32)
        places[self.head] = np.arange(len(self.head))
        return places

    def of_reader(self, taste: Taste) -> Array:
        vector: Array = taste.weights @ self.vectors[taste.works] @ self.projection
        return vector

    def head_scores(self, vector: Array) -> Array:
        """A score for each work of the head, then a blank."""
        return np.append(self.head_vectors @ vector, np.float32(0))

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        scores = self.vectors @ self.of_reader(taste)
        return offer.best(np.arange(len(scores), dtype=np.int32), scores, count)

    def score(self, taste: Taste, works: Array) -> Array:
        scores: Array = self.vectors[works] @ self.of_reader(taste)
        return scores

    def cosines(self, work: int, works: Array | slice = np.s_[:]) -> Array:
        """How alike the works are to one work; 0 where either has no vector."""
        products = self.vectors[works, :-1] @ self.vectors[work, :-1]
        cosines: Array = products / np.maximum(self.lengths[works] * self.lengths[work], 1e-9)
        return cosines

    def audience(self, work: int) -> tuple[Array, Array]:
        """All readers, by how well their vectors agree with the work's, and their scores."""
        if not self.lengths[work]:
            return self.readers[:0], self.lengths[:0]
        scores = self.reader_vectors @ self.vectors[work, :-1]
        places = np.argsort(-scores, kind="stable")
        return self.readers[places], scores[places]
