"""A two-dimensional map of one kind of tag, on which any set of tags can be placed.

UMAP's own `transform` is slow to load and moves a row with its batch. So the map keeps the tag
sets it was fitted on as landmarks, and places any other set at the weighted mean of the nearest.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from shelfwise.arrays import Array, text_hashes
from shelfwise.books import TAG_KINDS
from shelfwise.settings.models import FeatureSettings
from shelfwise.sparse import TfIdfVectorizer
from shelfwise.storage import load

TagSets = Sequence[Sequence[str]]

AXES = ("x", "y")
TAG_COLUMNS = tuple(f"{kind}_{axis}" for kind in TAG_KINDS for axis in AXES)
_NEAREST_LANDMARKS = 5
_SIMILARITIES_PER_BLOCK = 4_000_000
_IDENTICAL_COSINE = 1 - 1e-5
# UMAP's curve 1 / (1 + a d^2b) at its default min_dist of 0.1, and its other defaults.
_A, _B = 1.577, 0.895
_NEGATIVE_SAMPLES = 5
_EPOCHS = 200


@dataclass(frozen=True)
class TagMap:
    tags: TfIdfVectorizer
    landmarks: sparse.csr_array
    """Tags by landmarks: each column is a unit TF-IDF vector."""
    coordinates: Array
    """Shape (landmarks, 2)."""

    def place(self, tag_sets: TagSets) -> Array:
        """Each set's (x, y), whatever else is in the batch; NaN if it has no tag on the map."""
        points = np.full((len(tag_sets), len(AXES)), np.nan, np.float32)
        vectors = self.tags.vectors(list(map(_distinct_tags, tag_sets)))
        tagged = np.flatnonzero(np.diff(vectors.indptr))
        blocks = _most_similar(vectors[tagged], self.landmarks, _NEAREST_LANDMARKS)
        for rows, nearest, similarity in blocks:
            # A landmark stays exactly where it was fitted.
            identical = similarity > _IDENTICAL_COSINE
            weights = np.where(identical[:, :1], identical, similarity**2)
            total = weights.sum(axis=1, keepdims=True)
            shares = weights / np.where(total > 0, total, np.nan)
            points[tagged[rows]] = (shares[..., None] * self.coordinates[nearest]).sum(axis=1)
        return points


def load_tag_maps(artifacts: Path) -> dict[str, TagMap]:
    """The maps that a release has, by kind of tag."""
    folders = {kind: tag_map_folder(artifacts, kind) for kind in TAG_KINDS}
    return {kind: load(TagMap, folder) for kind, folder in folders.items() if folder.exists()}


def tag_map_folder(artifacts: Path, kind: str) -> Path:
    return artifacts / "kept" / "tag_maps" / kind


def tag_columns(maps: Mapping[str, TagMap], tags: Mapping[str, TagSets]) -> dict[str, Array]:
    """TAG_COLUMNS, from each kind's column of tag sets."""
    columns: dict[str, Array] = {}
    for kind in TAG_KINDS:
        missing = np.full((len(tags[kind]), len(AXES)), np.nan, np.float32)
        has_tags = kind in maps and any(map(len, tags[kind]))
        points = maps[kind].place(tags[kind]) if has_tags else missing
        columns |= {f"{kind}_{axis}": points[:, n] for n, axis in enumerate(AXES)}
    return columns


def _distinct_tags(tags: Iterable[str]) -> list[str]:
    return sorted({tag.casefold() for tag in tags})


def _most_similar(
    vectors: sparse.csr_array, landmarks: sparse.csr_array, count: int
) -> Iterator[tuple[slice, Array, Array]]:
    """Slices of `vectors`, each row's nearest landmarks, and their cosines, highest first."""
    count = min(count, landmarks.shape[1])
    step = max(1, _SIMILARITIES_PER_BLOCK // landmarks.shape[1])
    for start in range(0, vectors.shape[0], step):
        rows = slice(start, start + step)
        cosines = (vectors[rows] @ landmarks).toarray()
        nearest = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
        similarity = np.take_along_axis(cosines, nearest, axis=1)
        order = np.argsort(-similarity, axis=1, kind="stable")
        yield rows, np.take_along_axis(nearest, order, 1), np.take_along_axis(similarity, order, 1)


def fit_tag_map(tag_sets: TagSets, settings: FeatureSettings) -> TagMap | None:
    """TF-IDF of the shared tags, then UMAP to two dimensions. None if no two works share a tag."""
    sets = [_distinct_tags(tags) for tags in tag_sets if len(tags)]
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
    blocks = _most_similar(vectors, landmarks, settings.tag_neighbours)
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
