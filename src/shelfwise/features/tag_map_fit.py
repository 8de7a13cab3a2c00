"""Fitting a tag map: shared tags, one-hot, TF-IDF, then UMAP to two dimensions."""

import warnings

import numpy as np
from scipy import sparse

from shelfwise.arrays import Array, text_hashes
from shelfwise.features.tag_map import AXES, TagMap, TagSets, distinct_tags, most_similar
from shelfwise.settings.models import FeatureSettings
from shelfwise.sparse import TfIdfVectorizer

# UMAP's curve 1 / (1 + a d^2b) at its default min_dist of 0.1, and its other defaults.
_A, _B = 1.577, 0.895
_NEGATIVE_SAMPLES = 5
_EPOCHS = 200


def fit_tag_map(tag_sets: TagSets, settings: FeatureSettings) -> TagMap | None:
    """None if no two works share a tag."""
    sets = [distinct_tags(tags) for tags in tag_sets if len(tags)]
    vectorizer = TfIdfVectorizer.fit(sets)
    vectors = vectorizer.vectors(sets)
    if not vectors.nnz:
        return None

    # UMAP scatters duplicates, so each set is laid out once. Hash order makes the sample random.
    shared = np.split(vectors.indices, vectors.indptr[1:-1])
    _, distinct = np.unique(text_hashes(str(tags.tolist()) for tags in shared), return_index=True)
    sample = distinct[np.diff(vectors.indptr)[distinct] > 0][: settings.tag_landmarks]
    vectors = vectors[sample]
    landmarks = vectors.T.tocsr()
    blocks = most_similar(vectors, landmarks, settings.tag_neighbours)
    _, nearest, cosines = zip(*blocks, strict=True)
    graph = np.vstack(nearest), np.maximum(1 - np.vstack(cosines), 0)
    small = len(sample) <= max(settings.small_tag_map, settings.tag_neighbours)
    coordinates = _small_layout(*graph) if small else _umap_layout(vectors, *graph)
    return TagMap(vectorizer, landmarks, coordinates.astype(np.float32))


def _umap_layout(vectors: sparse.csr_array, nearest: Array, distances: Array) -> Array:
    from umap.umap_ import UMAP  # A minute with a cold numba cache.

    layout = UMAP(
        n_neighbors=nearest.shape[1],
        metric="cosine",
        n_epochs=_EPOCHS,
        precomputed_knn=(nearest, distances),
        random_state=0,
        compatibility_layout=False,
    )
    # UMAP makes its input dense where the graph falls apart, so unused tags must not be in it.
    vectors = vectors[:, np.unique(vectors.indices)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*knn_search_index.*")  # for `transform` only
        return np.asarray(layout.fit_transform(sparse.csr_matrix(vectors)))


def _small_layout(nearest: Array, distances: Array) -> Array:
    """Minimise UMAP's loss over all pairs, which for a small map is quicker than importing UMAP."""
    size = len(nearest)
    attraction = _memberships(nearest, distances)
    degrees = attraction.sum(axis=1)
    # The expected repulsion of UMAP's negative sampling.
    repulsion = _NEGATIVE_SAMPLES * (degrees[:, None] + degrees) / (2 * size)
    points = np.random.default_rng(0).normal(0, 0.1, (size, len(AXES))).astype(np.float32)
    for epoch in range(_EPOCHS):
        squared_distances = sum((axis[:, None] - axis) ** 2 for axis in points.T) + np.float32(1e-3)
        curve = _A * squared_distances**_B
        # Repulsion is phased in, in place of UMAP's spectral initialisation.
        push = repulsion * min(1, 4 * epoch / _EPOCHS)
        force = 2 * _B * (push - attraction * curve) / (squared_distances * (1 + curve))
        np.fill_diagonal(force, 0)
        steps = force.sum(axis=1, keepdims=True) * points - force @ points
        points += 0.3 * (1 - epoch / _EPOCHS) * np.clip(steps, -4, 4)
    return points


def _memberships(nearest: Array, distances: Array) -> Array:
    """UMAP's fuzzy graph: each row's weights fall off from its nearest and sum to log2(k)."""
    size, count = nearest.shape
    graph = np.zeros((size, size), np.float32)
    if size == 1:
        return graph
    excess = distances[:, 1:] - distances[:, 1:2]
    widths = np.geomspace(1e-3, 1, 64)
    totals = np.exp(-excess[..., None] / widths).sum(axis=1)
    width = widths[np.abs(totals - np.log2(count)).argmin(axis=1)]
    weights = np.exp(-excess / width[:, None]) * (distances[:, 1:] < 1)
    np.put_along_axis(graph, nearest[:, 1:], weights, axis=1)
    return graph + graph.T - graph * graph.T
