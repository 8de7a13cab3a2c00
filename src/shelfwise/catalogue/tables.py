"""The canonical tables: what import writes and every later stage reads."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfwise.arrays import Array
from shelfwise.books import TAG_KINDS
from shelfwise.books.scales import Scale

T = TypeVar("T")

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
            "average_rating": NUMBER,  # these three are the source's own, never derived
            "ratings_count": NUMBER,
            "text_reviews_count": NUMBER,
            "available": pa.bool_(),
            "removed": pa.bool_(),  # gone from the source: never offered, but remembered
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
    # One row per work. Title, authors and publisher are those of its leading edition.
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
            "removed": pa.bool_(),  # every edition is
        }
    ),
    # One row per thing a reader did with a book. With no rating, the event is implicit.
    "events": pa.schema(
        {
            "reader_id": TEXT,
            "book_id": TEXT,
            "work_id": TEXT,
            "rating": NUMBER,
            "timestamp": pa.timestamp("us", "UTC"),
        }
    ),
    # Everybody who is listed or has an event.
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
_SOURCE_PARTS = ("appended", "replaced")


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
    """None where nobody rates."""
    appended: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By table, the rows from `--append` that the main sources lack. The tables include them."""
    replaced: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By table, the main sources' own versions of the appended rows."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = _frames({name: folder / f"{name}.parquet" for name in SCHEMAS}, pq.read_table)
        parts = {
            part: _frames({f.stem: f for f in (folder / part).glob("*.parquet")}, pq.read_table)
            for part in _SOURCE_PARTS
        }
        scale = json.loads((folder / "rating_scale.json").read_text())
        return cls(**tables, **parts, rating_scale=scale and tuple(scale))

    def save(self, folder: Path) -> None:
        """Each file is replaced whole, since an erasure saves over a published release."""
        files = {folder / name: (getattr(self, name), SCHEMAS[name]) for name in SCHEMAS}
        for part in _SOURCE_PARTS:
            for name, frame in getattr(self, part).items():
                files[folder / part / name] = frame, SOURCE_SCHEMAS[name]
        for path, (frame, schema) in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(_arrow(frame, schema), partial := path.with_suffix(".partial"))
            partial.replace(path.with_suffix(".parquet"))
        (partial := folder / "rating_scale.partial").write_text(json.dumps(self.rating_scale))
        partial.replace(folder / "rating_scale.json")

    def as_stored(self) -> Self:
        """With exactly the types that saving and loading would give."""
        tables: dict[str, Any] = _frames(
            {name: name for name in SCHEMAS},
            lambda name: _arrow(getattr(self, name), SCHEMAS[name]),
        )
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
        for part in _SOURCE_PARTS:
            if name in (frames := getattr(self, part)):
                changes[part] = {**frames, name: change(frames[name])}
        return replace(self, **changes)

    def filtered(self, name: str, keep: Callable[[pd.DataFrame], pd.Series | Array]) -> Self:
        return self.transformed(name, lambda frame: frame[keep(frame)].reset_index(drop=True))


def _arrow(frame: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    others = [(column, TEXT) for column in frame.columns if column not in schema.names]
    fields = pa.schema([*schema, *others])
    # The dtype of a column with no values is arbitrary, and may not convert.
    columns = [
        pa.array(frame[column.name], column.type, from_pandas=True)
        if frame[column.name].first_valid_index() is not None
        else pa.nulls(len(frame), column.type)
        for column in fields
    ]
    return pa.table(columns, schema=fields)


def _frames(sources: Mapping[str, T], read: Callable[[T], pa.Table]) -> dict[str, pd.DataFrame]:
    """Equal texts, and equal lists, are one object throughout, to save memory."""
    known: dict[object, object] = {}

    def shared(values: list[Any]) -> Array:
        return np.fromiter(map(known.setdefault, values, values), object, len(values))

    def texts(column: pa.Array) -> Array:
        coded = column.dictionary_encode()
        distinct = shared([*coded.dictionary.to_numpy(zero_copy_only=False), None])
        cells: Array = distinct[coded.indices.fill_null(-1).to_numpy()]
        return cells

    def convert(column: pa.ChunkedArray) -> Array | pd.Series:
        if column.type == TEXT:
            return texts(column.combine_chunks())
        if column.type == TEXTS:
            lists = column.combine_chunks()
            if not len(lists.values):
                return np.fromiter(repeat(()), object, len(lists))
            items, spans = tuple(texts(lists.values)), pairwise(lists.offsets.to_numpy().tolist())
            return shared([items[start:end] for start, end in spans])
        return column.to_pandas()

    def frame(table: pa.Table) -> pd.DataFrame:
        return pd.DataFrame({name: convert(table[name]) for name in table.column_names}, copy=False)

    frames = {name: frame(read(source)) for name, source in sources.items()}
    pa.default_memory_pool().release_unused()
    return frames
