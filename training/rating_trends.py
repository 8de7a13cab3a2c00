"""Two questions about the catalogue: whether fame goes with ratings, and with engagement."""

from typing import Any

import numpy as np
import pandas as pd

from shelfwise.home.release import Release, ResultTable
from shelfwise.store.offline import HistoricalFeatures

_FEATURES = {
    "work:year": "year",
    "work:average_rating": "rating",
    "work:ratings_count": "ratings",
    "work:engagement": "engagement",
}
_ENOUGH = 10


def trend_tables(release: Release) -> list[ResultTable]:
    works = _history(release, release.catalogue().works[["work_id", "author_id"]], _FEATURES)
    works["fame"] = _earlier_ratings(release, works)
    dated = works.dropna(subset=["fame", "rating"])
    # Less each author's own mean: does an author's rating move as their fame grows?
    careers = dated[dated.groupby("author_id").fame.transform("nunique") > 1]
    ranks = careers[["fame", "rating"]].rank()
    within = ranks - ranks.groupby(careers.author_id).transform("mean")
    pairs = {
        "author's earlier ratings count, and the work's rating": (dated.fame, dated.rating),
        "the same, within each author's career": (within.fame, within.rating),
        "work's ratings count, and its rating": (works.ratings, works.rating),
        "work's ratings count, and its engagement": (works.ratings, works.engagement),
    }
    correlations = [row for name, pair in pairs.items() if (row := _correlation(name, *pair))]
    return [
        ResultTable("What goes with popularity", correlations),
        ResultTable("Engagement by popularity", _by_quarter(works.dropna(subset="engagement"))),
    ]


def _history(release: Release, keys: pd.DataFrame, features: dict[str, str]) -> pd.DataFrame:
    """`keys` with some features of one view, as of the release and under shorter names."""
    wanted = release.layout.resolve(",".join(features))
    view = release.layout.views[wanted[0].view]
    now = pd.Series(pd.Timestamp(release.as_of), keys.index)
    found = HistoricalFeatures(release).at(view, wanted, keys[view.join_key], now).to_pandas()
    return keys.reset_index(drop=True).join(found.set_axis(list(features.values()), axis=1))


def _earlier_ratings(release: Release, works: pd.DataFrame) -> pd.Series:
    """For each work, the ratings of all that its author published in earlier years."""
    lists = {"author:publication_years": "year", "author:cumulative_ratings": "fame"}
    authors = _history(release, works[["author_id"]].dropna().drop_duplicates(), lists)
    steps = authors.dropna().explode(["year", "fame"]).astype({"year": float, "fame": float})
    steps["fame"] = steps.groupby("author_id").fame.shift(fill_value=0)
    keys = works[["author_id", "year"]].astype({"year": float})
    return keys.merge(steps, how="left").fame.set_axis(works.index)


def _correlation(name: str, first: pd.Series, second: pd.Series) -> dict[str, Any] | None:
    both = pd.DataFrame({"first": first, "second": second}).dropna()
    if len(both) < _ENOUGH or both.nunique().min() < 2:
        return None
    spearman = float(both.corr("spearman").iloc[0, 1])
    error = (len(both) - 1) ** -0.5
    return {"between": name, "spearman": spearman, "standard_error": error, "works": len(both)}


def _by_quarter(works: pd.DataFrame) -> list[dict[str, Any]]:
    quarters = np.ceil(4 * works.ratings.rank(pct=True))
    return [
        {
            "ratings": f"{part.ratings.min():,.0f} to {part.ratings.max():,.0f}",
            "median_reviews_per_rating": float(part.engagement.median()),
            "works": len(part),
        }
        for _, part in works.groupby(quarters)
    ]
