"""Out-of-fold target encoding of a book's author, series, publisher, words and tags.

Every statistic is fitted once without each fold of works, and once on them all. A book reads
the fit that leaves out its work's fold, so its own rating never reaches it in any edition; a new
work reads the fit on all. (Leave-one-out encoding would leak: within a large group, the mean of
the others falls exactly as the work's own rating rises, and trees learn that.)
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shelfwise.arrays import Array, text_hashes
from shelfwise.features.tokens import HashedTokens

ENCODER_FOLDER = "target_encoder"
FOLDS = 10
ALL_FOLDS = FOLDS
"""The index of the fit on all folds, for a work that the catalogue lacks."""

PARTS = {
    "people": ("author", "contributors", "series", "author_publisher", "namesake"),
    "publisher": ("publisher", "publisher_words", "publisher_length", "imprints"),
    "title": ("title_words",),
    "tags": ("tags", "tag_words"),
    "edition": ("length", "period", "language"),
}
"""The kinds of token whose ridge scores are summed into each `PART_score` feature."""

HIT_GROUPS = ("series", "publisher")
"""The kinds of token that also encode the share of hits."""


def folds_of(work_ids: Sequence[str]) -> Array:
    """Folds by a hash of the id, so they are the same in every build."""
    return (text_hashes(work_ids) % FOLDS).astype(np.intp)


@dataclass(frozen=True)
class TargetEncoder:
    """For each kind of token, sorted `hashes` and tables of shape (len(hashes), FOLDS + 1).

    Every kind has ridge coefficients, `effects`. GROUPS also have the mean `rating` and the number
    of rated `works`, and HIT_GROUPS a `hit_share`.
    """

    kinds: Mapping[str, Mapping[str, Array]]

    def columns(self, tokens: Mapping[str, HashedTokens], folds: Array) -> dict[str, Array]:
        """The book_precedents columns, one row a book. NaN where no fitted work shares a token."""
        size, columns, scores = len(folds), {}, {}
        for kind, tables in self.kinds.items():
            rows, token_rows, weights = find_tokens(tables["hashes"], tokens[kind])
            cells = token_rows, folds[rows]
            scores[kind] = np.bincount(rows, weights * tables["effects"][cells], size)
            for name in tables.keys() - {"hashes", "effects"}:
                columns[f"{kind}_{name}"] = np.full(size, np.nan)
                columns[f"{kind}_{name}"][rows] = tables[name][cells]
        for part, kinds in PARTS.items():
            score = sum(scores[kind] for kind in kinds)
            columns[f"{part}_score"] = np.where(score == 0, np.nan, score)
        return columns


def find_tokens(hashes: Array, tokens: HashedTokens) -> tuple[Array, Array, Array]:
    """For each of `tokens` that is in `hashes`: its book's row, its index there, and its weight.

    Weights give each book a unit L2 norm. Unknown tokens count towards the norm, so that a book
    has the same weights whether or not it is in the catalogue.
    """
    indexes = hashes.searchsorted(tokens.hashes)
    is_known = indexes < len(hashes)
    is_known[is_known] = hashes[indexes[is_known]] == tokens.hashes[is_known]
    rows = tokens.rows[is_known]
    return rows, indexes[is_known], np.bincount(tokens.rows)[rows] ** -0.5
