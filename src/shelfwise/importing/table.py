"""Tables of text: the common form of every file format and database."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shelfwise.arrays import Array
from shelfwise.errors import InputError
from shelfwise.importing import columns
from shelfwise.importing.limits import MAX_CELL, max_characters
from shelfwise.settings.sections import SourceSettings

Row = tuple[int, Sequence[str]]
"""A line number, counted from 1, and the cells on it."""

_BATCH_ROWS = 20_000


@dataclass(frozen=True)
class RawTable:
    """A table that has been opened but not read."""

    name: str
    header: Sequence[str]
    rows: Iterable[Row]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class TextTable:
    """Trimmed text, indexed by line number. An empty cell, or an absent column, is ""."""

    name: str
    cells: pd.DataFrame
    """The recognised columns, by field name. A cell of `isbn` joins all the ISBN columns."""
    extra: pd.DataFrame
    """The unrecognised columns, which are kept only for books: a reader's may be private."""
    data_set: columns.KnownDataSet
    bad_lines: dict[int, str]
    """The reason for each line number that could not be read as a row."""

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def __getitem__(self, column: str) -> pd.Series:
        if column in self.cells:
            return self.cells[column]
        return pd.Series("", self.cells.index, "string[pyarrow]", name=column)


def load_table(
    raw: RawTable, kind: str, settings: SourceSettings, required: Sequence[str]
) -> TextTable:
    positions = columns.resolve_columns(kind, raw.name, raw.header, settings, required)
    extra = columns.unmatched_positions(raw.header, positions) if kind == "books" else []
    if kind == "books":  # A user's feature view may read a `blurb` or `summary` under that name.
        described = positions.get("description", ())
        extra += [p for p in described if columns.name_key(raw.header[p]) != "description"]
    limits = {p: max_characters(name) for name, group in positions.items() for p in group}
    frame, bad_lines = read_cells(raw, limits | dict.fromkeys(extra, MAX_CELL))
    cells = pd.DataFrame(index=frame.index)
    for column, (first, *more) in positions.items():
        cells[column] = frame[first]
        for position in more:
            cells[column] = (cells[column] + ";" + frame[position]).str.strip(";")
    extra_cells = frame[extra].set_axis([raw.header[position] for position in extra], axis=1)
    return TextTable(raw.name, cells, extra_cells, columns.known_data_set(raw.header), bad_lines)


def read_cells(raw: RawTable, limits: Mapping[int, int]) -> tuple[pd.DataFrame, dict[int, str]]:
    """The columns at the positions in `limits`, and the reason for each line that was left out.

    `limits` gives the most characters that a cell of each of those columns may have.
    """
    bad_lines: dict[int, str] = {}
    rows = _padded_rows(raw, bad_lines)
    lines: list[Array] = [np.empty(0, np.int64)]
    chunks: dict[int, list[pa.Array]] = {position: [] for position in limits}
    for batch in batched(rows, _BATCH_ROWS):
        lines.append(np.array([line for line, _ in batch]))
        for position, chunk in chunks.items():
            column = pa.array([cells[position] for _, cells in batch], pa.large_string())
            chunk.append(pc.utf8_trim_whitespace(column))
    arrays = {
        position: pd.arrays.ArrowStringArray(pa.chunked_array(chunk, pa.large_string()))
        for position, chunk in chunks.items()
    }
    frame = pd.DataFrame(arrays, index=np.concatenate(lines))
    for position, limit in limits.items():
        if (too_long := (frame[position].str.len() > limit).to_numpy(bool)).any():
            reason = f"a cell of {raw.header[position][:40]!r} has over {limit:,} characters"
            bad_lines |= dict.fromkeys(frame.index[too_long].tolist(), reason)
            frame = frame[~too_long]
    return frame, bad_lines


def raise_if_bad(name: str, bad_lines: Mapping[int, str]) -> None:
    for line, reason in bad_lines.items():
        raise InputError(f"{name}, line {line}: {reason}.")


def _padded_rows(raw: RawTable, bad_lines: dict[int, str]) -> Iterator[Row]:
    """Rows as wide as the header. Empty rows and repeated headers are skipped."""
    header, width = list(raw.header), len(raw.header)
    for line, cells in raw.rows:
        if not "".join(cells).strip() or cells == header:
            continue
        if len(cells) == width:
            yield line, cells
        elif "".join(cells[width:]).strip():
            bad_lines[line] = "more cells than the header has; quote text that holds the separator"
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


def map_unique(column: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """`function` of every cell, called once for each distinct value."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    results = np.fromiter(map(function, distinct.to_numpy(object)), object, len(distinct))
    return pd.Series(results[codes], column.index, object, name=column.name)
