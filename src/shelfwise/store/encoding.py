"""Arrow columns to the bytes of Feast's online layout, with no Python object for each value."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.timestamp_pb2 import Timestamp

from shelfwise.arrays import Array
from shelfwise.home.layout import TIMESTAMP, View
from shelfwise.store import wire

_ITEM = b"\x0a"  # the tag of a list's items


def entity_keys(join_key: str, ids: pa.Array, project: str) -> pa.Array:
    lengths = _cells(pc.binary_length(ids).to_numpy().astype("<u4"))
    return _join(wire.key_prefix(join_key), lengths, ids.cast(pa.binary()), project.encode())


def encode(column: pa.Array, kind: str) -> pa.Array:
    """Serialized `feast.types.Value`s. Null, and NaN outside a list, become empty."""
    if kind in wire.FLOATS:
        numbers = column.to_numpy(zero_copy_only=False)
        body = pc.if_else(np.isnan(numbers), None, _cells(numbers))
    elif kind == "STRING":
        body = _delimited(column.cast(pa.binary()))
    elif kind == "STRING_LIST":
        items = _join(_ITEM, _delimited(column.values.fill_null("").cast(pa.binary())))
        body = _delimited(_concatenated(column, items))
    elif kind.endswith("_LIST"):
        packed = _concatenated(column, _cells(column.values.to_numpy(zero_copy_only=False)))
        empty = pc.equal(pc.binary_length(packed), 0)
        body = _delimited(pc.if_else(empty, b"", _join(_ITEM, _delimited(packed))))
    else:
        body = _each_distinct(column, _varint)
    return _join(wire.TAGS[kind], body).fill_null(b"")


def hset_commands(view: View, keys: pa.Array, batch: pa.RecordBatch) -> pa.Array:
    """One HSET for each row, in the Redis protocol."""
    fields = {wire.field(f): encode(batch[f.name], f.type) for f in view.features}
    fields[wire.stamp_field(view.name)] = _each_distinct(batch[TIMESTAMP], _timestamp)
    parts = [b"*%d\r\n$4\r\nHSET" % (2 + 2 * len(fields)), _bulk_header(keys), keys]
    for name, cells in fields.items():
        parts += [b"\r\n$%d\r\n%b" % (len(name), name), _bulk_header(cells), cells]
    return _join(*parts, b"\r\n")


def _join(*parts: bytes | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, b"")


def _cells(numbers: Array) -> pa.Array:
    """Each number's own bytes."""
    width, data = pa.binary(numbers.itemsize), pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.FixedSizeBinaryArray.from_buffers(width, len(numbers), [None, data]).cast(pa.binary())


def _concatenated(lists: pa.Array, items: pa.Array) -> pa.Array:
    joined = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, items), b"")
    return pc.if_else(lists.is_null(), None, joined)


def _each_distinct(column: pa.Array, write: Callable[[Any], bytes]) -> pa.Array:
    """Lengths, counts and times repeat so much that each distinct one can be written in Python."""
    coded = column.dictionary_encode()
    return pa.array(map(write, coded.dictionary.to_pylist()), pa.binary()).take(coded.indices)


def _delimited(cells: pa.Array) -> pa.Array:
    return _join(_each_distinct(pc.binary_length(cells), _varint), cells)


def _bulk_header(cells: pa.Array) -> pa.Array:
    return _each_distinct(pc.binary_length(cells), lambda length: b"\r\n$%d\r\n" % length)


def _varint(number: int) -> bytes:
    number %= 2**64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def _timestamp(time: Any) -> bytes:
    stamp = Timestamp()
    stamp.FromDatetime(time)
    return bytes(stamp.SerializeToString())
