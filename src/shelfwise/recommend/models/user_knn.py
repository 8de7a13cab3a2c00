"""`user-knn`: what the nearest readers read, and how they rated it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import Array
from shelfwise.books.scales import Scale
from shelfwise.recommend.base import Recommender
from shelfwise.recommend.data import TrainingData
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.sparse import CsrMatrix, unit_rows


@dataclass(frozen=True)
class UserKnn(Recommender):
    """A work's score is the similarity of the neighbours who read it, times its predicted rating.

    Ranking by the prediction alone would fill each list with one neighbour's obscure favourites.
    """

    by_reader: CsrMatrix
    """Readers by works: rating weights, in rows of unit length."""
    by_work: CsrMatrix
    """Its transpose."""
    centred_ratings: CsrMatrix
    """Readers by works: each rating minus its reader's mean."""
    mean_rating: float | None
    scale: Scale | None
    neighbours: int

    @classmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self | None:
        settings, interactions = data.settings.user_knn, data.interactions
        kept = interactions.where(
            (interactions.per_reader[interactions.readers] >= settings.min_ratings_per_reader)
            & (interactions.per_work[interactions.works] >= settings.min_ratings_per_book)
        )
        if not len(kept):
            return None
        matrix = unit_rows(kept.matrix(data.rating_weights(kept)))
        rated = kept.where(~np.isnan(kept.ratings))
        sums = np.bincount(rated.readers, rated.ratings, rated.shape[0])
        means = sums[rated.readers] / rated.per_reader[rated.readers]
        return cls(
            by_reader=CsrMatrix.of(matrix),
            by_work=CsrMatrix.of(sparse.csr_array(matrix.T)),
            centred_ratings=CsrMatrix.of(rated.matrix(rated.ratings - means)),
            mean_rating=float(rated.ratings.mean()) if len(rated) else None,
            scale=rated.scale if len(rated) else None,
            neighbours=settings.neighbours,
        )

    def nearest(self, history: WeightedHistory) -> tuple[Array, Array]:
        """The rows of the nearest other readers, and their cosine similarities."""
        from sklearn.neighbors import NearestNeighbors

        # Anybody who shares no work is at distance 1, so the search can leave them out.
        others = self.by_work.sum_rows(history.works, history.weights).indices
        others = np.sort(others[others != history.row])
        if not len(others):
            return others, np.zeros(0, np.float32)
        known = self.by_work.row_sizes(history.works) > 0
        entries = history.weights[known], history.works[known], [0, known.sum()]
        search = NearestNeighbors(n_neighbors=min(self.neighbours, len(others)), metric="cosine")
        search.fit(self.by_reader.to_scipy()[others])
        query = sparse.csr_array(entries, (1, self.by_reader.width))
        (distances,), (found,) = search.kneighbors(query)
        return others[found[distances < 1]], 1 - distances[distances < 1]

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self._score(history, *self.nearest(history), works)

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        readers, similarities = self.nearest(history)
        works = self.by_reader.sum_rows(readers, similarities).indices
        return allowed.top(works, self._score(history, readers, similarities, works), count)

    def item_fields(self, history: WeightedHistory, works: Array) -> dict[str, Array]:
        if self.scale is None:
            return {}
        return {"predicted_rating": self._predict(history, *self.nearest(history), works)}

    def _score(
        self, history: WeightedHistory, readers: Array, similarities: Array, works: Array
    ) -> Array:
        support = _support(self.by_reader, readers, similarities, works) / (similarities.sum() or 1)
        if self.scale is None:
            return support
        low, high = self.scale
        predicted = self._predict(history, readers, similarities, works)
        # The 0.1 keeps a work with the lowest rating above one that no neighbour has read.
        return support * (predicted - low + 0.1) / (high - low + 0.1)

    def _predict(
        self, history: WeightedHistory, readers: Array, similarities: Array, works: Array
    ) -> Array:
        """The reader's mean rating plus the weighted mean of the neighbours' centred ratings."""
        assert self.scale is not None and self.mean_rating is not None
        ratings = history.ratings[~np.isnan(history.ratings)]
        mean = ratings.mean() if len(ratings) else self.mean_rating
        weighted = self.centred_ratings.sum_rows(readers, similarities).at(works)
        support = _support(self.centred_ratings, readers, similarities, works)
        return np.clip(mean + weighted / np.where(support, support, 1), *self.scale)

    def forget(self, reader_rows: Array) -> Self:
        return replace(
            self,
            by_reader=self.by_reader.without_rows(reader_rows),
            by_work=self.by_work.without_columns(reader_rows),
            centred_ratings=self.centred_ratings.without_rows(reader_rows),
        )


def _support(matrix: CsrMatrix, readers: Array, similarities: Array, works: Array) -> Array:
    """For each work, the summed similarity of those of the readers who have an entry for it."""
    if not len(readers):
        return np.zeros(len(works), np.float32)
    columns = np.concatenate([matrix.row_indices(reader) for reader in readers])
    weights = np.repeat(similarities, matrix.row_sizes(readers))
    return np.bincount(columns, weights, matrix.width)[works].astype(np.float32)
