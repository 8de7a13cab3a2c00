"""Sparse products whose cost depends on the links followed, never on the size of the catalogue."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import njit

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.stored import Stored

# An odd multiplier permutes the low bits, so a table as wide as its keys has no collisions.
_SCATTER = 40503
_SHORT_LIST = 64


def highest(scores: Array, count: int) -> Array:
    """The places of the `count` highest scores, highest first.

    Ties go to the earlier place, so that a short list is the start of a longer one.
    """
    if count > _SHORT_LIST:
        places = np.arange(len(scores))
        if len(scores) > count:
            places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        return places[np.argsort(-scores[places], kind="stable")[:count]]
    best: Array = _insert_highest(scores, count)
    return best


def distinct(rows: Array) -> Array:
    """The rows in order, each once, less NO_ROW. np.unique takes far longer on short arrays."""
    rows = np.sort(np.append(rows, np.int32(NO_ROW)))
    firsts: Array = rows[1:][rows[1:] != rows[:-1]]
    return firsts


@dataclass(frozen=True)
class Tally:
    """What arrived at each target that some link reached."""

    keys: Array
    sums: Array
    peaks: Array
    """The largest single contribution."""
    sources: Array
    """The row that made it."""
    table: Array
    """An open-addressing hash table of places in `keys`."""

    def places(self, keys: Array) -> Array:
        """Where each key is. NO_ROW, if it was not reached, points at the columns' final blank."""
        places: Array = _places(self.table, self.keys, keys.astype(np.int32))
        return places

    def at(self, keys: Array) -> Array:
        return self.sums[self.places(keys)]

    def best(self, count: int) -> tuple[Array, Array]:
        """The keys with the highest sums above zero, and those sums."""
        places = highest(self.sums[:-1], count)
        places = places[self.sums[places] > 0]
        return self.keys[places], self.sums[places]


@dataclass(frozen=True)
class Links(Stored):
    """A matrix in compressed rows: each row's targets, and how strongly it leads to them."""

    starts: Array
    targets: Array
    strengths: Array
    width: int

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """From a scipy CSR matrix, in the order in which its rows hold their entries."""
        arrays = (
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32),
            matrix.data.astype(np.float32),
        )
        for array in arrays:
            # As they are once loaded, so that numba compiles each kernel once.
            array.flags.writeable = False
        return cls(*arrays, int(matrix.shape[1]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> Array:
        return self.targets[self.starts[row] : self.starts[row + 1]]

    def strengths_of(self, row: int) -> Array:
        return self.strengths[self.starts[row] : self.starts[row + 1]]

    def sizes(self, rows: Array) -> Array:
        sizes: Array = self.starts[rows + 1] - self.starts[rows]
        return sizes

    def matrix(self) -> Any:
        """As a scipy CSR matrix over the same memory."""
        from scipy import sparse

        return sparse.csr_array(
            (self.strengths, self.targets, self.starts), (len(self), self.width)
        )

    def spread(self, rows: Array, weights: Array, limit: int | None = None) -> Tally:
        """Send each row's weight along its links, or along the first `limit` of them."""
        rows, weights = rows.astype(np.int32), weights.astype(np.float32)
        links = self.starts, self.targets, self.strengths
        return Tally(*_spread(*links, self.width, rows, weights, limit or self.width))

    def match(self, rows: Array, tally: Tally) -> Array:
        """The dot product of each row with a tally of the same targets."""
        links = self.starts, self.targets, self.strengths
        products: Array = _match(*links, rows.astype(np.int32), tally.table, tally.keys, tally.sums)
        return products


@njit(cache=True)
def _insert_highest(scores: Array, count: int) -> Array:
    places = np.empty(min(count, len(scores)), np.int64)
    for place in range(len(scores) if count else 0):
        at = min(place, count - 1)
        if place >= count and not scores[place] > scores[places[at]]:
            continue
        while at and scores[place] > scores[places[at - 1]]:
            places[at] = places[at - 1]
            at -= 1
        places[at] = place
    return places


@njit(inline="always")
def _slot(table: Array, keys: Array, key: int) -> int:
    mask = len(table) - 1
    slot = key * _SCATTER & mask
    while table[slot] != NO_ROW and keys[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@njit(cache=True)
def _spread(
    starts: Array,
    targets: Array,
    strengths: Array,
    width: int,
    rows: Array,
    weights: Array,
    limit: int,
) -> tuple[Array, Array, Array, Array, Array]:
    links = 0
    for row in rows:
        links += min(starts[row + 1] - starts[row], limit)
    size = 2
    while size <= min(2 * links, width):
        size *= 2
    table = np.full(size, NO_ROW, np.int32)
    room = min(links, width) + 1
    keys, sources = np.empty(room, np.int32), np.empty(room, np.int32)
    sums, peaks = np.empty(room, np.float32), np.empty(room, np.float32)
    used = 0
    for at in range(len(rows)):
        row = rows[at]
        for link in range(starts[row], min(starts[row + 1], starts[row] + limit)):
            amount = weights[at] * strengths[link]
            slot = _slot(table, keys, targets[link])
            place = table[slot]
            if place == NO_ROW:
                table[slot] = used
                keys[used], sums[used] = targets[link], amount
                peaks[used], sources[used] = amount, row
                used += 1
            else:
                sums[place] += amount
                if amount > peaks[place]:
                    peaks[place], sources[place] = amount, row
    sums[used], peaks[used], sources[used] = 0, 0, NO_ROW
    return keys[:used], sums[: used + 1], peaks[: used + 1], sources[: used + 1], table


@njit(cache=True)
def _places(table: Array, keys: Array, wanted: Array) -> Array:
    places = np.empty(len(wanted), np.int32)
    for at in range(len(wanted)):
        places[at] = table[_slot(table, keys, wanted[at])]
    return places


@njit(cache=True)
def _match(
    starts: Array,
    targets: Array,
    strengths: Array,
    rows: Array,
    table: Array,
    keys: Array,
    sums: Array,
) -> Array:
    products = np.empty(len(rows), np.float32)
    for at in range(len(rows)):
        product = 0.0
        for link in range(starts[rows[at]], starts[rows[at] + 1]):
            product += strengths[link] * sums[table[_slot(table, keys, targets[link])]]
        products[at] = product
    return products
