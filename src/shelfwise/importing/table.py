"""Rows of text, whichever kind of file or database they came from."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shelfwise.arrays import Array
from shelfwise.importing.columns import KnownDataSet, known_data_set, resolve
from shelfwise.importing.limits import MAX_CELL, max_characters
from shelfwise.settings.sections import SourceSettings

Row = tuple[int, Sequence[str]]
"""A line number, counted from 1, and the cells on it."""

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Sheet:
    """A table that has been opened but not read."""

    name: str
    header: Sequence[str]
    rows: Iterable[Row]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    """Trimmed text, indexed by line. An empty cell, or a column that is not there, is ""."""

    name: str
    cells: pd.DataFrame
    """The recognised columns, under our names. A cell of `isbn` joins all the ISBN columns."""
    others: pd.DataFrame
    data_set: KnownDataSet
    broken: dict[int, str] = field(default_factory=dict)
    """Lines that are no row of this table, and why."""

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def __getitem__(self, column: str) -> pd.Series:
        if column in self.cells:
            return self.cells[column]
        return pd.Series("", self.cells.index, "string[pyarrow]", name=column)


def load(sheet: Sheet, kind: str, settings: SourceSettings, required: Sequence[str]) -> Table:
    places = resolve(kind, sheet.name, sheet.header, settings, required)
    used = {place for several in places.values() for place in several}
    # Only books keep columns that we don't know: a reader's may be private.
    unknown = [p for p, name in enumerate(sheet.header) if name and p not in used]
    others = unknown if kind == "books" else []
    limits = {place: max_characters(name) for name, own in places.items() for place in own}
    frame, broken = read_cells(sheet, limits | dict.fromkeys(others, MAX_CELL))
    cells = pd.DataFrame(index=frame.index)
    for column, (first, *more) in places.items():
        cells[column] = frame[first]
        for place in more:
            cells[column] = (cells[column] + ";" + frame[place]).str.strip(";")
    kept = frame[others].set_axis([sheet.header[place] for place in others], axis=1)
    return Table(sheet.name, cells, kept, known_data_set(sheet.header), broken)


def read_cells(sheet: Sheet, limits: Mapping[int, int]) -> tuple[pd.DataFrame, dict[int, str]]:
    """The columns at the places in `limits`, and the lines that were left out, with the reason.

    `limits` gives the most characters that a cell of each of those columns may have.
    """
    broken: dict[int, str] = {}
    rows = _fitted(sheet, broken)
    lines: list[Array] = [np.empty(0, np.int64)]
    chunks: dict[int, list[pa.Array]] = {place: [] for place in limits}
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        lines.append(np.array([line for line, _ in batch]))
        for place, chunk in chunks.items():
            column = pa.array([cells[place] for _, cells in batch], pa.large_string())
            chunk.append(pc.utf8_trim_whitespace(column))
    columns = {
        place: pd.arrays.ArrowStringArray(pa.chunked_array(chunk, pa.large_string()))
        for place, chunk in chunks.items()
    }
    frame = pd.DataFrame(columns, index=np.concatenate(lines))
    for place, limit in limits.items():
        if (too_long := (frame[place].str.len() > limit).to_numpy(bool)).any():
            reason = f"a cell of {sheet.header[place][:40]!r} has over {limit:,} characters"
            broken |= dict.fromkeys(frame.index[too_long].tolist(), reason)
            frame = frame[~too_long]
    return frame, broken


def _fitted(sheet: Sheet, broken: dict[int, str]) -> Iterator[Row]:
    """Rows as wide as the header. Empty rows, and the header said again, are not rows."""
    header, width = list(sheet.header), len(sheet.header)
    for line, cells in sheet.rows:
        if not "".join(cells).strip() or cells == header:
            continue
        if len(cells) == width:
            yield line, cells
        elif "".join(cells[width:]).strip():
            broken[line] = "more cells than the header has; quote text that holds the separator"
        else:
            yield line, [*cells, *[""] * width][:width]


def as_text(value: object) -> str:
    """A typed cell, as it would be written in a CSV file."""
    match value:
        case str():
            return value
        case None:
            return ""
        case float() | Decimal():
            number = float(value)
            if math.isnan(number):
                return ""
            return str(int(value)) if number.is_integer() and abs(number) < 1e30 else str(number)
        case date():
            return value.isoformat()
        case bytes():
            # A BIT(1) column comes as one byte, and a binary UUID as sixteen.
            text = value.decode(errors="replace")
            if len(value) == 1 and value[0] < 2:
                return str(value[0])
            return text if text.isprintable() and "\ufffd" not in text else value.hex()
        case list() | tuple():
            return json.dumps(list(map(as_text, value)), ensure_ascii=False) if value else ""
    return str(value)


def each(column: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """`function` of every cell, called once for each distinct value."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    results = np.fromiter(map(function, distinct.to_numpy(object)), object, len(distinct))
    return pd.Series(results[codes], column.index, object, name=column.name)
