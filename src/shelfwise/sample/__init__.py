"""The built-in sample: well-known titles, with readers and ratings that are simulated.

The titles and their tags were written by a language model from memory, so page counts and
publishers are approximate. No rating or count here says anything about a real book.
"""

from pathlib import Path

from shelfwise.sample.simulation import simulate
from shelfwise.spreadsheets import write_csv

SIMULATED_COLUMN = "simulated"
"""Every book of the sample has this column, so that a release built from it can be labelled."""


def write_sample(folder: Path, *, readers: int = 1500, seed: int = 0) -> Path:
    """Write books.csv, ratings.csv and readers.csv. One seed always gives the same bytes."""
    tables = simulate(readers, seed)
    tables["books"] = [book | {SIMULATED_COLUMN: "true"} for book in tables["books"]]
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        write_csv(folder / f"{name}.csv", list(rows[0]), (row.values() for row in rows))
    return folder
