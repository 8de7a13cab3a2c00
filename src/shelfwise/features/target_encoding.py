"""How other works with a book's author, series, publisher, words and tags were received.

Every statistic is fitted once without each fold of works, and once on them all. A book reads
the fit that leaves out its work's fold, so its own rating never reaches it in any edition; a new
work reads the fit on all. (Leaving out only the one work would not do: within a large group,
the mean of the others falls exactly as one's own rating rises, and trees find that out.)
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shelfwise.arrays import Array, text_hashes
from shelfwise.features.tokens import HashedTokens

ENCODER_FOLDER = "target_encoder"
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
class TargetEncoder:
    """For each kind of trait, `hashes` in order and tables of one row a trait, one column a fit.

    Any kind has ridge `effects`; GROUPS also have the `rating` and number of their rated `works`.
    """

    kinds: Mapping[str, Mapping[str, Array]]

    def columns(self, hashed_tokens: Mapping[str, HashedTokens], folds: Array) -> dict[str, Array]:
        """The view's columns for books with these traits. No precedent means a missing value."""
        size, columns, scores = len(folds), {}, {}
        for kind, tables in self.kinds.items():
            rows, known, weights = find_tokens(tables["hashes"], hashed_tokens[kind])
            cells = known, folds[rows]
            scores[kind] = np.bincount(rows, weights * tables["effects"][cells], size)
            for name in tables.keys() - {"hashes", "effects"}:
                columns[f"{kind}_{name}"] = np.full(size, np.nan)
                columns[f"{kind}_{name}"][rows] = tables[name][cells]
        for part, kinds in PARTS.items():
            score = sum(scores[kind] for kind in kinds)
            columns[f"{part}_score"] = np.where(score == 0, np.nan, score)
        return columns


def find_tokens(hashes: Array, hashed_tokens: HashedTokens) -> tuple[Array, Array, Array]:
    """For each trait in `hashes`: its book, its place, and its share of that book's unit vector.

    Unknown traits take their share too, so that a book weighs the same in the catalogue or not.
    """
    places = hashes.searchsorted(hashed_tokens.hashes)
    known = places < len(hashes)
    known[known] = hashes[places[known]] == hashed_tokens.hashes[known]
    rows = hashed_tokens.rows[known]
    return rows, places[known], np.bincount(hashed_tokens.rows)[rows] ** -0.5
