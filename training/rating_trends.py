"""How popularity correlates with ratings and with engagement, over a catalogue's works."""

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
_MIN_WORKS = 10


def trend_tables(release: Release) -> list[ResultTable]:
    works = _join_features(release, release.catalogue().works[["work_id", "author_id"]], _FEATURES)
    works["past_count"] = _past_counts(release, works)
    dated = works.dropna(subset=["past_count", "rating"])
    # Subtracting each author's mean ranks leaves only the variation within their own works.
    varying = dated[dated.groupby("author_id").past_count.transform("nunique") > 1]
    ranks = varying[["past_count", "rating"]].rank()
    within = ranks - ranks.groupby(varying.author_id).transform("mean")
    pairs = {
        "author's earlier ratings count, and the work's rating": (dated.past_count, dated.rating),
        "the same, within each author's career": (within.past_count, within.rating),
        "work's ratings count, and its rating": (works.ratings, works.rating),
        "work's ratings count, and its engagement": (works.ratings, works.engagement),
    }
    correlations = [row for name, pair in pairs.items() if (row := _correlation(name, *pair))]
    return [
        ResultTable("Correlations with popularity", correlations),
        ResultTable("Engagement by popularity", _by_quartile(works.dropna(subset="engagement"))),
    ]


def _join_features(release: Release, keys: pd.DataFrame, features: dict[str, str]) -> pd.DataFrame:
    """`keys` with some features of one view, as of the release and under shorter names."""
    resolved = release.layout.resolve(",".join(features))
    view = release.layout.views[resolved[0].view]
    now = pd.Series(pd.Timestamp(release.as_of), keys.index)
    values = HistoricalFeatures(release).at(view, resolved, keys[view.join_key], now).to_pandas()
    return keys.reset_index(drop=True).join(values.set_axis(list(features.values()), axis=1))


def _past_counts(release: Release, works: pd.DataFrame) -> pd.Series:
    """For each work, the summed ratings count of its author's works from earlier years."""
    lists = {"author:publication_years": "year", "author:cumulative_ratings": "past_count"}
    authors = _join_features(release, works[["author_id"]].dropna().drop_duplicates(), lists)
    yearly = authors.dropna().explode(["year", "past_count"])
    yearly = yearly.astype({"year": float, "past_count": float})
    yearly["past_count"] = yearly.groupby("author_id").past_count.shift(fill_value=0)
    keys = works[["author_id", "year"]].astype({"year": float})
    return keys.merge(yearly, how="left").past_count.set_axis(works.index)


def _correlation(name: str, first: pd.Series, second: pd.Series) -> dict[str, Any] | None:
    both = pd.DataFrame({"first": first, "second": second}).dropna()
    if len(both) < _MIN_WORKS or both.nunique().min() < 2:
        return None
    spearman = float(both.corr("spearman").iloc[0, 1])
    error = (len(both) - 1) ** -0.5
    return {"between": name, "spearman": spearman, "standard_error": error, "works": len(both)}


def _by_quartile(works: pd.DataFrame) -> list[dict[str, Any]]:
    quartiles = np.ceil(4 * works.ratings.rank(pct=True))
    return [
        {
            "ratings": f"{part.ratings.min():,.0f} to {part.ratings.max():,.0f}",
            "median_reviews_per_rating": float(part.engagement.median()),
            "works": len(part),
        }
        for _, part in works.groupby(quartiles)
    ]
