"""Appended rows: applied to the current tables, and again to each later read of the main sources.

An appended value changes only its own cell, and lasts until the main sources change that cell. An
appended row lasts until the main sources have listed it and then drop it. This is a three-way
merge, whose base is `Catalogue.replaced`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.tables import Catalogue

KEYS: Mapping[str, list[str]] = {
    "books": ["book_id"],
    "events": ["reader_id", "book_id", "timestamp"],
    "readers": ["reader_id"],
    "links": ["isbn"],
    "linked_tags": ["work_key"],
}


@dataclass(frozen=True)
class AppendedRows:
    """An import's `Catalogue.appended` and `Catalogue.replaced`, updated table by table."""

    appended: dict[str, pd.DataFrame] = field(default_factory=dict)
    replaced: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self:
        return cls(dict(catalogue.appended), dict(catalogue.replaced))

    def append(self, table: str, current: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """`current` with `rows` upserted. The rows that change anything are stored."""
        if rows.empty:
            return current
        keys = KEYS[table]
        earlier = self.appended.get(table, rows.iloc[:0])
        newly_appended = rows[_positions(rows, earlier, keys) == NO_ROW]
        originals = current[_positions(current, newly_appended, keys) != NO_ROW]
        base = _concat(self.replaced.get(table, originals.iloc[:0]), originals)
        self._store_differences(table, upsert(earlier, rows, keys), base)
        return upsert(current, rows, keys)

    def reapply(self, table: str, source: pd.DataFrame) -> pd.DataFrame:
        """The main sources' rows, with the appended values that they have not changed since."""
        if table not in self.appended:
            return source
        keys, rows, base = KEYS[table], self.appended[table].copy(), self.replaced[table]
        in_base, in_source = _positions(rows, base, keys), _positions(rows, source, keys)
        for column in rows.columns.drop(keys):
            changed = _cells(base, column, in_base) != _cells(source, column, in_source)
            rows[column] = rows[column].where(~changed, None)
        dropped = (in_base != NO_ROW) & (in_source == NO_ROW)
        self._store_differences(table, rows[~dropped], source)
        return upsert(source, self.appended[table], keys) if table in self.appended else source

    def _store_differences(self, table: str, rows: pd.DataFrame, base: pd.DataFrame) -> None:
        """Keep the rows that are new or differ from `base`, and the base's versions of them."""
        keys = KEYS[table]
        positions = _positions(rows, base, keys)
        differs = positions == NO_ROW
        for column in rows.columns.drop(keys):
            values = _cells(rows, column, np.arange(len(rows)))
            differs |= pd.notna(values) & (values != _cells(base, column, positions))
        self.appended.pop(table, None)
        self.replaced.pop(table, None)
        if differs.any():
            self.appended[table] = rows[differs].reset_index(drop=True)
            originals = positions[differs & (positions != NO_ROW)]
            self.replaced[table] = base.iloc[originals].reset_index(drop=True)


def upsert(frame: pd.DataFrame, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Update the rows of `frame` that match `rows` on `keys`, and append the other `rows`.

    A missing value in `rows` changes nothing.
    """
    positions = _positions(rows, frame, keys)
    result = _concat(frame, rows[positions == NO_ROW])
    for column in rows.columns.drop(keys):
        values = _cells(rows, column, np.arange(len(rows)))
        to_update = (positions != NO_ROW) & pd.notna(values)
        cells = result[column].to_numpy(copy=True)
        cells[positions[to_update]] = values[to_update]
        result[column] = cells
    return result


def _positions(rows: pd.DataFrame, frame: pd.DataFrame, keys: list[str]) -> Array:
    """For each of `rows`, the position in `frame` of the row with the same keys, or NO_ROW."""
    if rows.empty or frame.empty:
        return np.full(len(rows), NO_ROW)
    # A join on the first key alone is quick, and usually leaves few rows.
    candidates = np.flatnonzero(frame[keys[0]].isin(rows[keys[0]]))
    indexed = frame[keys].iloc[candidates].assign(position=candidates).drop_duplicates(keys)
    return np.asarray(rows[keys].merge(indexed, how="left").position.fillna(NO_ROW), np.int64)


def _cells(frame: pd.DataFrame, column: str, positions: Array) -> Array:
    """An object array of a column's cells, with None for NO_ROW and for every missing value."""
    cells = np.full(len(positions), None, object)
    if column in frame:
        found = frame[column].iloc[positions[positions != NO_ROW]].astype(object)
        present = found.notna().to_numpy() & np.array([cell != () for cell in found], bool)
        cells[np.flatnonzero(positions != NO_ROW)[present]] = found.to_numpy()[present]
    return cells


def _concat(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The rows of both, in the columns of both, and in the dtypes of `first` where it has rows."""
    dtypes = second.dtypes.to_dict() | (first.dtypes.to_dict() if len(first) else {})
    columns = list(dict.fromkeys([*first.columns, *second.columns]))
    dtypes = {column: dtypes.get(column, object) for column in columns}
    parts = (frame.reindex(columns=columns).astype(dtypes) for frame in (first, second))
    return pd.concat(parts, ignore_index=True)
