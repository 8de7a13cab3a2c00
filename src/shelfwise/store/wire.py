"""Feast's online layout: the names of things, and reading values back.

An entity is one hash. Each feature is a field, named by a hash of "view:feature", that holds a
serialized `feast.types.Value`; null is the empty string. `encoding.py` writes the same layout.
"""

import struct
from collections.abc import Sequence
from typing import Any

import mmh3
import numpy as np

from shelfwise.arrays import Array
from shelfwise.home.layout import Feature

TAGS = {
    "STRING": b"\x12",
    "INT32": b"\x18",
    "INT64": b"\x20",
    "DOUBLE": b"\x29",
    "FLOAT": b"\x35",
    "BOOL": b"\x38",
    "STRING_LIST": b"\x62",
    "DOUBLE_LIST": b"\x7a",
    "FLOAT_LIST": b"\x82\x01",
}
"""The protobuf tag that opens a value of each type."""

FLOATS = {"FLOAT": "<f4", "DOUBLE": "<f8"}
_STRING_TYPE = 2
_TAGGED_FLOAT = np.dtype([("tag", "u1"), ("value", "<f4")])


def key_prefix(join_key: str) -> bytes:
    """An entity's key is this, the id's length as 4 bytes, the id, and the project."""
    name = join_key.encode()
    return struct.pack(f"<III{len(name)}sI", 1, _STRING_TYPE, len(name), name, _STRING_TYPE)


def entity_keys(join_key: str, ids: Sequence[str], project: str) -> list[bytes]:
    prefix, suffix = key_prefix(join_key), project.encode()
    return [prefix + len(i).to_bytes(4, "little") + i + suffix for i in map(str.encode, ids)]


def field(feature: Feature) -> bytes:
    return struct.pack("<I", mmh3.hash(feature.ref, signed=False))


def stamp_field(view: str) -> bytes:
    return f"_ts:{view}".encode()


def decode_matrix(cells: list[bytes], features: Sequence[Feature]) -> Array:
    """Numeric cells, row after row, as float32 with NaN for null."""
    width = len(features)
    # Padding to one length turns the cells into records without a Python step for each.
    tagged = np.array(cells, "S5").view(_TAGGED_FLOAT).reshape(-1, width)
    matrix = np.where(tagged["tag"], tagged["value"], np.float32(np.nan))
    for column, feature in enumerate(features):
        if feature.type != "FLOAT":
            values = [decode(cell, feature.type) for cell in cells[column::width]]
            matrix[:, column] = np.array(values, np.float64)
    return matrix


def decode(cell: bytes, kind: str) -> Any:
    """One value: None, a number, text, a list of texts, or an array of floats."""
    if not cell:
        return None
    start = len(TAGS[kind])
    if kind in FLOATS:
        return np.frombuffer(cell, FLOATS[kind], offset=start).item()
    number, start = _varint(cell, start)
    if kind == "BOOL":
        return bool(number)
    if kind in ("INT32", "INT64"):
        return number - 2**64 if number >= 2**63 else number
    if kind == "STRING":
        return cell[start:].decode()
    if kind == "STRING_LIST":
        texts = []
        while start < len(cell):
            length, start = _varint(cell, start + 1)
            texts.append(cell[start : (start := start + length)].decode())
        return texts
    if number:
        _, start = _varint(cell, start + 1)
    return np.frombuffer(cell[start:], FLOATS[kind.removesuffix("_LIST")])


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """The number at `start`, and where the next thing begins."""
    number = shift = 0
    while (byte := data[start]) >= 0x80:
        number, shift, start = number | (byte & 0x7F) << shift, shift + 7, start + 1
    return number | byte << shift, start + 1
