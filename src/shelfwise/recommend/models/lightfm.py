"""`lightfm`: LightFM with WARP loss, reduced to its vectors so that serving does not import it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, norm, positions_in, top_k
from shelfwise.recommend.base import (
    CandidateSource,
    RankingFeatures,
    Recommender,
    Retrieval,
    Scorer,
)
from shelfwise.recommend.data import RowMapping, TrainingData
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.recommend.terms import TermMatrices
from shelfwise.sparse import largest_first, unit_rows

_HEAD, _QUOTA = 2000, 15
_TAGS_PER_WORK = 4
_WORKS_PER_READER = 300
"""Longer histories are sampled. They would take most of the time, and add little accuracy."""
_AUTHOR_WEIGHT, _TAG_WEIGHT = 0.7, 0.4
_DESCRIPTIONS = {
    "lightfm_relative": "LightFM's score, over the reader's highest.",
    "lightfm_cosine": "Cosine of the reader's and the work's LightFM vectors.",
}


@dataclass(frozen=True)
class LightFmFactors(Recommender):
    feature_descriptions: ClassVar = _DESCRIPTIONS
    vectors: Array
    """Shape (works, factors + 1): a work's own, author and tag embeddings summed, then its bias."""
    lengths: Array
    """The norm of each work's vector without the bias."""
    projection: Array
    """Folds a history in: it maps the weighted sum of its works' vectors to a reader's vector."""
    head: Array
    """The most read works, among which the ranker looks for candidates."""
    head_vectors: Array
    readers: Array
    """The rows of the readers that it was fitted on."""
    reader_vectors: Array
    """Shape (len(readers), factors), as LightFM learned them. Only `audience` uses them."""

    @classmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self | None:
        # LightFM warns if it was built without OpenMP. One thread is what makes a fit repeatable.
        warnings.filterwarnings("ignore", category=UserWarning, module="lightfm")
        from lightfm import LightFM

        settings = data.settings.lightfm
        liked = data.interactions.where(data.rating_weights(data.interactions) > 0)
        has_own_vector = liked.per_work >= settings.min_readers
        if has_own_vector.sum() < 2:
            has_own_vector = liked.per_work > 0
        liked = liked.where(has_own_vector[liked.works])
        shuffled = np.random.default_rng(0).random(len(liked))
        liked = liked.where(liked.ranks(shuffled) < _WORKS_PER_READER)
        readers, works = np.flatnonzero(liked.per_reader), np.flatnonzero(has_own_vector)
        if len(works) < 2:
            return None
        matrix = liked.matrix(data.rating_weights(liked))[readers]
        features, weights = _item_features(data.terms, works), _as_coo(matrix[:, works])
        model = LightFM(
            settings.factors, loss="warp", learning_rate=settings.learning_rate, random_state=0
        )
        model.fit(
            weights,
            sample_weight=weights,
            item_features=_as_coo(features[works]).tocsr(),
            epochs=min(settings.epochs, -(-settings.max_updates // weights.nnz)),
        )
        embeddings = np.column_stack([model.item_embeddings, model.item_biases])
        vectors = (features @ embeddings).astype(np.float32)
        head = top_k(liked.per_work, _HEAD).astype(np.int32)
        lengths, projection = np.linalg.norm(vectors[:, :-1], axis=1), _projection(matrix, vectors)
        rows, reader_vectors = readers.astype(np.int32), model.user_embeddings
        return cls(vectors, lengths, projection, head, vectors[head], rows, reader_vectors)

    @cached_property
    def _head_positions(self) -> Array:
        return positions_in(self.head, len(self.vectors))

    def _reader_vector(self, history: WeightedHistory) -> Array:
        vector: Array = history.weights @ self.vectors[history.works] @ self.projection
        return vector

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self.vectors[works] @ self._reader_vector(history)

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        scores = self.vectors @ self._reader_vector(history)
        return allowed.top(np.arange(len(scores), dtype=np.int32), scores, count)

    def for_similar_works(self) -> Scorer:
        return _CosineSimilarity(self)

    def audience(self, work: int) -> tuple[Array, Array]:
        """All readers, by the product of their vector with the work's, and those products."""
        if not self.lengths[work]:
            return self.readers[:0], self.lengths[:0]
        scores = self.reader_vectors @ self.vectors[work, :-1]
        order = np.argsort(-scores, kind="stable")
        return self.readers[order], scores[order]

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval:
        vector = self._reader_vector(history.unrated)
        head_scores = np.append(self.head_vectors @ vector, np.float32(0))
        read = self._head_positions[history.works]
        source = CandidateSource.of(self.head, head_scores, read, _QUOTA)

        def features(works: Array) -> RankingFeatures:
            scores = self.vectors.take(works, axis=0) @ vector
            cosines = scores / np.maximum(self.lengths[works] * norm(vector), 1e-9)
            return {"lightfm_relative": scores / source.max_score, "lightfm_cosine": cosines}

        return Retrieval([source], features)

    def carry_over(self, data: TrainingData, rows: RowMapping, **options: Any) -> Self:
        """A new work gets the mean vector of its authors' works and of those with its tags."""
        longest_first = np.argsort(-self.lengths, kind="stable")
        kept = longest_first[rows.surviving(longest_first)]
        vectors = np.zeros((len(data.index.works), self.vectors.shape[1]), np.float32)
        vectors[rows.works[kept]] = self.vectors[kept]
        known, new = vectors.any(axis=1), np.setdiff1d(np.arange(len(vectors)), rows.works)
        for terms in (data.terms.authors, data.terms.tags):
            term_means = _l1_normalised(sparse.csr_array(terms.T * known)) @ vectors
            vectors[new] += _l1_normalised(terms[new]) @ term_means / 2
        head, readers = rows.works[self.head][rows.surviving(self.head)], rows.readers[self.readers]
        return replace(
            self,
            vectors=vectors,
            lengths=np.linalg.norm(vectors[:, :-1], axis=1),
            head=head,
            head_vectors=vectors[head],
            readers=readers[readers != NO_ROW],
            reader_vectors=self.reader_vectors[readers != NO_ROW],
        )

    def forget(self, reader_rows: Array) -> Self:
        erased = np.isin(self.readers, reader_rows)[:, None]
        return replace(self, reader_vectors=np.where(erased, np.float32(0), self.reader_vectors))


@dataclass(frozen=True)
class _CosineSimilarity(Scorer):
    """The cosine to the vector of the history's one work; 0 where either has no vector."""

    model: LightFmFactors

    def score(self, history: WeightedHistory, works: Array | slice) -> Array:
        vectors, lengths, work = self.model.vectors, self.model.lengths, history.works[0]
        products = vectors[works, :-1] @ vectors[work, :-1]
        cosines: Array = products / np.maximum(lengths[works] * lengths[work], 1e-9)
        return cosines

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        cosines = self.score(history, slice(None))
        return allowed.top(np.arange(len(cosines), dtype=np.int32), cosines, count)


def _as_coo(matrix: sparse.csr_array) -> sparse.coo_matrix:
    """Built from its entries, so that it gets the 32-bit indices that LightFM requires."""
    entries = matrix.tocoo()
    return sparse.coo_matrix((entries.data, entries.coords), entries.shape)


def _item_features(terms: TermMatrices, works: Array) -> sparse.csr_array:
    """All works by their identity, authors and top tags, in the columns that `works` use."""
    identity = sparse.eye_array(terms.authors.shape[0], dtype=np.float32, format="csr")
    common = terms.tags[:, terms.tags[works].count_nonzero(axis=0) >= len(works) / 200]
    tags = unit_rows(largest_first(common, _TAGS_PER_WORK))
    blocks = [identity, _AUTHOR_WEIGHT * unit_rows(terms.authors), _TAG_WEIGHT * tags]
    features = sparse.hstack(blocks, format="csr", dtype=np.float32)
    return features[:, features[works].count_nonzero(axis=0) > 0]


def _projection(matrix: sparse.csr_array, vectors: Array) -> Array:
    """The inverse Gram matrix of the ridge regression of a history's weights on work vectors."""
    read = vectors[matrix.count_nonzero(axis=0) > 0].astype(np.float64)
    gram = read.T @ read
    gram[np.diag_indices_from(gram)] += 0.5 * gram.trace() / len(gram)
    return np.linalg.inv(gram).astype(np.float32)


def _l1_normalised(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(matrix / np.maximum(matrix.sum(axis=1), 1e-9)[:, None])
