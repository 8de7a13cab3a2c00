"""Feast's online layout: entity keys, field names, and decoding of values.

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


def decode_matrix(serialized_values: list[bytes], features: Sequence[Feature]) -> Array:
    """Decode row-major numeric values to float32 of shape (entities, features). Null is NaN."""
    width = len(features)
    # Padding every value to 5 bytes lets NumPy view them as (tag, float32) records.
    tagged = np.array(serialized_values, "S5").view(_TAGGED_FLOAT).reshape(-1, width)
    matrix = np.where(tagged["tag"], tagged["value"], np.float32(np.nan))
    for column, feature in enumerate(features):
        if feature.type != "FLOAT":
            values = [decode(value, feature.type) for value in serialized_values[column::width]]
            matrix[:, column] = np.array(values, np.float64)
    return matrix


def decode(serialized: bytes, value_type: str) -> Any:
    """One value: None, a number, text, a list of texts, or an array of floats."""
    if not serialized:
        return None
    start = len(TAGS[value_type])
    if value_type in FLOATS:
        return np.frombuffer(serialized, FLOATS[value_type], offset=start).item()
    number, start = _decode_varint(serialized, start)
    if value_type == "BOOL":
        return bool(number)
    if value_type in ("INT32", "INT64"):
        return number - 2**64 if number >= 2**63 else number
    if value_type == "STRING":
        return serialized[start:].decode()
    if value_type == "STRING_LIST":
        texts = []
        while start < len(serialized):
            length, start = _decode_varint(serialized, start + 1)
            texts.append(serialized[start : (start := start + length)].decode())
        return texts
    if number:
        _, start = _decode_varint(serialized, start + 1)
    return np.frombuffer(serialized[start:], FLOATS[value_type.removesuffix("_LIST")])


def _decode_varint(data: bytes, start: int) -> tuple[int, int]:
    """The protobuf varint at offset `start`, and the offset after it."""
    number = shift = 0
    while (byte := data[start]) >= 0x80:
        number, shift, start = number | (byte & 0x7F) << shift, shift + 7, start + 1
    return number | byte << shift, start + 1
