"""Our writer and reader against Feast's own, on a real Redis and on SQLite."""

import math
from datetime import UTC, datetime
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType, types
from hypothesis import given, settings
from hypothesis import strategies as st

from running import redis_keys
from shelfwise.home.layout import NUMERIC_TYPES
from shelfwise.store import history, wire
from shelfwise.store.definitions import view_layout
from shelfwise.store.interfaces import FeatureRequest, NotFilledError
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.sqlite_backend import SqliteBackend

floats = st.floats(width=32)
texts = st.text(max_size=5) | st.text(min_size=130, max_size=140)
COLUMNS = {
    "single": (types.Float32, floats),
    "double": (types.Float64, st.floats(-1e30, 1e30) | st.just(math.nan)),
    "small": (types.Int32, st.integers(-(2**31), 2**31 - 1)),
    "large": (types.Int64, st.integers(-(2**53), 2**53)),
    "flag": (types.Bool, st.booleans()),
    "text": (types.String, texts),
    "singles": (types.Array(types.Float32), st.lists(floats, max_size=40)),
    "doubles": (types.Array(types.Float64), st.lists(st.floats(), max_size=20)),
    "texts": (types.Array(types.String), st.lists(texts, max_size=4)),
}
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "work_id": st.text(min_size=1, max_size=8),
            "event_timestamp": st.datetimes(
                datetime(1971, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)
            ),
            **{name: st.none() | values for name, (_, values) in COLUMNS.items()},
        }
    ),
    min_size=1,
    max_size=5,
    unique_by=lambda row: row["work_id"],
)

WORK = Entity(name="work", join_keys=["work_id"], value_type=ValueType.STRING)
FEAST_VIEW = FeatureView(
    name="every_type",
    entities=[WORK],
    schema=[
        Field(name="work_id", dtype=types.String),
        *(Field(name=name, dtype=dtype) for name, (dtype, _) in COLUMNS.items()),
    ],
    source=FileSource(path="unused.parquet", timestamp_field="event_timestamp"),
)
VIEW = view_layout(FEAST_VIEW, "work_id")


def stock_store(folder, online_store):
    config = RepoConfig(
        project="layout_test",
        provider="local",
        registry=str(folder / "registry.db"),
        online_store=online_store,
        entity_key_serialization_version=3,
    )
    return FeatureStore(config=config)


@pytest.fixture(scope="module")
def on_redis(tmp_path_factory, redis_url):
    address = f"127.0.0.1:1,unix_socket_path={redis_url.removeprefix('unix://')}"
    online = {"type": "redis", "connection_string": address, "skip_dedup": True}
    if (url := urlsplit(redis_url)).port:
        address = f"{url.hostname}:{url.port},password={url.password}"
        online |= {"redis_type": "redis_cluster", "connection_string": address}
    store = stock_store(tmp_path_factory.mktemp("feast"), online)
    store.apply([WORK, FEAST_VIEW])
    return store, RedisBackend(RedisClient(redis_url), store.project)


@pytest.fixture(scope="module")
def on_sqlite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feast")
    store = stock_store(folder, {"type": "sqlite", "path": str(folder / "online.db")})
    store.apply([WORK, FEAST_VIEW])
    return store, SqliteBackend(folder / "online.db", store.project)


@pytest.fixture(scope="module", params=["on_redis", "on_sqlite"])
def stores(request):
    return request.getfixturevalue(request.param)


def table_of(rows):
    frame = pd.DataFrame(rows, dtype=object)
    return history.conform(VIEW, frame)


def values_equal(actual, expected):
    if isinstance(actual, np.ndarray):
        return np.array_equal(actual, expected, equal_nan=True)
    return actual == expected


@settings(max_examples=60)
@given(ROWS)
def test_our_bytes_in_redis_equal_feasts(on_redis, redis_url, rows):
    store, backend = on_redis

    def contents():
        keys = redis_keys(redis_url, f"*{store.project}")
        hashes = {key: backend.client.redis_py.hgetall(key) for key in keys}
        backend.drop()
        return hashes

    backend.drop()
    table = table_of(rows)
    store.write_to_online_store(VIEW.name, table.to_pandas(integer_object_nulls=True))
    from_feast = contents()
    backend.write(VIEW, table.to_batches(max_chunksize=2))
    assert contents() == from_feast
    assert len(from_feast) == len(rows)


@settings(max_examples=60)
@given(ROWS)
def test_our_reads_equal_get_online_features(stores, rows):
    store, backend = stores
    backend.write(VIEW, table_of(rows).to_batches())
    ids = [row["work_id"] for row in rows]
    refs = [feature.ref for feature in VIEW.features]
    from_feast = store.get_online_features(refs, {"work_id": ids}).to_dict()
    numeric = tuple(feature for feature in VIEW.features if feature.type in NUMERIC_TYPES)

    all_values, numeric_values = backend.read(
        [FeatureRequest("work_id", ids, VIEW.features), FeatureRequest("work_id", ids, numeric)]
    )

    for column, feature in enumerate(VIEW.features):
        actual = [wire.decode(cell, feature.type) for cell in all_values[column :: len(refs)]]
        assert all(map(values_equal, actual, from_feast[feature.name], strict=True)), feature.name
    expected = np.array([from_feast[f.name] for f in numeric], float).T.astype(np.float32)
    assert np.array_equal(wire.decode_matrix(numeric_values, numeric), expected, equal_nan=True)


def test_an_absent_entity_is_an_error_and_not_a_row_of_nulls(stores):
    _, backend = stores
    row = dict.fromkeys(COLUMNS) | {"work_id": "here", "event_timestamp": datetime.now(UTC)}
    backend.write(VIEW, table_of([row]).to_batches())
    backend.mark_filled(True)
    assert backend.is_filled()
    assert backend.read([FeatureRequest("work_id", ["here"], VIEW.features)]) == [
        [b""] * len(COLUMNS)
    ]

    backend.delete_entities(VIEW.join_key, ["here"])

    with pytest.raises(NotFilledError):
        backend.read([FeatureRequest("work_id", ["here"], VIEW.features)])
    backend.mark_filled(False)
    assert not backend.is_filled()
