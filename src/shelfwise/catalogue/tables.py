"""The canonical tables: what import writes and every later stage reads."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfwise.arrays import Array
from shelfwise.books import TAG_KINDS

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


@dataclass(frozen=True)
class Catalogue:
    """Missing text is None, a missing number NaN. Lists are tuples, and a missing one is empty."""

    books: pd.DataFrame
    works: pd.DataFrame
    events: pd.DataFrame
    readers: pd.DataFrame
    links: pd.DataFrame
    linked_tags: pd.DataFrame
    rating_scale: tuple[float, float] | None
    """The lowest and highest rating that a reader can give; None where nobody rates."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = _frames(lambda name: pq.read_table(folder / f"{name}.parquet"))
        scale = json.loads((folder / "rating_scale.json").read_text())
        return cls(**tables, rating_scale=scale and tuple(scale))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in SCHEMAS:
            # An erasure saves over a published release, which must survive a crash meanwhile.
            pq.write_table(self._arrow(name), partial := folder / f"{name}.partial")
            partial.replace(folder / f"{name}.parquet")
        partial.write_text(json.dumps(self.rating_scale))
        partial.replace(folder / "rating_scale.json")

    def as_stored(self) -> Self:
        """With exactly the types that saving and loading would give."""
        return replace(self, **_frames(self._arrow))

    def _arrow(self, name: str) -> pa.Table:
        frame, schema = getattr(self, name), SCHEMAS[name]
        others = [(column, TEXT) for column in frame.columns if column not in schema.names]
        fields = pa.schema([*schema, *others])
        # A column with no value at all has whichever type pandas fancied.
        columns = [
            pa.array(frame[field.name], field.type, from_pandas=True)
            if frame[field.name].first_valid_index() is not None
            else pa.nulls(len(frame), field.type)
            for field in fields
        ]
        return pa.table(columns, schema=fields)


def _frames(table_named: Callable[[str], pa.Table]) -> dict[str, pd.DataFrame]:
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

    frames = {name: frame(table_named(name)) for name in SCHEMAS}
    pa.default_memory_pool().release_unused()
    return frames
