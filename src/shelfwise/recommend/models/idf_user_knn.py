"""`idf-user-knn`: a fast user kNN in which rare works count most, as input to the ranker."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import Array, top_k
from shelfwise.catalogue.interactions import Interactions
from shelfwise.recommend.base import (
    CandidateSource,
    RankingFeatures,
    Recommender,
    Retrieval,
    score_descriptions,
    score_features,
)
from shelfwise.recommend.data import TrainingData
from shelfwise.recommend.history import WeightedHistory, time_decay
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.neighbours import SHRINKAGE
from shelfwise.sparse import CsrMatrix, SparseVector, largest_first

_NEIGHBOURS, _RECENT_NEIGHBOURS = 60, 200
_HALF_LIFE_DAYS = 180
_MIN_DECAY = 0.02
_READERS_PER_WORK = 2500
"""A bestseller says little about a reader, and all its readers would make each request slow."""
_QUOTA, _RARE_QUOTA = 40, 20
_DESCRIPTIONS = {
    **score_descriptions("user_knn", "Share of neighbours who read it", "The nearest one's share"),
    **score_descriptions("rare_user_knn", "`user_knn` by rare works", "The nearest one's share"),
    "user_knn_lift": "`user_knn` over the square root of the work's readers.",
    "recent_user_knn": "`user_knn` for what the neighbours read lately.",
    "recent_user_knn_lift": "`recent_user_knn` over the same for all readers.",
}


@dataclass(frozen=True)
class RecentReads:
    by_reader: CsrMatrix
    """Readers by works: time decay, over the square root of the reader's recent activity."""
    means: Array
    """For each work, the smoothed mean of its column, weighted by the readers' activity."""

    @classmethod
    def of(cls, interactions: Interactions) -> Self | None:
        """None if no interaction is dated."""
        decay = time_decay(interactions.times, _HALF_LIFE_DAYS)
        if not (is_recent := (decay > _MIN_DECAY) & ~np.isnan(interactions.times)).any():
            return None
        matrix = interactions.where(is_recent).matrix(decay[is_recent])
        matrix = sparse.csr_array(matrix / np.sqrt(matrix.sum(axis=1) + SHRINKAGE)[:, None])
        means = interactions.per_reader / len(interactions) @ matrix
        return cls(CsrMatrix.of(matrix), (means + means.mean() / 2).astype(np.float32))


@dataclass(frozen=True)
class IdfUserKnn(Recommender):
    feature_descriptions: ClassVar = _DESCRIPTIONS
    by_work: CsrMatrix
    """Works by readers: the work's IDF over the square root of the reader's activity."""
    by_reader: CsrMatrix
    """Readers by works: ones."""
    recent: RecentReads | None

    @classmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self:
        interactions = data.interactions
        # A reader of one work has no other to recommend.
        kept = interactions.where(interactions.per_reader[interactions.readers] > 1)
        idf = np.log1p(np.count_nonzero(kept.per_reader) / kept.per_work[kept.works])
        activity = np.sqrt(kept.per_reader[kept.readers] + SHRINKAGE)
        by_work = largest_first(sparse.csr_array(kept.matrix(idf / activity).T), _READERS_PER_WORK)
        return cls(CsrMatrix.of(by_work), CsrMatrix.of(kept.matrix()), RecentReads.of(kept))

    def _nearest(self, history: WeightedHistory, weights: Array, count: int) -> tuple[Array, Array]:
        """The nearest other readers, nearest first, and their similarities."""
        shared = self.by_work.sum_rows(history.works, weights)
        overlap = np.maximum(shared.values[:-1], 0) * (shared.indices != history.row)
        nearest = top_k(overlap, count)
        # Squared, as one shared work is mostly chance.
        return shared.indices[nearest], overlap[nearest] ** 2

    def _scores(self, history: WeightedHistory, weights: Array) -> SparseVector:
        return _weighted_mean(self.by_reader, *self._nearest(history, weights, _NEIGHBOURS))

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self._scores(history, history.weights).at(works)

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval:
        readers = items.popularity.readers
        count = _RECENT_NEIGHBOURS if self.recent else _NEIGHBOURS
        nearest, similarities = self._nearest(history, history.recency, count)
        overall = _weighted_mean(self.by_reader, nearest[:_NEIGHBOURS], similarities[:_NEIGHBOURS])
        # A second neighbourhood, of those who share the reader's least read works.
        rare = self._scores(history, history.recency / (readers[history.works] + 1) ** 0.5)
        by_overall = CandidateSource.of_vector(overall, history, _QUOTA)
        by_rare = CandidateSource.of_vector(rare, history, _RARE_QUOTA)

        def features(works: Array) -> RankingFeatures:
            found = score_features("user_knn", overall, by_overall, works, max_term=True)
            found["user_knn_lift"] = found["user_knn"] / np.sqrt(readers[works] + 1)
            if self.recent:
                recent = _weighted_mean(self.recent.by_reader, nearest, similarities).at(works)
                found["recent_user_knn"] = recent
                found["recent_user_knn_lift"] = recent / self.recent.means[works]
            return found | score_features("rare_user_knn", rare, by_rare, works, max_term=True)

        return Retrieval([by_overall, by_rare], features)

    def forget(self, reader_rows: Array) -> Self:
        by_work = self.by_work.without_columns(reader_rows)
        recent = self.recent and replace(
            self.recent, by_reader=self.recent.by_reader.without_rows(reader_rows)
        )
        return type(self)(by_work, self.by_reader.without_rows(reader_rows), recent)


def _weighted_mean(by_reader: CsrMatrix, readers: Array, similarities: Array) -> SparseVector:
    return by_reader.sum_rows(readers, similarities / (similarities.sum() or 1))
