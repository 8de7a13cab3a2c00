"""Nearest neighbours by shared readers, for works and for authors."""

import numpy as np
from numba import njit
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, top_k
from shelfwise.catalogue.interactions import Interactions
from shelfwise.sparse import CsrMatrix, largest_first

SHRINKAGE = 5
"""Added to the counts under a cosine's square roots, so that small overlaps score low."""
_MIN_SHARED_READERS, _MIN_LIFT, _MIN_DEVIATIONS = 5, 1.5, 3


def nearest_neighbours(interactions: Interactions, count: int) -> CsrMatrix:
    """An items-by-items matrix of each item's `count` highest cosines, largest first.

    Two items need at least two shared readers.
    """
    kept = interactions.where(interactions.per_work[interactions.works] > 1)
    size = kept.shape[1]
    if not len(kept):
        return CsrMatrix.of(sparse.csr_array((size, size)))
    # Co-occurrence in a long history is weaker evidence than in a short one.
    weights = 1 / np.log2(2 + kept.per_reader[kept.readers]) ** 2
    by_reader = CsrMatrix.of(kept.matrix())
    by_item = CsrMatrix.of(sparse.csr_array(kept.matrix(weights).T))
    lengths = np.sqrt(np.bincount(kept.works, weights, size) + SHRINKAGE * weights.mean())
    sizes, neighbours, cosines = np.zeros(size + 1, np.int64), [], []
    for item in np.flatnonzero(kept.per_work).tolist():
        shared = by_reader.sum_rows(by_item.row_indices(item), by_item.row_data(item))
        # One co-occurrence may be chance, so the largest is left out.
        overlap = (shared.values - shared.max_terms)[:-1]
        kept_pairs = np.flatnonzero((overlap > 0) & (shared.indices != item))
        others = shared.indices[kept_pairs]
        cosine = overlap[kept_pairs] / (lengths[item] * lengths[others])
        best = top_k(cosine, count)
        sizes[item + 1] = len(best)
        neighbours.append(others[best])
        cosines.append(cosine[best])
    entries = np.concatenate(cosines), np.concatenate(neighbours), sizes.cumsum()
    return CsrMatrix.of(sparse.csr_array(entries, (size, size)))


def co_read_neighbours(neighbours: CsrMatrix, interactions: Interactions) -> CsrMatrix:
    """The entries of `neighbours` whose items share several readers, and well more than by chance.

    Chance is taken within strata of readers of like activity, as in the Cochran-Mantel-Haenszel
    test, since those who read much share any two items.
    """
    by_item = sparse.csr_array(interactions.matrix().T)
    matrix = neighbours.to_scipy().copy()
    items = np.repeat(np.arange(len(neighbours)), np.diff(matrix.indptr))
    strata = np.log2(interactions.per_reader + 1).astype(int)
    expected = np.zeros(len(items))
    for stratum in np.unique(strata):
        readers = by_item @ (strata == stratum).astype(float)
        expected += readers[items] * readers[matrix.indices] / np.count_nonzero(strata == stratum)
    shared = _shared_readers(by_item.indptr, by_item.indices, items, matrix.indices, len(strata))
    beyond_chance = np.maximum(_MIN_LIFT * expected, expected + _MIN_DEVIATIONS * np.sqrt(expected))
    matrix.data[shared < np.maximum(beyond_chance, _MIN_SHARED_READERS)] = 0
    matrix.eliminate_zeros()
    return CsrMatrix.of(matrix)


@njit(cache=True)
def _shared_readers(starts: Array, readers: Array, items: Array, others: Array, size: int) -> Array:
    """For each pair of `items`, which is sorted, and `others`. There are `size` readers."""
    counts, latest_item = np.zeros(len(items)), np.full(size, NO_ROW)
    for pair, item in enumerate(items):
        if pair == 0 or item != items[pair - 1]:
            for entry in range(starts[item], starts[item + 1]):
                latest_item[readers[entry]] = item
        for entry in range(starts[others[pair]], starts[others[pair] + 1]):
            counts[pair] += latest_item[readers[entry]] == item
    return counts


def remap_neighbours(neighbours: CsrMatrix, new_rows: Array, size: int) -> CsrMatrix:
    """The matrix after item i has moved to `new_rows[i]`. Merged items add up, off the diagonal."""
    known = np.flatnonzero(new_rows[: len(neighbours)] != NO_ROW)
    move = sparse.csr_array(
        (np.ones(len(known)), (known, new_rows[known])), (len(neighbours), size)
    )
    matrix = sparse.csr_array(move.T @ neighbours.to_scipy() @ move)
    return CsrMatrix.of(largest_first(matrix - sparse.diags_array(matrix.diagonal())))
