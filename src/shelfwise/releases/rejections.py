"""The readers that an import's saved report names."""

import csv
import re
from collections.abc import Set
from pathlib import Path

from shelfwise.spreadsheets import defused, write_csv


def rejected_readers(folder: Path) -> set[str]:
    """With and without the apostrophes that keep an id from being read as a formula."""
    header, *rows = _read(folder)
    cells = {row[header.index("reader_id")] for row in rows}
    return cells | {re.sub(r"(^|[;\t\r\n])'", r"\1", cell) for cell in cells}


def drop_rejections(folder: Path, readers: Set[str]) -> None:
    header, *rows = _read(folder)
    written = set(map(defused, readers))
    kept = [row for row in rows if row[header.index("reader_id")] not in written]
    if len(kept) < len(rows):
        write_csv(partial := folder / "rejected.partial", header, kept)
        partial.replace(folder / "rejected.csv")


def _read(folder: Path) -> list[list[str]]:
    with (folder / "rejected.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))
