"""Vectorised serialization of Arrow columns to Feast's online layout (see `wire.py`)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.timestamp_pb2 import Timestamp

from shelfwise.arrays import Array
from shelfwise.home.layout import TIMESTAMP, View
from shelfwise.store import wire

_ITEM_TAG = b"\x0a"  # the protobuf tag of a list's items


def entity_keys(join_key: str, ids: pa.Array, project: str) -> pa.Array:
    lengths = _raw_bytes(pc.binary_length(ids).to_numpy().astype("<u4"))
    return _join(wire.key_prefix(join_key), lengths, ids.cast(pa.binary()), project.encode())


def encode(column: pa.Array, value_type: str) -> pa.Array:
    """Serialized `feast.types.Value`s. Null, and NaN outside a list, become empty."""
    if value_type in wire.FLOATS:
        numbers = column.to_numpy(zero_copy_only=False)
        body = pc.if_else(np.isnan(numbers), None, _raw_bytes(numbers))
    elif value_type == "STRING":
        body = _length_prefixed(column.cast(pa.binary()))
    elif value_type == "STRING_LIST":
        items = _join(_ITEM_TAG, _length_prefixed(column.values.fill_null("").cast(pa.binary())))
        body = _length_prefixed(_join_lists(column, items))
    elif value_type.endswith("_LIST"):
        packed = _join_lists(column, _raw_bytes(column.values.to_numpy(zero_copy_only=False)))
        empty = pc.equal(pc.binary_length(packed), 0)
        body = _length_prefixed(pc.if_else(empty, b"", _join(_ITEM_TAG, _length_prefixed(packed))))
    else:
        body = _map_distinct(column, _encode_varint)
    return _join(wire.TAGS[value_type], body).fill_null(b"")


def hash_fields(view: View, batch: pa.RecordBatch) -> dict[bytes, pa.Array]:
    """The serialized column of each Redis hash field. `_ts:VIEW` is Feast's timestamp field."""
    fields = {wire.field(f): encode(batch[f.name], f.type) for f in view.features}
    fields[f"_ts:{view.name}".encode()] = _map_distinct(batch[TIMESTAMP], _encode_timestamp)
    return fields


def hset_commands(keys: pa.Array, fields: dict[bytes, pa.Array]) -> pa.Array:
    """One HSET for each row, in the Redis protocol."""
    parts = [b"*%d\r\n$4\r\nHSET" % (2 + 2 * len(fields)), _bulk_header(keys), keys]
    for name, values in fields.items():
        parts += [b"\r\n$%d\r\n%b" % (len(name), name), _bulk_header(values), values]
    return _join(*parts, b"\r\n")


def _join(*parts: bytes | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, b"")


def _raw_bytes(numbers: Array) -> pa.Array:
    """A binary array with each number's in-memory bytes."""
    width, data = pa.binary(numbers.itemsize), pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.FixedSizeBinaryArray.from_buffers(width, len(numbers), [None, data]).cast(pa.binary())


def _join_lists(lists: pa.Array, items: pa.Array) -> pa.Array:
    joined = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, items), b"")
    return pc.if_else(lists.is_null(), None, joined)


def _map_distinct(column: pa.Array, serialize: Callable[[Any], bytes]) -> pa.Array:
    """Call `serialize` once per distinct value. Lengths, counts and times have few of them."""
    encoded = column.dictionary_encode()
    serialized = pa.array(map(serialize, encoded.dictionary.to_pylist()), pa.binary())
    return serialized.take(encoded.indices)


def _length_prefixed(values: pa.Array) -> pa.Array:
    return _join(_map_distinct(pc.binary_length(values), _encode_varint), values)


def _bulk_header(values: pa.Array) -> pa.Array:
    return _map_distinct(pc.binary_length(values), lambda length: b"\r\n$%d\r\n" % length)


def _encode_varint(number: int) -> bytes:
    number %= 2**64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def _encode_timestamp(time: Any) -> bytes:
    timestamp = Timestamp()
    timestamp.FromDatetime(time)
    return bytes(timestamp.SerializeToString())
