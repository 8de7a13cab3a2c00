"""Unit vectors by row, quantized to 8 bits, with an inverted-file (IVF) nearest-neighbour index."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from shelfwise.arrays import NO_ROW, Array, positions_in, top_k

_LIST_SIZE = 200
"""The mean number of vectors in one inverted list."""
_SAMPLES_PER_LIST, _K_MEANS_ITERATIONS = 30, 8
_BLOCK_ROWS = 10_000


def quantize(vectors: Array) -> Array:
    """Int8 rows with the same directions. For 384 dimensions, cosines change by about 0.001."""
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    return np.asarray(np.rint(127 * vectors / np.maximum(largest, 1e-12)), np.int8)


def normalize(vectors: Array) -> Array:
    """Float32 rows of unit length. A row of zeros stays so."""
    vectors = vectors.astype(np.float32)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


@dataclass(frozen=True)
class VectorIndex:
    """Vectors for some of a table's rows, stored list by list. Each list is a k-means cluster."""

    codes: Array
    """Int8, of shape (vectors, dimensions)."""
    scales: Array
    """For each code, the inverse of its length."""
    rows: Array
    """For each code, its row."""
    positions: Array
    """For each row of the table, the position of its code, or NO_ROW."""
    centroids: Array
    starts: Array
    """List i is `codes[starts[i] : starts[i + 1]]`."""

    @classmethod
    def of(cls, codes: Array, rows: Array, size: int) -> Self:
        """`codes[i]` is the quantized vector of `rows[i]`, in a table of `size` rows."""
        centroids = _spherical_k_means(codes, len(codes) // _LIST_SIZE + 1)
        lists = _nearest_centroids(codes, centroids)
        order = np.argsort(lists, kind="stable")
        codes, rows = codes[order], rows[order].astype(np.int32)
        lengths = np.sqrt(np.einsum("ij,ij->i", codes, codes, dtype=np.float32))
        starts = lists[order].searchsorted(np.arange(len(centroids) + 1))
        arrays = codes, 1 / lengths.clip(1), rows, positions_in(rows, size), centroids, starts
        for array in arrays:  # Like memory-mapped arrays, so that numba compiles each kernel once.
            array.flags.writeable = False
        return cls(*arrays)

    @property
    def has_vector(self) -> Array:
        return np.asarray(self.positions != NO_ROW)

    def take(self, rows: Array) -> Array:
        """Float32 of shape (len(rows), dimensions), with zeros for a row that has no vector."""
        return _take(self.codes, self.scales, self.positions[rows])

    def cosines(self, query: Array, rows: Array) -> Array:
        """Each row's product with `query`: the cosine for a unit query, and 0 with no vector."""
        return _products(self.codes, self.scales, self.positions[rows], query.astype(np.float32))

    def nearest(self, query: Array, count: int, visits: int = 12_000) -> tuple[Array, Array]:
        """The rows with the highest `cosines`, best first, and those values.

        The nearest lists are searched until `visits` vectors have been compared, so the result is
        exact if there are no more than that.
        """
        query = query.astype(np.float32)
        positions = _probe(self.starts, np.argsort(-(self.centroids @ query)), visits)
        cosines = _products(self.codes, self.scales, positions, query)
        best = top_k(cosines, count)
        return self.rows[positions[best]], cosines[best]


def _spherical_k_means(codes: Array, count: int) -> Array:
    """Unit centroids of shape (count, dimensions), fitted on a seeded sample."""
    sample = np.random.default_rng(0).permutation(len(codes))[: count * _SAMPLES_PER_LIST]
    vectors = normalize(codes[sample])
    centroids = vectors[:count]
    for _ in range(_K_MEANS_ITERATIONS):
        sums = centroids.copy()  # An empty cluster keeps its centroid.
        np.add.at(sums, _nearest_centroids(vectors, centroids), vectors)
        centroids = normalize(sums)
    return centroids


def _nearest_centroids(vectors: Array, centroids: Array) -> Array:
    nearest = np.empty(len(vectors), np.int64)
    for start in range(0, len(vectors), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        nearest[block] = (vectors[block] @ centroids.T).argmax(axis=1)
    return nearest


@njit(cache=True)
def _probe(starts: Array, lists: Array, visits: int) -> Array:
    """The first `visits` positions of these lists."""
    positions, used = np.empty(min(visits, starts[-1]), np.int32), 0
    for i in lists:
        for position in range(starts[i], min(starts[i + 1], starts[i] + len(positions) - used)):
            positions[used] = position
            used += 1
    return positions


@njit(cache=True, fastmath=True)
def _products(codes: Array, scales: Array, positions: Array, query: Array) -> Array:
    products = np.zeros(len(positions), np.float32)
    for at, position in enumerate(positions):
        if position != NO_ROW:
            code, product = codes[position], np.float32(0)
            for axis in range(len(query)):
                product += np.float32(code[axis]) * query[axis]
            products[at] = product * scales[position]
    return products


@njit(cache=True)
def _take(codes: Array, scales: Array, positions: Array) -> Array:
    vectors = np.zeros((len(positions), codes.shape[1]), np.float32)
    for at, position in enumerate(positions):
        if position != NO_ROW:
            code, scale = codes[position], scales[position]
            for axis in range(len(code)):
                vectors[at, axis] = np.float32(code[axis]) * scale
    return vectors
