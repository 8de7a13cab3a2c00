"""The author's track record: how popular their other works are."""

from pathlib import Path

import numpy as np
import pandas as pd

from shelfwise.arrays import Array, Lookup, save_arrays
from shelfwise.features.context import Context
from shelfwise.features.described import TRACK_RECORDS
from shelfwise.features.tallies import hits, work_tallies
from shelfwise.features.works import by_work


def track_record_features(context: Context) -> pd.DataFrame:
    """Each work's record leaves that work out. The authors' whole records are kept for new ones."""
    popularity = context.once(work_tallies).popularity.to_numpy()
    authors, author_ids = pd.factorize(context.catalogue.works.author_id)
    # Whole numbers only: taking one's own from the author's total then leaves no trace of it.
    own = np.nan_to_num(
        [
            np.ones(len(popularity)),
            ~np.isnan(popularity),
            hits(popularity, context.settings.features),
            np.round(popularity),
            np.round(1000 * np.log1p(popularity)),
        ]
    )
    known = authors >= 0
    totals = np.array([np.bincount(authors[known], row[known], len(author_ids)) for row in own])
    _keep(context.artifacts / TRACK_RECORDS, Lookup.of(author_ids), _records(totals))
    others = np.zeros_like(own)
    others[:, known] = totals[:, authors[known]] - own[:, known]
    return by_work(context, pd.DataFrame(_records(others)))


def _records(sums: Array) -> dict[str, Array]:
    works, counted, hit_count, ratings, log_ratings = np.where(sums[0] > 0, sums, np.nan)
    counted = np.where(counted > 0, counted, np.nan)
    return {
        "hit_share": hit_count / counted,
        "other_works": works,
        "other_ratings": np.where(counted > 0, ratings, np.nan),
        "typical_ratings": np.expm1(log_ratings / counted / 1000),
    }


def _keep(folder: Path, authors: Lookup, records: dict[str, Array]) -> None:
    authors.save(folder / "authors")
    # NO_ROW picks the missing value at the end.
    save_arrays(folder, **{name: np.append(values, np.nan) for name, values in records.items()})
