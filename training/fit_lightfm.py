"""LightFM with WARP loss, reduced to plain vectors."""

import warnings

import numpy as np
from scipy import sparse

from fit_catalogue import Terms, strongest_first, unit_rows
from readings import Readings
from shelfwise.arrays import Array
from shelfwise.recommend.factors import Factors
from shelfwise.recommend.links import highest
from shelfwise.recommend.taste import liking
from shelfwise.settings.recommendations import RecommendationSettings

with warnings.catch_warnings():
    # It warns where it was built without OpenMP; one thread is what makes a fit repeatable.
    warnings.simplefilter("ignore", UserWarning)
    from lightfm import LightFM

_HEAD = 2000
_TAGS_PER_WORK = 4
_WORKS_PER_READER = 300
_AUTHOR_WEIGHT, _TAG_WEIGHT = 0.7, 0.4


def fit_lightfm(
    readings: Readings, terms: Terms, settings: RecommendationSettings
) -> Factors | None:
    options = settings.lightfm
    weights = liking(readings.ratings, readings.scale, settings.dislike_below)
    liked = readings.where(weights > 0)
    own_vector = liked.per_work >= options.min_readers
    if own_vector.sum() < 2:
        own_vector = liked.per_work > 0
    liked = liked.where(own_vector[liked.works])
    # A few vast shelves would take most of the time, and say little about taste.
    chance = np.random.default_rng(0).random(len(liked))
    liked = liked.where(liked.places(chance) < _WORKS_PER_READER)
    readers, works = np.flatnonzero(liked.per_reader), np.flatnonzero(own_vector)
    if len(works) < 2:
        return None
    matrix = liked.matrix(liking(liked.ratings, liked.scale, settings.dislike_below))[readers]
    features = _features(terms, works)
    model = LightFM(
        no_components=options.factors,
        loss="warp",
        learning_rate=options.learning_rate,
        random_state=0,
    )
    interactions = _for_lightfm(matrix[:, works])
    model.fit(
        interactions,
        sample_weight=interactions,
        item_features=_for_lightfm(features[works]).tocsr(),
        epochs=min(options.epochs, -(-options.max_updates // interactions.nnz)),
    )
    vectors = features @ np.column_stack([model.item_embeddings, model.item_biases])
    vectors = vectors.astype(np.float32)
    head = highest(liked.per_work, _HEAD).astype(np.int32)
    return Factors(
        vectors=vectors,
        lengths=np.linalg.norm(vectors[:, :-1], axis=1),
        projection=_projection(matrix, vectors),
        head=head,
        head_vectors=vectors[head],
        readers=readers.astype(np.int32),
        reader_vectors=model.user_embeddings,
    )


def _for_lightfm(matrix: sparse.csr_array) -> sparse.coo_matrix:
    """Built from its entries, so that it gets the 32-bit indices that LightFM insists on."""
    entries = matrix.tocoo()
    return sparse.coo_matrix((entries.data, entries.coords), entries.shape)


def _features(terms: Terms, works: Array) -> sparse.csr_array:
    """All works by their identity, authors and most telling tags, as far as `works` have them."""
    identity = sparse.eye_array(terms.authors.shape[0], dtype=np.float32, format="csr")
    common = terms.tags[:, terms.tags[works].count_nonzero(axis=0) >= len(works) / 200]
    tags = unit_rows(strongest_first(common, _TAGS_PER_WORK))
    blocks = [identity, _AUTHOR_WEIGHT * unit_rows(terms.authors), _TAG_WEIGHT * tags]
    features = sparse.hstack(blocks, format="csr", dtype=np.float32)
    return features[:, features[works].count_nonzero(axis=0) > 0]


def _projection(matrix: sparse.csr_array, vectors: Array) -> Array:
    """From a history's summed vectors to the reader's vector, by ridge regression.

    That vector scores the history's works as near to their weights, and all others to 0, as it can.
    """
    read = vectors[matrix.count_nonzero(axis=0) > 0].astype(np.float64)
    gram = read.T @ read
    gram[np.diag_indices_from(gram)] += 0.5 * gram.trace() / len(gram)
    return np.linalg.inv(gram).astype(np.float32)
