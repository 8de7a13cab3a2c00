"""A two-dimensional map of one kind of tag, on which any set of tags can be placed.

UMAP's own `transform` is slow to load and moves a row with its batch. So the map keeps the tag
sets it was fitted on as landmarks, and places any other set at the weighted mean of the nearest.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from shelfwise.arrays import Array
from shelfwise.books import TAG_KINDS
from shelfwise.sparse import TfIdfVectorizer
from shelfwise.storage import load

TagSets = Sequence[Sequence[str]]

AXES = ("x", "y")
TAG_COLUMNS = tuple(f"{kind}_{axis}" for kind in TAG_KINDS for axis in AXES)
_NEAREST_LANDMARKS = 5
_SIMILARITIES_PER_BLOCK = 4_000_000
_IDENTICAL_COSINE = 1 - 1e-5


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
        vectors = self.tags.vectors(list(map(distinct_tags, tag_sets)))
        tagged = np.flatnonzero(np.diff(vectors.indptr))
        blocks = most_similar(vectors[tagged], self.landmarks, _NEAREST_LANDMARKS)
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


def distinct_tags(tags: Iterable[str]) -> list[str]:
    return sorted({tag.casefold() for tag in tags})


def most_similar(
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
