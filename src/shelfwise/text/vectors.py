"""Unit vectors by row, quantized to 8 bits, with an inverted-file (IVF) nearest-neighbour index."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, positions_in, top_k

_LIST_SIZE = 200
"""The mean number of vectors in one inverted list."""
_VISITS = 12_000
_SAMPLES_PER_LIST, _K_MEANS_ITERATIONS = 30, 8
_BLOCK_ROWS, _PCA_SAMPLE = 10_000, 20_000
_PRIOR_ROWS = 10


def quantize(vectors: Array) -> Array:
    """Int8 rows with the same directions. For 384 dimensions, cosines change by about 0.001."""
    largest = np.abs(vectors).max(axis=1, keepdims=True, initial=0)
    return np.asarray(np.rint(127 * vectors / np.maximum(largest, 1e-12)), np.int8)


def normalize(vectors: Array) -> Array:
    """Rows of unit length, as floats. A row of zeros stays so."""
    vectors = vectors.astype(np.result_type(vectors, np.float32), copy=False)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6))


def shrunk_mean(vectors: Array) -> Array:
    """The mean row, shrunk towards 0 so that subtracting it from a few rows leaves them alike."""
    return np.asarray(vectors.sum(axis=0) / (len(vectors) + _PRIOR_ROWS))


def group_means(vectors: Array, groups: Array) -> Array:
    """The mean of each group's non-zero rows. A last row of zeros is there for NO_ROW to index."""
    members = np.flatnonzero(vectors.any(axis=1) & (groups != NO_ROW))
    shape = groups.max(initial=NO_ROW) + 2, len(vectors)
    weights = (1 / np.bincount(groups[members])[groups[members]]).astype(vectors.dtype)
    return np.asarray(sparse.csr_array((weights, (groups[members], members)), shape) @ vectors)


@dataclass(frozen=True)
class Projection:
    """Principal component analysis (PCA) of unit vectors."""

    mean: Array
    components: Array
    """Shape (dimensions, reduced dimensions)."""
    fitted_rows: int

    @classmethod
    def fit(cls, codes: Array, dimensions: int) -> Self:
        vectors = normalize(_sample(codes, _PCA_SAMPLE)).astype(np.float64)
        centred = vectors - (mean := shrunk_mean(vectors))
        components = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
        return cls(mean, components[:, :dimensions], len(vectors))

    def apply(self, codes: Array) -> Array:
        """Unit rows in float64, so that rounding error does not vary with a row's position."""
        blocks = np.array_split(codes, len(codes) // _BLOCK_ROWS + 1)
        reduced = [(normalize(b.astype(np.float64)) - self.mean) @ self.components for b in blocks]
        return normalize(np.vstack(reduced))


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

    @classmethod
    def of_rows(cls, vectors: Array) -> Self:
        """From a vector for each row of the table, in which zeros stand for none."""
        rows = np.flatnonzero(vectors.any(axis=1))
        return cls.of(quantize(vectors[rows]), rows, len(vectors))

    @property
    def has_vector(self) -> Array:
        return np.asarray(self.positions != NO_ROW)

    def take(self, rows: Array) -> Array:
        """Float32 of shape (len(rows), dimensions), with zeros for a row that has no vector."""
        return _take(self.codes, self.scales, self.positions[rows])

    def cosines(self, query: Array, rows: Array) -> Array:
        """Each row's product with `query`: the cosine for a unit query, and 0 with no vector."""
        return _products(self.codes, self.scales, self.positions[rows], query.astype(np.float32))

    def pairwise(self, rows: Array, others: Array) -> Array:
        """Cosines of shape (len(rows), len(others)), and 0 where either has no vector."""
        return _pairwise(self.take(rows), self.take(others))

    def search(self, query: Array, visits: int = _VISITS) -> tuple[Array, Array]:
        """Up to `visits` rows from the lists that are nearest to `query`, and their `cosines`.

        With no more vectors than `visits`, that is all of them.
        """
        query = query.astype(np.float32)
        positions = _probe(self.starts, np.argsort(-(self.centroids @ query)), visits)
        return self.rows[positions], _products(self.codes, self.scales, positions, query)

    def nearest(self, query: Array, count: int, visits: int = _VISITS) -> tuple[Array, Array]:
        """The `count` best results of `search`, best first."""
        rows, cosines = self.search(query, visits)
        best = top_k(cosines, count)
        return rows[best], cosines[best]


def _sample(rows: Array, count: int) -> Array:
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]


def _spherical_k_means(codes: Array, count: int) -> Array:
    """Unit centroids of shape (count, dimensions), fitted on a seeded sample."""
    vectors = normalize(_sample(codes, count * _SAMPLES_PER_LIST))
    centroids = vectors[:count].copy()
    for _ in range(_K_MEANS_ITERATIONS):
        means = group_means(vectors, _nearest_centroids(vectors, centroids))[:-1]
        occupied = np.flatnonzero(means.any(axis=1))  # An empty cluster keeps its centroid.
        centroids[occupied] = normalize(means[occupied])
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


@njit(cache=True, fastmath=True)
def _pairwise(vectors: Array, others: Array) -> Array:
    """`vectors @ others.T` on the calling thread. BLAS would start threads for each request."""
    products = np.empty((len(vectors), len(others)), np.float32)
    for i in range(len(vectors)):
        for j in range(len(others)):
            product = np.float32(0)
            for axis in range(vectors.shape[1]):
                product += vectors[i, axis] * others[j, axis]
            products[i, j] = product
    return products
