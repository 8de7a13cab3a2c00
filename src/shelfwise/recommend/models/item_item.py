"""`item-item`: EASE among the most read works, and nearest neighbours for the long tail.

EASE is from Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019. Here each
author, series, title word and tag is added to its training matrix as one more row.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numba import njit
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, positions_in, top_k
from shelfwise.catalogue.interactions import Interactions
from shelfwise.recommend.base import (
    CandidateSource,
    RankingFeatures,
    Recommender,
    Retrieval,
    score_descriptions,
    score_features,
)
from shelfwise.recommend.data import RowMapping, TrainingData
from shelfwise.recommend.history import LATEST_WEIGHTS, WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.neighbours import co_read_neighbours, nearest_neighbours, remap_neighbours
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.sparse import CsrMatrix, SparseVector

# Cosines are about ten times as large as EASE's weights. Unlike those, they count correlated works
# of a long history again and again, so their share falls with the history's length.
_NEIGHBOURS_SHARE, _LONG_HISTORY = 0.15, 15
_USUAL_HISTORY = 50
"""A reader with this many works has weight 1 in EASE, and one with more has less."""
# Weights of the added rows of EASE's matrix: runs of _WINDOW works in a history, and terms.
_WINDOW, _WINDOW_WEIGHT = 10, 0.6
_TERM_WEIGHTS = {"authors": 3, "series": 3, "titles": 1.5, "tags": 10}
_MAX_ENTRY = 3.5
"""Without a cap, a work's only tag would weigh as much as a hundred readers."""
_GRAM_BLOCK = 1000
_EASE_QUOTA, _NEIGHBOURS_QUOTA, _LATEST_WORKS = 120, 30, 3
_DESCRIPTIONS = {
    **score_descriptions("ease", "EASE's score"),
    "ease_max": "The reader's highest EASE score.",
    **score_descriptions("item_knn", "Summed cosines to the works read", "The highest of those"),
    "item_knn_latest": "`item_knn` for the three works read last.",
    "ease_latest": "EASE's score for the works read last, each weighing 0.85 of the next.",
}


