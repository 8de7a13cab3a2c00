"""`author-knn`: an author's similarity to those of a history, as input to the ranker."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, unique_rows
from shelfwise.catalogue.interactions import Interactions
from shelfwise.recommend.base import RankingFeatures, Recommender, Retrieval
from shelfwise.recommend.data import RowMapping, TrainingData
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.neighbours import nearest_neighbours, remap_neighbours
from shelfwise.sparse import CsrMatrix, SparseVector

_NEIGHBOURS = 50
_DESCRIPTIONS = {
    "author_knn": "Summed cosines of its author to those read, over the root of `history_length`.",
    "author_knn_max_term": "The highest of those cosines.",
    "author_knn_times_share": "`author_knn` times `author_reader_share`.",
}


@dataclass(frozen=True)
class AuthorKnn(Recommender):
    feature_descriptions: ClassVar = _DESCRIPTIONS
    neighbours: CsrMatrix
    """Authors by authors: cosines of their readers. An empty last row is what NO_ROW indexes."""
    authors: Array
    """For each work, the row of its first author."""

    @classmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self:
        import pandas as pd

        interactions, authors = data.interactions, data.items.author
        read = pd.DataFrame({"reader": interactions.readers, "author": authors[interactions.works]})
        readers, read_authors = read[read.author != NO_ROW].drop_duplicates().to_numpy().T
        missing, shape = np.full(len(readers), np.nan), (interactions.shape[0], authors.max() + 2)
        by_author = Interactions(readers, read_authors, missing, missing, shape, None)
        return cls(nearest_neighbours(by_author, _NEIGHBOURS), authors)

    def _similarities(self, history: WeightedHistory) -> SparseVector:
        authors = unique_rows(self.authors[history.works])
        return self.neighbours.sum_rows(authors, np.ones(len(authors)))

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self._similarities(history).at(self.authors[works])

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval:
        def features(works: Array) -> RankingFeatures:
            similarities, length = self._similarities(history), np.sqrt(max(len(history.works), 1))
            positions = similarities.positions(self.authors[works])
            scores = similarities.values[positions]
            return {
                "author_knn": scores / length,
                "author_knn_max_term": similarities.max_terms[positions],
                "author_knn_times_share": scores * items.author_share[works] / length,
            }

        return Retrieval([], features)

    def carry_over(self, data: TrainingData, rows: RowMapping, **options: Any) -> Self:
        size = len(data.index.ids["author_id"]) + 1
        return type(self)(remap_neighbours(self.neighbours, rows.authors, size), data.items.author)

    def forget(self, reader_rows: Array) -> Self:
        return self
