"""What an import read, repaired and rejected."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from shelfwise.books.text import is_blank, tidy
from shelfwise.importing.table import Table, each
from shelfwise.spreadsheets import write_csv

_LONGEST_VALUE = 200


class Problem(NamedTuple):
    """A line of rejected.csv. It holds the faulty value, never the whole row."""

    source: str
    line: int
    outcome: str
    """Either "rejected", or "kept" where the row stays and only this value is lost."""
    reason: str
    value: str
    reader_id: str


@dataclass
class TableReport:
    """The account of one table, kept as it is cleaned: `read` is `kept` plus all `rejected`."""

    name: str
    kind: str
    read: int
    rejected: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)

    @property
    def kept(self) -> int:
        return self.read - self.rejected.total()


@dataclass
class ImportReport:
    tables: list[TableReport] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        lines = []
        for table in self.tables:
            lines.append(
                f"{table.name} ({table.kind.replace('_', ' ')}): {table.read:,} rows read, "
                f"{table.kept:,} kept, {table.rejected.total():,} rejected"
            )
            lines += [f"  rejected {n:,}: {why}" for why, n in table.rejected.most_common()]
            lines += [f"  repaired {n:,}: {why}" for why, n in table.repaired.most_common()]
        return lines + self.notes

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tables = [vars(table) | {"kept": table.kept} for table in self.tables]
        summary = json.dumps({"tables": tables, "notes": self.notes}, indent=2)
        (folder / "report.json").write_text(summary)
        write_csv(folder / "rejected.csv", Problem._fields, sorted(self.problems))


class TableCleaner:
    """Cleans one table's columns, and enters in the report whatever that loses."""

    def __init__(self, table: Table, kind: str, report: ImportReport) -> None:
        self.table = table
        self._problems = report.problems
        self._account = TableReport(table.name, kind, len(table.cells) + len(table.broken))
        self._account.rejected.update(table.broken.values())
        report.tables.append(self._account)
        self._problems += [
            Problem(table.name, line, "rejected", why, "", "") for line, why in table.broken.items()
        ]

    def reject(self, rows: pd.Series, reason: str, column: str | None = None) -> None:
        """Leave out the rows that are marked, quoting their `column`."""
        if lines := self._enter(rows, "rejected", reason, column):
            self._account.rejected[reason] += lines
            keep = ~self.table.cells.index.isin(rows.index[rows])
            cells, others = self.table.cells[keep], self.table.others[keep]
            self.table = replace(self.table, cells=cells, others=others)

    def lose(self, rows: pd.Series, reason: str, column: str) -> None:
        """The marked rows are kept, but their value in `column` could not be."""
        self.repair(self._enter(rows, "kept", reason, column), reason)

    def repair(self, rows: int, what: str) -> None:
        if rows:
            self._account.repaired[what] += int(rows)

    def parse(self, column: str, parser: Callable[[str], Any]) -> pd.Series:
        """The column's values: None where a cell is blank, or is nonsense and is reported."""
        cells = self.table[column]
        parsed = each(cells, lambda text: None if is_blank(text) else parser(text))
        self.check(column, parsed.isna())
        return parsed

    def check(self, column: str, missing: pd.Series) -> None:
        """Report the cells of `column` that are `missing` though something was written there."""
        written = ~each(self.table[column][missing], is_blank).astype(bool)
        self.lose(written, f"impossible or unreadable {column}, now missing", column)

    def _enter(self, rows: pd.Series, outcome: str, reason: str, column: str | None) -> int:
        lines = self.table.cells.index.intersection(rows.index[rows])
        values = self.table[column].loc[lines].str[:_LONGEST_VALUE].tolist() if column else None
        readers = map(tidy, self.table["reader_id"].loc[lines])
        self._problems += [
            Problem(self.table.name, line, outcome, reason, value, reader)
            for line, value, reader in zip(lines, values or repeat(""), readers, strict=False)
        ]
        return len(lines)
