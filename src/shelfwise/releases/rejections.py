"""The readers that an import's saved report names."""

import csv
from collections.abc import Set
from pathlib import Path

from shelfwise.spreadsheets import write_csv


def rejected_readers(folder: Path) -> set[str]:
    header, *rows = _read(folder)
    return {reader for row in rows for reader in _spellings(row[header.index("reader_id")])}


def drop_rejections(folder: Path, readers: Set[str]) -> None:
    header, *rows = _read(folder)
    kept = [row for row in rows if not readers & _spellings(row[header.index("reader_id")])]
    if len(kept) < len(rows):
        write_csv(partial := folder / "rejected.partial", header, kept)
        partial.replace(folder / "rejected.csv")


def _read(folder: Path) -> list[list[str]]:
    with (folder / "rejected.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def _spellings(cell: str) -> set[str]:
    """An id that looks like a formula was written with an apostrophe before it."""
    return {cell, cell.removeprefix("'")}
