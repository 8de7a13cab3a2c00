"""How other works with a book's author, series, publisher, words and tags were received.

Every statistic is fitted once without each fold of works, and once on them all. A book reads
the fit that leaves out its work's fold, so its own rating never reaches it in any edition; a new
work reads the fit on all. (Leaving out only the one work would not do: within a large group,
the mean of the others falls exactly as one's own rating rises, and trees find that out.)
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from shelfwise.arrays import Array, load_arrays, save_arrays, text_hashes
from shelfwise.features.traits import KINDS, Traits

FOLDS = 10
EVERY_FOLD = FOLDS
"""In place of a fold, for a work that the catalogue lacks."""

PARTS = {
    "people": ("author", "contributors", "series", "author_publisher", "namesake"),
    "publisher": ("publisher", "publisher_words", "publisher_length", "imprints"),
    "title": ("title_words",),
    "tags": ("tags", "tag_words"),
    "edition": ("length", "period", "language"),
}
"""The parts of the ridge regression's score. Each is a feature."""

HIT_GROUPS = ("series", "publisher")


def folds_of(work_ids: Sequence[str]) -> Array:
    """The same for a work in every build."""
    return (text_hashes(work_ids) % FOLDS).astype(np.intp)


@dataclass(frozen=True)
class Precedents:
    """For each kind of trait, `hashes` in order and tables of one row a trait, one column a fit.

    Any kind has ridge `effects`; GROUPS also have the `rating` and number of their rated `works`.
    """

    kinds: Mapping[str, Mapping[str, Array]]

    @classmethod
    def load(cls, artifacts: Path) -> Self:
        return cls({kind: load_arrays(artifacts / "precedents" / kind) for kind in KINDS})

    def save(self, artifacts: Path) -> None:
        for kind, tables in self.kinds.items():
            save_arrays(artifacts / "precedents" / kind, **tables)

    def columns(self, traits: Mapping[str, Traits], folds: Array) -> dict[str, Array]:
        """The view's columns for books with these traits. No precedent means a missing value."""
        size, columns, scores = len(folds), {}, {}
        for kind, tables in self.kinds.items():
            rows, known, weights = look_up(tables["hashes"], traits[kind])
            cells = known, folds[rows]
            scores[kind] = np.bincount(rows, weights * tables["effects"][cells], size)
            for name in tables.keys() - {"hashes", "effects"}:
                columns[f"{kind}_{name}"] = np.full(size, np.nan)
                columns[f"{kind}_{name}"][rows] = tables[name][cells]
        for part, kinds in PARTS.items():
            score = sum(scores[kind] for kind in kinds)
            columns[f"{part}_score"] = np.where(score == 0, np.nan, score)
        return columns


def look_up(hashes: Array, traits: Traits) -> tuple[Array, Array, Array]:
    """For each trait in `hashes`: its book, its place, and its share of that book's unit vector.

    Unknown traits take their share too, so that a book weighs the same in the catalogue or not.
    """
    places = hashes.searchsorted(traits.hashes)
    known = places < len(hashes)
    known[known] = hashes[places[known]] == traits.hashes[known]
    rows = traits.rows[known]
    return rows, places[known], np.bincount(traits.rows)[rows] ** -0.5
