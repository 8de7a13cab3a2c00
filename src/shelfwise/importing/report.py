"""What an import read, repaired and rejected."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from shelfwise.books.text import clean_text, is_blank
from shelfwise.importing.table import TextTable, map_unique
from shelfwise.spreadsheets import write_csv

_MAX_VALUE_LENGTH = 200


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
    """Row counts of one table, by reason: `read` is `kept` plus all `rejected`."""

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
            lines += [f"  rejected {n:,}: {reason}" for reason, n in table.rejected.most_common()]
            lines += [f"  repaired {n:,}: {reason}" for reason, n in table.repaired.most_common()]
        return lines + self.notes

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tables = [vars(table) | {"kept": table.kept} for table in self.tables]
        summary = json.dumps({"tables": tables, "notes": self.notes}, indent=2)
        (folder / "report.json").write_text(summary)
        write_csv(folder / "rejected.csv", Problem._fields, sorted(self.problems))


class TableCleaner:
    """Cleans one table, and records each rejected row and lost value in the report."""

    def __init__(self, table: TextTable, kind: str, report: ImportReport) -> None:
        self.table = table
        self._problems = report.problems
        self._counts = TableReport(table.name, kind, len(table.cells) + len(table.bad_lines))
        self._counts.rejected.update(table.bad_lines.values())
        report.tables.append(self._counts)
        for line, reason in table.bad_lines.items():
            self._problems.append(Problem(table.name, line, "rejected", reason, "", ""))

    def reject(self, rows: pd.Series, reason: str, column: str | None = None) -> None:
        """Drop the rows in the boolean mask `rows`, and report their value of `column`."""
        if count := self._add_problems(rows, "rejected", reason, column):
            self._counts.rejected[reason] += count
            keep = ~self.table.cells.index.isin(rows.index[rows])
            cells, extra = self.table.cells[keep], self.table.extra[keep]
            self.table = replace(self.table, cells=cells, extra=extra)

    def report_lost_values(self, rows: pd.Series, reason: str, column: str) -> None:
        """Report that the rows in the mask are kept, but that their value of `column` is not."""
        self.count_repairs(self._add_problems(rows, "kept", reason, column), reason)

    def count_repairs(self, count: int, reason: str) -> None:
        if count:
            self._counts.repaired[reason] += int(count)

    def parse(self, column: str, parser: Callable[[str], Any]) -> pd.Series:
        """The column's parsed values, None where blank or invalid. Invalid cells are reported."""
        cells = self.table[column]
        parsed = map_unique(cells, lambda text: None if is_blank(text) else parser(text))
        self.report_unparsed(column, parsed.isna())
        return parsed

    def report_unparsed(self, column: str, missing: pd.Series) -> None:
        """Report the cells of `column` that are not blank, but are `missing` after parsing."""
        invalid = ~map_unique(self.table[column][missing], is_blank).astype(bool)
        self.report_lost_values(invalid, f"impossible or unreadable {column}, now missing", column)

    def _add_problems(self, rows: pd.Series, outcome: str, reason: str, column: str | None) -> int:
        lines = self.table.cells.index.intersection(rows.index[rows])
        values = self.table[column].loc[lines].str[:_MAX_VALUE_LENGTH].tolist() if column else None
        readers = map(clean_text, self.table["reader_id"].loc[lines])
        self._problems += [
            Problem(self.table.name, line, outcome, reason, value, reader)
            for line, value, reader in zip(lines, values or repeat(""), readers, strict=False)
        ]
        return len(lines)
