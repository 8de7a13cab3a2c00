"""The built-in sample: well-known titles, with readers and ratings that are simulated.

The titles and their tags were written by a language model from memory, so page counts and
publishers are approximate. No rating or count here says anything about a real book.
"""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from shelfwise.sample.simulation import simulate
from shelfwise.sample.titles import editions, read_titles

SIMULATED_COLUMN = "simulated"
"""Every book of the sample has this column, so whatever is built from it can say what it is."""


def write_sample(folder: Path, *, readers: int = 1500, seed: int = 0) -> Path:
    """Write books.csv, ratings.csv and readers.csv in the plain format, the same for one seed."""
    titles = read_titles()
    world = simulate(titles, readers, np.random.default_rng(seed))
    books = [
        {**edition, **world.totals[edition["book_id"]], SIMULATED_COLUMN: "true"}
        for title in titles
        for edition in editions(title)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder / "books.csv", books)
    _write(folder / "ratings.csv", world.events)
    _write(folder / "readers.csv", world.readers)
    return folder


def _write(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    first, *rest = rows
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(first), lineterminator="\n")
        writer.writeheader()
        writer.writerows([first, *rest])
