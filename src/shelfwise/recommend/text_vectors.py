"""One dense vector for each work's subject matter, from its words and its sentence embedding.

The words of tags and descriptions are reduced by latent semantic analysis (LSA): a truncated SVD of
their TF-IDF matrix. It needs no pretrained model.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array
from shelfwise.books.text import words
from shelfwise.features.embeddings import TextEmbeddings
from shelfwise.features.text import MAX_CHARACTERS, work_descriptions
from shelfwise.recommend.items import ItemMetadata
from shelfwise.sparse import unit_rows
from shelfwise.text.vectors import group_means, normalize, shrunk_mean

if TYPE_CHECKING:  # Services import this module, and never load pandas.
    from shelfwise.catalogue.tables import Catalogue

_LSA_DIMENSIONS, _LSA_SAMPLE = 64, 30_000
_LSA_SHARE = 0.65
"""Its share of the cosine of two works. The sentence embedding has the rest."""
_AUTHOR_WEIGHT, _PUBLISHER_WEIGHT = 1.5, 1.0
"""Weights of the mean vectors of the author's and the publisher's works. The work's own has 1."""
_RIDGE_PENALTY = 10.0


@dataclass(frozen=True)
class TextVectors:
    """Centred unit vectors by work row: zeros if a work has none, and no columns if all lack it."""

    lsa: Array
    embeddings: Array
    complete_from: int = 0
    """Every work with at least this many readers has an embedding."""

    @classmethod
    def of(
        cls, catalogue: Catalogue, tags: sparse.csr_array, embeddings: TextEmbeddings | None = None
    ) -> Self:
        """`tags` is the works-by-tags TF-IDF matrix."""
        lsa = _lsa(unit_rows(sparse.hstack([tags, _word_matrix(catalogue)], format="csr")))
        if embeddings is None:
            return cls(lsa, lsa[:, :0])
        return cls(lsa, embeddings.reduced().astype(np.float32), embeddings.complete_from)

    def for_holdout(self, readers: Array) -> Self:
        """With the embeddings of only those works that have enough of the hold-out's `readers`.

        Works are embedded most read first, so having an embedding would reveal held-out events.
        """
        return replace(self, embeddings=self.embeddings * (readers >= self.complete_from)[:, None])

    def combined(self, items: ItemMetadata) -> Array:
        """Both parts side by side, each pooled by author and publisher. Unit rows, or zeros."""
        lsa, embeddings = _pooled(self.lsa, items), _pooled(self.embeddings, items)
        parts = (
            np.sqrt(_LSA_SHARE) * _imputed(lsa, embeddings),
            np.sqrt(1 - _LSA_SHARE) * embeddings,
        )
        return normalize(np.hstack(parts, dtype=np.float32))


def _word_matrix(catalogue: Catalogue) -> sparse.csr_array:
    """TF-IDF of the words of each work's subjects and description."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

    def tokens(text: str) -> list[str]:
        return [word for word in split(text) if word not in ENGLISH_STOP_WORDS]

    split = partial(words, split_unspaced=True)
    columns = zip(catalogue.works.subjects, work_descriptions(catalogue), strict=True)
    texts = [" ".join([*subjects, text[:MAX_CHARACTERS]]) for subjects, text in columns]
    vectorizer = TfidfVectorizer(analyzer=tokens, min_df=2, sublinear_tf=True, dtype=np.float32)
    try:
        return sparse.csr_array(vectorizer.fit_transform(texts))
    except ValueError:  # No two works share a word.
        return sparse.csr_array((len(texts), 0), dtype=np.float32)


def _lsa(matrix: sparse.csr_array) -> Array:
    from sklearn.utils.extmath import randomized_svd

    described = np.flatnonzero(matrix.count_nonzero(axis=1))
    if not len(described):
        return np.zeros((matrix.shape[0], 0), np.float32)
    sample = matrix[np.random.default_rng(0).permutation(described)[:_LSA_SAMPLE]]
    _, _, components = randomized_svd(sample, _LSA_DIMENSIONS, n_iter=4, random_state=0)
    vectors = normalize(matrix @ components.T)
    vectors[described] = normalize(vectors[described] - shrunk_mean(vectors[described]))
    return vectors


def _pooled(vectors: Array, items: ItemMetadata) -> Array:
    """A work with no vector takes its author's. A publisher's alone says too little."""
    pooled = vectors + _AUTHOR_WEIGHT * group_means(vectors, items.author)[items.author]
    publishers = np.where(pooled.any(axis=1), items.publisher, NO_ROW)
    return normalize(pooled + _PUBLISHER_WEIGHT * group_means(vectors, publishers)[publishers])


def _imputed(targets: Array, inputs: Array) -> Array:
    """`targets`, with its rows of zeros predicted from `inputs` by ridge regression."""
    is_known = targets.any(axis=1)
    x = inputs[is_known]
    gram = x.T @ x + _RIDGE_PENALTY * np.eye(x.shape[1], dtype=np.float32)
    predicted = inputs @ np.linalg.solve(gram, x.T @ targets[is_known])
    return np.where(is_known[:, None], targets, predicted)
