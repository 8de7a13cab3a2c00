"""`transitions`: what readers read soon after the history's last works, as input to the ranker."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import Array, top_k
from shelfwise.catalogue.interactions import Interactions
from shelfwise.recommend.base import RankingFeatures, Recommender, Retrieval
from shelfwise.recommend.data import TrainingData
from shelfwise.recommend.history import LATEST_WEIGHTS, WeightedHistory, time_decay
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.neighbours import SHRINKAGE
from shelfwise.sparse import CsrMatrix, SparseVector, largest_first

_MAX_LAG, _LAG_DECAY = 20, 0.92
_HALF_LIFE_DAYS = 730
_MAX_INTERACTIONS = 1_000_000
"""Only the latest are counted, as each gives _MAX_LAG transitions."""
_SUCCESSORS = 500
_DESCRIPTIONS = {
    "transitions": "How often it was read soon after the works that were read last.",
    "transitions_lift": "`transitions` over its mean for all readers.",
}


@dataclass(frozen=True)
class Transitions(Recommender):
    """Sequential rules (Ludewig and Jannach, UMUAI 2018). It needs dated events."""

    feature_descriptions: ClassVar = _DESCRIPTIONS
    successors: CsrMatrix
    """Works by later works: counts that decay with lag and age, over the root of the readers."""
    mean_scores: Array
    """For each work, its smoothed mean score over all readers."""

    @classmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self | None:
        dated = data.interactions.where(~np.isnan(data.interactions.times))
        dated = dated.where(np.sort(top_k(dated.times, _MAX_INTERACTIONS)))
        if not (counts := _transition_counts(dated)).nnz:
            return None
        scaled = sparse.csr_array(counts / np.sqrt(dated.per_work + SHRINKAGE)[:, None])
        successors = largest_first(scaled, _SUCCESSORS)
        later_works = dated.ranks(-np.arange(len(dated)))
        weights = np.append(LATEST_WEIGHTS, 0)[later_works.clip(max=len(LATEST_WEIGHTS))]
        totals = np.bincount(dated.works, weights, dated.shape[1]) @ successors
        means = (totals + totals.mean() / 2) / np.count_nonzero(dated.per_reader)
        return cls(CsrMatrix.of(successors), means.astype(np.float32))

    def _scores(self, history: WeightedHistory) -> SparseVector:
        return self.successors.sum_rows(*history.latest)

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self._scores(history).at(works)

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval:
        def features(works: Array) -> RankingFeatures:
            scores = self.score(history, works)
            return {"transitions": scores, "transitions_lift": scores / self.mean_scores[works]}

        return Retrieval([], features)

    def forget(self, reader_rows: Array) -> Self:
        return self


def _transition_counts(dated: Interactions) -> sparse.csr_array:
    decay, shape = time_decay(dated.times, _HALF_LIFE_DAYS).astype(np.float32), dated.shape[1:] * 2
    counts = sparse.csr_array(shape, dtype=np.float32)
    for lag in range(1, _MAX_LAG + 1):
        later = lag + np.flatnonzero(dated.readers[lag:] == dated.readers[:-lag])
        pairs = dated.works[later - lag], dated.works[later]
        counts += sparse.csr_array((_LAG_DECAY**lag * decay[later], pairs), shape)
    return counts
