"""Sparse matrices: products whose cost follows the entries visited, and TF-IDF."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numba import njit
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Lookup, top_k

# An odd multiplier permutes the low bits, so a table as wide as its keys has no collisions.
_HASH_MULTIPLIER = 40503


@dataclass(frozen=True)
class SparseVector:
    """The result of `CsrMatrix.sum_rows`.

    `values`, `max_terms` and `max_rows` have shape (len(indices) + 1,). Their last element is a
    sentinel that NO_ROW indexes.
    """

    indices: Array
    values: Array
    max_terms: Array
    """The largest single term of each sum."""
    max_rows: Array
    """The row that gave that term."""
    table: Array
    """An open-addressing hash table of positions in `indices`."""

    def positions(self, indices: Array) -> Array:
        """The position of each index in this vector, or NO_ROW."""
        return _find(self.table, self.indices, indices.astype(np.int32))

    def at(self, indices: Array) -> Array:
        return self.values[self.positions(indices)]

    def top(self, count: int) -> tuple[Array, Array]:
        """The indices with the highest positive values, and those values."""
        best = top_k(self.values[:-1], count)
        best = best[self.values[best] > 0]
        return self.indices[best], self.values[best]


@dataclass(frozen=True)
class CsrMatrix:
    """A CSR matrix as plain arrays, for numba. A row's entries may be in any order."""

    indptr: Array
    indices: Array
    data: Array
    width: int

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        arrays = matrix.indptr.astype("i8"), matrix.indices.astype("i4"), matrix.data.astype("f4")
        for array in arrays:  # Like memory-mapped arrays, so that numba compiles each kernel once.
            array.flags.writeable = False
        return cls(*arrays, int(matrix.shape[1]))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def row_indices(self, row: int) -> Array:
        return self.indices[self.indptr[row] : self.indptr[row + 1]]

    def row_data(self, row: int) -> Array:
        return self.data[self.indptr[row] : self.indptr[row + 1]]

    def row_sizes(self, rows: Array) -> Array:
        sizes: Array = self.indptr[rows + 1] - self.indptr[rows]
        return sizes

    def to_scipy(self) -> sparse.csr_array:
        return sparse.csr_array((self.data, self.indices, self.indptr), (len(self), self.width))

    def sum_rows(self, rows: Array, weights: Array, limit: int | None = None) -> SparseVector:
        """The product `weights @ matrix[rows]`, on each row's first `limit` entries."""
        matrix = self.indptr, self.indices, self.data, self.width
        rows, weights = rows.astype(np.int32), weights.astype(np.float32)
        return SparseVector(*_sum_rows(*matrix, rows, weights, limit or self.width))

    def dot(self, rows: Array, vector: SparseVector) -> Array:
        """The matrix-vector product `matrix[rows] @ vector`."""
        matrix, rows = (self.indptr, self.indices, self.data), rows.astype(np.int32)
        return _dot_rows(*matrix, rows, vector.table, vector.indices, vector.values)

    def without_rows(self, rows: Array) -> Self:
        return self._zeroed(np.repeat(np.isin(np.arange(len(self)), rows), np.diff(self.indptr)))

    def without_columns(self, columns: Array) -> Self:
        return self._zeroed(np.isin(self.indices, columns))

    def _zeroed(self, entries: Array) -> Self:
        """Shapes are kept, so a service that loads the files while they change reads in bounds."""
        return replace(self, indices=self.indices * ~entries, data=self.data * ~entries)


def incidence(
    lists: Iterable[Iterable[str]], key: Callable[[str], str] = str
) -> tuple[sparse.csr_array, list[str], list[str]]:
    """A lists-by-keys matrix, the distinct keys, and the first spelling of each.

    An entry is 1 for the first item of a list and falls slowly, as sources put the main ones first.
    """
    import pandas as pd

    cells = pd.Series(list(lists), dtype=object)
    entries = cells.explode().dropna()
    spelling, spellings = pd.factorize(entries)
    of_spelling, keys = pd.factorize(pd.Series([key(text) for text in spellings], dtype=object))
    rows, columns = entries.index.to_numpy(np.int64), of_spelling[spelling]
    weights = 1 / np.sqrt(1 + (np.arange(len(rows)) - rows.searchsorted(rows)) / 4, dtype="f4")
    once = np.unique(rows * len(keys) + columns, return_index=True)[1]
    matrix = sparse.csr_array((weights[once], (rows[once], columns[once])), (len(cells), len(keys)))
    return matrix, list(keys), list(spellings[np.unique(of_spelling, return_index=True)[1]])


