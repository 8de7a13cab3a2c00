"""A view's history: a folder of Parquet files, each row valid from its timestamp onwards.

Releases share files through hard links, so a file is replaced, never written in place.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfwise.atomic import replacing
from shelfwise.errors import InputError
from shelfwise.home.layout import TIMESTAMP, View

MAX_FILES = 12
"""Past this many files, a view's history is compacted into one."""

_BATCH_ROWS = 10_000
_SCALARS = {
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "INT32": pa.int32(),
    "INT64": pa.int64(),
    "BOOL": pa.bool_(),
    "STRING": pa.string(),
}
ARROW_TYPES = _SCALARS | {
    f"{name}_LIST": pa.list_(_SCALARS[name]) for name in ("FLOAT", "DOUBLE", "STRING")
}


def schema(view: View) -> pa.Schema:
    for f in view.features:
        if f.type not in ARROW_TYPES:
            raise InputError(f"{f.ref} is a {f.type}. Use one of {', '.join(ARROW_TYPES)}.")
    features = {feature.name: ARROW_TYPES[feature.type] for feature in view.features}
    return pa.schema({view.join_key: pa.string(), **features, TIMESTAMP: pa.timestamp("us", "UTC")})


def conform(view: View, frame: pd.DataFrame) -> pa.Table:
    """A frame's rows in the view's types, with NaN as null. Rows with no key are dropped."""
    columns = {}
    for field in schema(view):
        if field.name not in frame:
            raise InputError(f"The rows of view {view.name!r} lack the column {field.name!r}.")
        try:
            column = pa.array(frame[field.name], from_pandas=True)
            columns[field.name] = column.cast(field.type, safe=pa.types.is_integer(field.type))
        except pa.ArrowException as error:
            raise InputError(f"{view.name}:{field.name} is not {field.type}: {error}.") from None
    table = pa.table(columns)
    return table.filter(table[view.join_key].is_valid())


def record(folder: Path, view: View, frame: pd.DataFrame, as_of: datetime) -> None:
    """Append the new and changed rows of `frame`, and an all-null row for each removed entity."""
    rows = conform(view, frame.assign(**{TIMESTAMP: as_of}))
    if len(rows[view.join_key].unique()) != len(rows):
        raise InputError(f"The view {view.name!r} must have one row for each {view.join_key}.")
    if files := sorted(folder.glob("*.parquet")):
        if len(files) >= MAX_FILES or not pq.read_schema(files[0]).equals(schema(view)):
            _compact(folder, view)
        rows = _changed_rows(folder, view, rows, as_of)
    if len(rows) or not files:
        write(folder / f"{as_of:%Y%m%dT%H%M%S%f}.parquet", rows)


def write(path: Path, rows: pa.Table) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        pq.write_table(rows, partial)


def latest(
    folder: Path, view: View, until: datetime, entities: pa.Table | None = None
) -> Iterator[pa.RecordBatch]:
    """Each entity's last row up to a time. Given `entities`: exactly one row for each."""
    with _connect() as db:
        rows = _latest_relation(db, folder, view, until)
        if entities is not None:
            timestamp = f"coalesce({TIMESTAMP}, {_sql_time(until)}) AS {TIMESTAMP}"
            rows = db.from_arrow(entities).join(rows, view.join_key, how="left")
            rows = rows.select(f"* REPLACE ({timestamp})")
        for batch in rows.to_arrow_reader(_BATCH_ROWS):
            yield batch.select(schema(view).names).cast(schema(view))


def timestamps(folder: Path) -> pd.DatetimeIndex:
    """The times at which anything in the view changed, in order."""
    with _connect() as db:
        times = _read(db, folder).select(TIMESTAMP).distinct().order(TIMESTAMP).to_arrow_table()
    return pd.DatetimeIndex(times[TIMESTAMP].to_pandas())


def _connect() -> duckdb.DuckDBPyConnection:
    db = _database().cursor()
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """One for the process, as starting a database takes longer than a query on a small view."""
    # A cached file could be one that a purge has since rewritten.
    return duckdb.connect(config={"enable_external_file_cache": False})


def _read(db: duckdb.DuckDBPyConnection, folder: Path) -> duckdb.DuckDBPyRelation:
    files = [str(file) for file in folder.glob("*.parquet")]
    return db.read_parquet(files, hive_partitioning=False)


def _sql_time(time: datetime) -> str:
    return f"TIMESTAMPTZ '{time.isoformat()}'"


def _latest_relation(
    db: duckdb.DuckDBPyConnection, folder: Path, view: View, until: datetime
) -> duckdb.DuckDBPyRelation:
    rows = _read(db, folder).filter(f"{TIMESTAMP} <= {_sql_time(until)}")
    # Only keys and times are held in memory; a window function would hold every column.
    last = rows.aggregate(f"{view.join_key}, max({TIMESTAMP}) AS {TIMESTAMP}").set_alias("last")
    return rows.join(last, f"{view.join_key}, {TIMESTAMP}", how="semi")


def _changed_rows(folder: Path, view: View, rows: pa.Table, as_of: datetime) -> pa.Table:
    names = [f'"{feature.name}"' for feature in view.features]
    with _connect() as db:
        db.register("new", rows)
        db.register("old", _latest_relation(db, folder, view, as_of))
        changed = db.sql(f"""
            SELECT {view.join_key}, {", ".join(f"new.{name}" for name in names)},
                   {_sql_time(as_of)} AS {TIMESTAMP}
            FROM new FULL JOIN old USING ({view.join_key})
            WHERE {" OR ".join(f"new.{name} IS DISTINCT FROM old.{name}" for name in names)}
        """)
        return changed.to_arrow_table().cast(schema(view))


def _compact(folder: Path, view: View) -> None:
    """Rewrite a history as one file in the view's schema. New features are null in old rows."""
    files, new_schema = sorted(folder.glob("*.parquet")), schema(view)
    with replacing(files[-1]) as partial, pq.ParquetWriter(partial, new_schema) as writer:
        for file in files:
            for batch in pq.ParquetFile(file).iter_batches():
                columns = [
                    batch[field.name].cast(field.type, safe=False)
                    if field.name in batch.schema.names
                    else pa.nulls(len(batch), field.type)
                    for field in new_schema
                ]
                writer.write_batch(pa.record_batch(columns, new_schema))
            file.unlink()
