"""The canonical tables: what import writes and every later stage reads."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfwise.arrays import Array
from shelfwise.atomic import replacing
from shelfwise.books import TAG_KINDS
from shelfwise.books.scales import Scale

TEXT = pa.string()
TEXTS = pa.list_(TEXT)
# Whole numbers are floats too, so that missing is NaN in every numeric column.
NUMBER = pa.float64()

SCHEMAS = {
    # One row per edition. The source's other columns follow these, as text.
    "books": pa.schema(
        {
            "book_id": TEXT,
            "work_id": TEXT,
            "title": TEXT,
            "authors": TEXTS,  # as they are shown
            "author_ids": TEXTS,  # normalised, in the same order
            "isbn": TEXT,  # 13 digits
            "publisher": TEXT,
            "publisher_id": TEXT,
            "year": NUMBER,
            "pages": NUMBER,
            "language": TEXT,  # ISO 639-1 where the language has such a code
            "format": TEXT,
            "audience": TEXT,
            "description": TEXT,  # plain text, with a line break between paragraphs
            "average_rating": NUMBER,  # these three are the source's own, never derived
            "ratings_count": NUMBER,
            "text_reviews_count": NUMBER,
            "available": pa.bool_(),
            "removed": pa.bool_(),  # gone from the source: kept, but never recommended
        }
    ),
    # For each book, the source's own values of the columns that grouping replaces or moves.
    "listings": pa.schema(
        {
            "book_id": TEXT,
            "work_id": TEXT,
            "series": TEXT,
            "series_position": NUMBER,
            **dict.fromkeys(TAG_KINDS, TEXTS),
            "available": NUMBER,  # 1, 0, or missing where the source does not say
        }
    ),
    # One row per work. Title, authors and publisher are those of its most rated edition.
    "works": pa.schema(
        {
            "work_id": TEXT,
            "title": TEXT,
            "authors": TEXTS,
            "author_ids": TEXTS,
            "author_id": TEXT,  # the first author
            "publisher_id": TEXT,
            "year": NUMBER,  # of the earliest edition
            "series": TEXT,
            "series_id": TEXT,
            "series_position": NUMBER,
            **dict.fromkeys(TAG_KINDS, TEXTS),
            "removed": pa.bool_(),  # all its editions are removed
        }
    ),
    # One row per rating, loan or purchase. With no rating, the event is implicit.
    "events": pa.schema(
        {
            "reader_id": TEXT,
            "book_id": TEXT,
            "work_id": TEXT,
            "rating": NUMBER,
            "timestamp": pa.timestamp("us", "UTC"),
        }
    ),
    # Every reader who is in a readers table or has an event.
    "readers": pa.schema({"reader_id": TEXT, "age": NUMBER, "location": TEXT}),
    # Open Library's work for an ISBN, and those works' tags, in the catalogue or not.
    "links": pa.schema({"isbn": TEXT, "work_key": TEXT}),
    "linked_tags": pa.schema({"work_key": TEXT, **dict.fromkeys(TAG_KINDS, TEXTS)}),
}

# The rows of a source, before books are grouped into works. Appended rows are kept in this form.
SOURCE_SCHEMAS = {
    "books": pa.schema(
        {
            column.name: column.type
            for column in [*SCHEMAS["books"], *SCHEMAS["listings"]]
            if column.name not in ("author_ids", "publisher_id", "removed")
        }
    ),
    "events": SCHEMAS["events"].remove(SCHEMAS["events"].get_field_index("work_id")),
    **{name: SCHEMAS[name] for name in ("readers", "links", "linked_tags")},
}
_APPEND_FIELDS = ("appended", "replaced")


@dataclass(frozen=True)
class Catalogue:
    """Missing text is None, a missing number NaN. Lists are tuples, and a missing one is empty."""

    books: pd.DataFrame
    listings: pd.DataFrame
    works: pd.DataFrame
    events: pd.DataFrame
    readers: pd.DataFrame
    links: pd.DataFrame
    linked_tags: pd.DataFrame
    rating_scale: Scale | None
    """None if there are no ratings."""
    appended: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By table, the rows from `--append` that the main sources lack. The tables include them."""
    replaced: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By table, the main sources' own versions of the appended rows."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        def read(files: Iterable[Path]) -> dict[str, pd.DataFrame]:
            paths = {file.stem: file for file in files}
            return _to_frames(paths, lambda name: pq.read_table(paths[name]))

        tables = read(folder / f"{name}.parquet" for name in SCHEMAS)
        parts = {part: read((folder / part).glob("*.parquet")) for part in _APPEND_FIELDS}
        scale = json.loads((folder / "rating_scale.json").read_text())
        return cls(**tables, **parts, rating_scale=scale and tuple(scale))

    def save(self, folder: Path) -> None:
        """Each file is replaced whole, since an erasure saves over a published release."""
        files = {folder / name: (getattr(self, name), SCHEMAS[name]) for name in SCHEMAS}
        for part in _APPEND_FIELDS:
            for name, frame in getattr(self, part).items():
                files[folder / part / name] = frame, SOURCE_SCHEMAS[name]
        for path, (frame, schema) in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path.with_suffix(".parquet")) as partial:
                pq.write_table(_to_arrow(frame, schema), partial)
        with replacing(folder / "rating_scale.json") as partial:
            partial.write_text(json.dumps(self.rating_scale))

    def as_stored(self) -> Self:
        """With exactly the types that saving and loading would give."""
        tables = _to_frames(SCHEMAS, lambda name: _to_arrow(getattr(self, name), SCHEMAS[name]))
        return replace(self, **tables)

    def row_counts(self) -> dict[str, int]:
        return {
            "books": int((~self.books.removed).sum()),
            "works": int((~self.works.removed).sum()),
            "readers": len(self.readers),
            "events": len(self.events),
            "ratings": int(self.events.rating.count()),
        }

    def transformed(self, name: str, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Self:
        """With `change` applied to a table and to its appended and replaced rows."""
        changes: dict[str, Any] = {name: change(getattr(self, name))}
        for part in _APPEND_FIELDS:
            if name in (frames := getattr(self, part)):
                changes[part] = {**frames, name: change(frames[name])}
        return replace(self, **changes)

    def filtered(self, name: str, keep: Callable[[pd.DataFrame], pd.Series | Array]) -> Self:
        return self.transformed(name, lambda frame: frame[keep(frame)].reset_index(drop=True))


def _to_arrow(frame: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    extra = [(column, TEXT) for column in frame.columns if column not in schema.names]
    fields = pa.schema([*schema, *extra])
    # The dtype of a column with no values is arbitrary, and may not convert.
    columns = [
        pa.array(frame[column.name], column.type, from_pandas=True)
        if frame[column.name].first_valid_index() is not None
        else pa.nulls(len(frame), column.type)
        for column in fields
    ]
    return pa.table(columns, schema=fields)


def _to_frames(names: Iterable[str], read: Callable[[str], pa.Table]) -> dict[str, pd.DataFrame]:
    """The named tables as DataFrames. Equal strings and equal lists are interned to save memory."""
    pool: dict[object, object] = {}

    def interned(values: list[Any]) -> Array:
        return np.fromiter(map(pool.setdefault, values, values, strict=True), object, len(values))

    def texts(column: pa.Array) -> Array:
        encoded = column.dictionary_encode()
        distinct = interned([*encoded.dictionary.to_numpy(zero_copy_only=False), None])
        cells: Array = distinct[encoded.indices.fill_null(-1).to_numpy()]
        return cells

    def convert(column: pa.ChunkedArray) -> Array | pd.Series:
        if column.type == TEXT:
            return texts(column.combine_chunks())
        if column.type == TEXTS:
            lists = column.combine_chunks()
            if not len(lists.values):
                return np.fromiter(repeat(()), object, len(lists))
            items, spans = tuple(texts(lists.values)), pairwise(lists.offsets.to_numpy().tolist())
            return interned([items[start:end] for start, end in spans])
        return column.to_pandas()

    def frame(table: pa.Table) -> pd.DataFrame:
        return pd.DataFrame({name: convert(table[name]) for name in table.column_names}, copy=False)

    frames = {name: frame(read(name)) for name in names}
    pa.default_memory_pool().release_unused()
    return frames
