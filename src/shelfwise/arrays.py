"""Array helpers, and columns of text that can be memory-mapped."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import mmh3
import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

NO_ROW = -1
"""The row of something that a table does not hold."""

_END = 0xFF  # no UTF-8 text holds this byte


@dataclass(frozen=True)
class Texts:
    """A column of strings, as UTF-8 bytes and the offset at which each one starts."""

    data: Array
    offsets: Array

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        encoded = [text.encode() for text in texts]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> str:
        return str(self._bytes[self.offsets[row] : self.offsets[row + 1]], "utf-8")

    def take(self, rows: Array) -> list[str]:
        joined = _join_spans(self.data, self.offsets[rows], self.offsets[1:][rows])
        text: str = joined.tobytes().decode("utf-8", "surrogateescape")
        return text.split(chr(0xDC00 + _END))[:-1]

    @cached_property
    def _bytes(self) -> memoryview:
        return self.data.data


@numba.njit(cache=True)
def _join_spans(data: Array, starts: Array, ends: Array) -> Array:
    """Rows lie far apart, and a tight loop lets the processor fetch many of them at once."""
    joined = np.full((ends - starts + 1).sum(), _END, np.uint8)
    written = 0
    for span in range(len(starts)):
        for byte in range(starts[span], ends[span]):
            joined[written] = data[byte]
            written += 1
        written += 1
    return joined


def text_hashes(texts: Iterable[str]) -> Array:
    """64-bit hashes that are the same in every process and every release."""
    digests = [mmh3.mmh3_x64_128_digest(text.encode("utf-8", "replace")) for text in texts]
    return np.frombuffer(b"".join(digests), "<u8")[::2].copy()


@dataclass(frozen=True)
class Lookup:
    """Strings to rows, by their sorted hashes: unlike a dict, it costs a worker no memory."""

    hashes: Array
    targets: Array

    @classmethod
    def of(cls, keys: Iterable[str], rows: Array | None = None) -> Self:
        """Each key leads to its own position, or to its entry in `rows`. The first one wins."""
        hashes, first = np.unique(text_hashes(keys), return_index=True)
        return cls(hashes, (first if rows is None else rows[first]).astype(np.int32))

    def rows(self, keys: Sequence[str]) -> Array:
        """The row of each key, or NO_ROW."""
        rows: Array = _find(self.hashes, self.targets, text_hashes(keys))
        return rows

    def row(self, key: str | None) -> int:
        return NO_ROW if key is None else int(self.rows([key])[0])


@numba.njit(cache=True)
def _find(hashes: Array, targets: Array, wanted: Array) -> Array:
    """Hashes are spread evenly, so a hash's size says nearly where it is."""
    rows = np.full(len(wanted), NO_ROW, np.int32)
    if not len(hashes):
        return rows
    last, per_hash = len(hashes) - 1, len(hashes) / 2.0**64
    for n, hashed in enumerate(wanted):
        place = 0
        for _ in range(3):
            gap = float(hashed) - float(hashes[place])
            place = min(max(place + int(gap * per_hash), 0), last)
        while place > 0 and hashes[place] > hashed:
            place -= 1
        while place < last and hashes[place] < hashed:
            place += 1
        if hashes[place] == hashed:
            rows[n] = targets[place]
    return rows


_SHORT_LIST = 64


def top_k(scores: Array, count: int) -> Array:
    """The indexes of the `count` highest scores, highest first.

    Ties go to the lower index, so that a short list is the start of a longer one.
    """
    if count > _SHORT_LIST:
        places = np.arange(len(scores))
        if len(scores) > count:
            places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        return places[np.argsort(-scores[places], kind="stable")[:count]]
    best: Array = _insertion_top_k(scores, count)
    return best


@numba.njit(cache=True)
def _insertion_top_k(scores: Array, count: int) -> Array:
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


def unique_rows(rows: Array) -> Array:
    """The distinct rows, sorted and without NO_ROW. It is faster than np.unique on short arrays."""
    rows = np.sort(np.append(rows, np.int32(NO_ROW)))
    firsts: Array = rows[1:][rows[1:] != rows[:-1]]
    return firsts


def in_sorted(values: Array, known: Array) -> Array:
    """np.isin for a sorted `known`, at a tenth of its cost on short arrays."""
    if not len(known):
        return np.zeros(len(values), bool)
    found: Array = known.take(known.searchsorted(values), mode="clip") == values
    return found


def positions_in(rows: Array, size: int) -> Array:
    """For each of `size` rows, its index in `rows`, or NO_ROW."""
    positions = np.full(size, NO_ROW, np.int32)
    positions[rows] = np.arange(len(rows))
    return positions


def norm(vector: Array) -> float:
    """The Euclidean norm, without np.linalg.norm's overhead on short vectors."""
    return math.sqrt(vector.dot(vector))
