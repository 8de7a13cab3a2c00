"""`popular`: the same order for everybody."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.recommend.base import Recommender, Retrieval
from shelfwise.recommend.data import TrainingData
from shelfwise.recommend.history import WeightedHistory, time_decay
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.rules import CandidateFilter


@dataclass(frozen=True)
class Popular(Recommender):
    """It ranks every work, so it can always fill a list that another model left short."""

    scores: Array
    """By work: time-decayed readers or summed ratings; with no events, the source's count."""
    order: Array
    """All works, best first."""

    @classmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self:
        interactions, size = data.interactions, data.interactions.shape[1]
        decay = time_decay(interactions.times, data.settings.half_life_days)
        by_readers = np.bincount(interactions.works, decay, size)
        ratings = np.nan_to_num(interactions.ratings)
        by_ratings = np.bincount(interactions.works, decay * ratings, size)
        counts = data.items.popularity.ratings_count
        preferred = by_ratings if data.settings.popular_by == "rating_sum" else by_readers
        scores = next((s for s in (preferred, by_readers) if s.any()), counts).astype(np.float32)
        return cls(scores, np.lexsort((-counts, -by_readers, -scores)).astype(np.int32))

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self.scores[works]

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        depth = 2 * count + len(allowed.read)
        while True:
            works = self.order[:depth]
            works = works[allowed.allows(works)][:count]
            if len(works) == count or depth >= len(self.order):
                return works, self.scores[works]
            depth *= 16

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval:
        """Nothing: the ranker fills up its candidates from this model, and reads Feast's counts."""
        return Retrieval([], lambda works: {})

    def forget(self, reader_rows: Array) -> Self:
        return self
