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
"""The row index of a key that is not in the table."""

_SEPARATOR = 0xFF  # never occurs in valid UTF-8


@dataclass(frozen=True)
class Texts:
    """A column of strings, in UTF-8. String i is `data[offsets[i] : offsets[i + 1]]`."""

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
        # surrogateescape decodes an invalid byte b as the code point 0xDC00 + b.
        return text.split(chr(0xDC00 + _SEPARATOR))[:-1]

    @cached_property
    def _bytes(self) -> memoryview:
        return self.data.data


@numba.njit(cache=True)
def _join_spans(data: Array, starts: Array, ends: Array) -> Array:
    """Concatenate byte spans, each followed by _SEPARATOR. One loop overlaps their cache misses."""
    joined = np.full((ends - starts + 1).sum(), _SEPARATOR, np.uint8)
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
    """A map from strings to rows that, unlike a dict, workers can share by memory-mapping.

    `hashes` is sorted, and `targets[i]` is the row of the key whose hash is `hashes[i]`.
    """

    hashes: Array
    targets: Array

    @classmethod
    def of(cls, keys: Iterable[str], rows: Array | None = None) -> Self:
        """Map each key to its position, or to its entry in `rows`. Duplicates keep the first."""
        hashes, first = np.unique(text_hashes(keys), return_index=True)
        return cls(hashes, (first if rows is None else rows[first]).astype(np.int32))

    def rows(self, keys: Sequence[str]) -> Array:
        """The row of each key, or NO_ROW."""
        return _interpolation_search(self.hashes, self.targets, text_hashes(keys))

    def row(self, key: str | None) -> int:
        return NO_ROW if key is None else int(self.rows([key])[0])


@numba.njit(cache=True)
def _interpolation_search(hashes: Array, targets: Array, queries: Array) -> Array:
    """Three interpolation steps, since hashes are uniformly distributed, then a linear scan."""
    rows = np.full(len(queries), NO_ROW, np.int32)
    if not len(hashes):
        return rows
    last, density = len(hashes) - 1, len(hashes) / 2.0**64
    for i, query in enumerate(queries):
        index = 0
        for _ in range(3):
            gap = float(query) - float(hashes[index])
            index = min(max(index + int(gap * density), 0), last)
        while index > 0 and hashes[index] > query:
            index -= 1
        while index < last and hashes[index] < query:
            index += 1
        if hashes[index] == query:
            rows[i] = targets[index]
    return rows


_MAX_INSERTION_COUNT = 64


def top_k(scores: Array, count: int) -> Array:
    """The indexes of the `count` highest scores, highest first.

    Ties go to the lower index, so the top k is a prefix of the top k + 1.
    """
    if count > _MAX_INSERTION_COUNT:
        indexes = np.arange(len(scores))
        if len(scores) > count:
            indexes = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        return indexes[np.argsort(-scores[indexes], kind="stable")[:count]]
    return _insertion_top_k(scores, count)


@numba.njit(cache=True)
def _insertion_top_k(scores: Array, count: int) -> Array:
    indexes = np.empty(min(count, len(scores)), np.int64)
    for index in range(len(scores) if count else 0):
        slot = min(index, count - 1)
        if index >= count and not scores[index] > scores[indexes[slot]]:
            continue
        while slot and scores[index] > scores[indexes[slot - 1]]:
            indexes[slot] = indexes[slot - 1]
            slot -= 1
        indexes[slot] = index
    return indexes


def unique_rows(rows: Array) -> Array:
    """The distinct rows, sorted and without NO_ROW. It is faster than np.unique on short arrays."""
    rows = np.sort(np.append(rows, np.int32(NO_ROW)))
    distinct: Array = rows[1:][rows[1:] != rows[:-1]]
    return distinct


def in_sorted(values: Array, sorted_values: Array) -> Array:
    """np.isin by binary search, at a tenth of its cost on short arrays."""
    if not len(sorted_values):
        return np.zeros(len(values), bool)
    found: Array = sorted_values.take(sorted_values.searchsorted(values), mode="clip") == values
    return found


def positions_in(rows: Array, size: int) -> Array:
    """For each of `size` rows, its index in `rows`, or NO_ROW."""
    positions = np.full(size, NO_ROW, np.int32)
    positions[rows] = np.arange(len(rows))
    return positions


def norm(vector: Array) -> float:
    """The Euclidean norm, without np.linalg.norm's overhead on short vectors."""
    return math.sqrt(vector.dot(vector))