@dataclass(frozen=True)
class ItemItem(Recommender):
    """The head has a fixed size, so memory grows with the catalogue and not with its square."""

    feature_descriptions: ClassVar = _DESCRIPTIONS
    head: Array
    """The most read works, which EASE covers."""
    head_positions: Array
    """For each work, its index in `head`, or NO_ROW."""
    weights: Array
    """EASE's weights, quantised to int8. Shape (len(head), len(head))."""
    scales: Array
    """The quantisation step of each row of `weights`."""
    neighbours: CsrMatrix
    """Works by works: the highest cosines of each work's readers with another's."""
    co_read: CsrMatrix
    """Those of `neighbours` that have enough shared readers to be given as a reason."""

    @classmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self | None:
        settings, interactions = data.settings.item_item, data.interactions
        kept = interactions.where(interactions.per_reader[interactions.readers] > 1)
        if np.count_nonzero(kept.per_work > 1) < 2:
            return None
        head = top_k(kept.per_work, min(settings.head, int(np.count_nonzero(kept.per_work))))
        readers = kept.matrix((kept.per_reader[kept.readers] / _USUAL_HISTORY) ** -0.25)[:, head]
        terms = [weight * getattr(data.terms, n)[head].T for n, weight in _TERM_WEIGHTS.items()]
        windows = [_windows(kept, offset)[:, head] for offset in (0, _WINDOW // 2)]
        rows = sparse.vstack([readers, *windows, *terms], format="csr", dtype=np.float32)
        weights, scales = fit_ease(rows.minimum(_MAX_ENTRY), settings.regularisation)
        positions = positions_in(head, kept.shape[1])
        neighbours = nearest_neighbours(kept, settings.neighbours)
        co_read = co_read_neighbours(neighbours, interactions)
        return cls(head.astype(np.int32), positions, weights, scales, neighbours, co_read)

    def ease_scores(self, history: WeightedHistory) -> Array:
        """Shape (len(head) + 1,). The last element is a 0 that NO_ROW indexes."""
        positions = self.head_positions[history.works]
        rows, weights = positions[positions != NO_ROW], history.weights[positions != NO_ROW]
        return _sum_int8_rows(self.weights, rows, weights * self.scales[rows])

    def neighbour_scores(self, history: WeightedHistory) -> SparseVector:
        return self.neighbours.sum_rows(history.works, history.weights)

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self._blend(history, self.neighbour_scores(history), works)

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        knn = self.neighbour_scores(history)
        tail = knn.indices[self.head_positions[knn.indices] == NO_ROW]
        works = np.concatenate([self.head, tail])
        return allowed.top(works, self._blend(history, knn, works), count)

    def _blend(self, history: WeightedHistory, knn: SparseVector, works: Array) -> Array:
        share = _NEIGHBOURS_SHARE / (1 + (len(history.works) / _LONG_HISTORY) ** 2)
        ease = self.ease_scores(history)[self.head_positions[works]]
        return ease + share * knn.at(works)

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval:
        ease, knn = self.ease_scores(history.unrated), self.neighbour_scores(history.unrated)
        read = self.head_positions[history.works]
        by_ease = CandidateSource.of(self.head, ease, read, _EASE_QUOTA)
        by_neighbours = CandidateSource.of_vector(knn, history, _NEIGHBOURS_QUOTA)

        def features(works: Array) -> RankingFeatures:
            positions = self.head_positions[works]
            scores = np.where(positions == NO_ROW, np.nan, ease[positions])
            latest = history.latest_first[:_LATEST_WORKS]
            knn_latest = self.neighbours.sum_rows(history.works[latest], history.recency[latest])
            rated = self.neighbour_scores(history) if history.has_ratings else knn
            return {
                "ease": scores,
                "ease_relative": scores / by_ease.max_score,
                "ease_max": by_ease.max_score,
                "ease_latest": self._ease_of_latest(history, positions),
                "item_knn_latest": knn_latest.at(works),
                "item_knn_rated": rated.at(works),
                **score_features("item_knn", knn, by_neighbours, works, max_term=True),
            }

        return Retrieval([by_ease, by_neighbours], features)

    def _ease_of_latest(self, history: WeightedHistory, positions: Array) -> Array | float:
        rows = self.head_positions[history.works[history.latest_first[: len(LATEST_WEIGHTS)]]]
        if not (in_head := rows != NO_ROW).any():
            return np.nan
        rows, weights = rows[in_head], LATEST_WEIGHTS[: len(rows)][in_head]
        scores: Array = _sum_int8_rows(self.weights, rows, weights * self.scales[rows])[positions]
        return scores

    def carry_over(self, data: TrainingData, rows: RowMapping, **options: Any) -> Self:
        kept, size = rows.surviving(self.head), len(data.index.works)
        head, weights = rows.works[self.head][kept], self.weights[kept].take(kept, axis=1)
        neighbours = remap_neighbours(self.neighbours, rows.works, size)
        positions, co_read = (
            positions_in(head, size),
            co_read_neighbours(neighbours, data.interactions),
        )
        return type(self)(head, positions, weights, self.scales[kept], neighbours, co_read)

    def forget(self, reader_rows: Array) -> Self:
        return self


def fit_ease(matrix: sparse.csr_array, regularisation: float) -> tuple[Array, Array]:
    """EASE's weights as int8, and each row's scale. One square matrix is in memory at a time."""
    from scipy import linalg

    size, columns = matrix.shape[1], sparse.csr_array(matrix.T)
    gram = np.empty((size, size), np.float32)
    for start in range(0, size, _GRAM_BLOCK):
        block = slice(start, start + _GRAM_BLOCK)
        gram[block] = (columns[block] @ matrix).toarray()
    gram[np.diag_indices(size)] += regularisation
    inverse = linalg.inv(gram.T, overwrite_a=True, check_finite=False, assume_a="pos").T
    inverse /= -inverse.diagonal().copy()
    np.fill_diagonal(inverse, 0)
    scales = np.maximum(np.maximum(inverse.max(axis=1), -inverse.min(axis=1)), 1e-9) / 127
    inverse /= scales[:, None]
    return np.rint(inverse, out=inverse).astype(np.int8, order="C"), scales.astype(np.float32)


def _windows(interactions: Interactions, offset: int) -> sparse.csr_array:
    """A row for each run of consecutive works in a history, as those are the most alike.

    Where there are no times, the source's order is used.
    """
    ranks = interactions.ranks(np.arange(len(interactions)))
    windows = np.cumsum((ranks == 0) | (ranks % _WINDOW == offset)) - 1
    entries = np.full(len(windows), _WINDOW_WEIGHT, np.float32), (windows, interactions.works)
    return sparse.csr_array(entries, (windows[-1] + 1, interactions.shape[1]))


@njit(cache=True)
def _sum_int8_rows(matrix: Array, rows: Array, weights: Array) -> Array:
    sums = np.zeros(matrix.shape[1] + 1, np.float32)
    for at in range(len(rows)):
        row, weight = matrix[rows[at]], weights[at]
        for column in range(len(row)):
            sums[column] += weight * np.float32(row[column])
    return sums