def inverse_document_frequency(counts: Array, documents: int, *, smooth: bool) -> Array:
    """From the documents that have each term. `smooth` is scikit-learn's, which is at least 1."""
    if smooth:
        return np.asarray(1 + np.log((1 + documents) / (1 + counts)))
    return np.asarray(np.log((1 + documents) / np.maximum(counts, 1)))


@dataclass(frozen=True)
class TfIdfVectorizer:
    """A fitted vocabulary that turns sets of distinct tags or words into TF-IDF vectors."""

    terms: Lookup
    idf: Array

    @classmethod
    def fit(cls, sets: Sequence[Sequence[str]]) -> Self:
        """A term that only one set has is dropped, as it adds to no similarity between sets."""
        frequencies = Counter(term for terms in sets for term in terms)
        shared = sorted(term for term, count in frequencies.items() if count > 1)
        counts = np.array([frequencies[term] for term in shared])
        return cls(Lookup.of(shared), inverse_document_frequency(counts, len(sets), smooth=True))

    def vectors(self, sets: Sequence[Sequence[str]]) -> sparse.csr_array:
        """A row for each set. Unknown terms are ignored."""
        columns = self.terms.rows([term for terms in sets for term in terms])
        rows = np.repeat(np.arange(len(sets), dtype=np.int32), [len(terms) for terms in sets])
        rows, columns = rows[columns != NO_ROW], columns[columns != NO_ROW]
        lengths = np.sqrt(np.bincount(rows, self.idf[columns] ** 2, len(sets)))
        values = (self.idf[columns] / lengths[rows]).astype(np.float32)
        return sparse.csr_array((values, (rows, columns)), (len(sets), len(self.idf)))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return sparse.csr_array(matrix * (1 / np.maximum(lengths, 1e-9))[:, None], dtype=np.float32)


def largest_first(matrix: sparse.csr_array, limit: int | None = None) -> sparse.csr_array:
    """Each row's entries in descending order, and no more than `limit` of them."""
    sizes = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    order = np.lexsort((-matrix.data, rows))
    if limit is not None:
        order = order[np.arange(len(rows)) - matrix.indptr[rows] < limit]
        sizes = sizes.clip(0, limit)
    starts = np.concatenate([[0], sizes.cumsum()])
    return sparse.csr_array((matrix.data[order], matrix.indices[order], starts), matrix.shape)


@njit(inline="always")
def _slot(table: Array, keys: Array, key: int) -> int:
    mask = len(table) - 1
    slot = key * _HASH_MULTIPLIER & mask
    while table[slot] != NO_ROW and keys[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@njit(cache=True)
def _sum_rows(
    indptr: Array,
    indices: Array,
    data: Array,
    width: int,
    rows: Array,
    weights: Array,
    limit: int,
) -> tuple[Array, Array, Array, Array, Array]:
    entries = 0
    for row in rows:
        entries += min(indptr[row + 1] - indptr[row], limit)
    size = 2
    while size <= min(2 * entries, width):
        size *= 2
    table = np.full(size, NO_ROW, np.int32)
    capacity = min(entries, width) + 1
    keys, max_rows = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    sums, max_terms = np.empty(capacity, np.float32), np.empty(capacity, np.float32)
    used = 0
    for at in range(len(rows)):
        row = rows[at]
        for entry in range(indptr[row], min(indptr[row + 1], indptr[row] + limit)):
            term = weights[at] * data[entry]
            slot = _slot(table, keys, indices[entry])
            position = table[slot]
            if position == NO_ROW:
                table[slot] = used
                keys[used], sums[used] = indices[entry], term
                max_terms[used], max_rows[used] = term, row
                used += 1
            else:
                sums[position] += term
                if term > max_terms[position]:
                    max_terms[position], max_rows[position] = term, row
    sums[used], max_terms[used], max_rows[used] = 0, 0, NO_ROW
    return keys[:used], sums[: used + 1], max_terms[: used + 1], max_rows[: used + 1], table


@njit(cache=True)
def _find(table: Array, keys: Array, wanted: Array) -> Array:
    positions = np.empty(len(wanted), np.int32)
    for at in range(len(wanted)):
        positions[at] = table[_slot(table, keys, wanted[at])]
    return positions


@njit(cache=True)
def _dot_rows(
    indptr: Array,
    indices: Array,
    data: Array,
    rows: Array,
    table: Array,
    keys: Array,
    sums: Array,
) -> Array:
    products = np.empty(len(rows), np.float32)
    for at in range(len(rows)):
        product = 0.0
        for entry in range(indptr[rows[at]], indptr[rows[at] + 1]):
            product += data[entry] * sums[table[_slot(table, keys, indices[entry])]]
        products[at] = product
    return products
