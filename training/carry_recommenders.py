"""Learned models moved onto another release's rows, and readers blanked out of them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fit_catalogue import Terms, strongest_first
from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.factors import Factors
from shelfwise.recommend.item_item import ItemItem
from shelfwise.recommend.links import Links


def _survivors(moved: Array) -> Array:
    """The places whose work still exists; of works that were merged, the first."""
    first = np.sort(np.unique(moved, return_index=True)[1])
    survivors: Array = first[moved[first] != NO_ROW]
    return survivors


def move_item_item(model: ItemItem, moved: Array, size: int) -> ItemItem:
    """`moved` gives each earlier work's row among the `size` works of today."""
    kept = _survivors(moved[model.head])
    head = moved[model.head][kept]
    places = np.full(size, NO_ROW, np.int32)
    places[head] = np.arange(len(head))
    weights, neighbours = (
        model.weights[kept].take(kept, axis=1),
        move_links(model.neighbours, moved, size),
    )
    return ItemItem(head, places, weights, model.steps[kept], neighbours)


def move_links(links: Links, moved: Array, size: int) -> Links:
    """Links among works, or among authors. Two that were merged do not lead to each other."""
    known = np.flatnonzero(moved[: len(links)] != NO_ROW)
    move = sparse.csr_array((np.ones(len(known)), (known, moved[known])), (len(links), size))
    matrix = sparse.csr_array(move.T @ links.matrix() @ move)
    return Links.of(strongest_first(matrix - sparse.diags_array(matrix.diagonal())))


def move_factors(model: Factors, moved: Array, moved_readers: Array, terms: Terms) -> Factors:
    """A new work gets the mean vector of its authors' works, and of those that share its tags."""
    longest_first = np.argsort(-model.lengths, kind="stable")
    kept = longest_first[_survivors(moved[longest_first])]
    vectors = np.zeros((terms.authors.shape[0], model.vectors.shape[1]), np.float32)
    vectors[moved[kept]] = model.vectors[kept]
    known = vectors.any(axis=1)
    new = np.setdiff1d(np.arange(len(vectors)), moved)
    for matrix in (terms.authors, terms.tags):
        means = _mean_rows(sparse.csr_array(matrix.T * known)) @ vectors
        vectors[new] += _mean_rows(matrix[new]) @ means / 2
    head = moved[model.head][_survivors(moved[model.head])]
    readers = moved_readers[model.readers]
    return replace(
        model,
        vectors=vectors,
        lengths=np.linalg.norm(vectors[:, :-1], axis=1),
        head=head,
        head_vectors=vectors[head],
        readers=readers[readers != NO_ROW],
        reader_vectors=model.reader_vectors[readers != NO_ROW],
    )


def _mean_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(matrix / np.maximum(matrix.sum(axis=1), 1e-9)[:, None])


def blank_rows(links: Links, rows: Array) -> Links:
    return _blank(links, np.repeat(np.isin(np.arange(len(links)), rows), np.diff(links.starts)))


def blank_targets(links: Links, targets: Array) -> Links:
    return _blank(links, np.isin(links.targets, targets))


def _blank(links: Links, gone: Array) -> Links:
    """Shapes stay, so a service that loads the files while they are replaced reads in bounds."""
    return replace(links, targets=links.targets * ~gone, strengths=links.strengths * ~gone)
