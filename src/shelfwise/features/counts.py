"""Ratings and counts of editions and works: the source's own, else derived from events.

They are derived here and not at import, so that a build on fewer events has smaller counts.
"""

import numpy as np
import pandas as pd

from shelfwise.arrays import Array
from shelfwise.catalogue.context import Context
from shelfwise.catalogue.interactions import interaction_indexes, share_and_depth, unix_seconds
from shelfwise.catalogue.tables import Catalogue
from shelfwise.settings.models import FeatureSettings

COUNTS = ["ratings_count", "text_reviews_count"]


def edition_counts(context: Context) -> pd.DataFrame:
    """One row per row of `books`, with `work`, the row of its work.

    `is_total` marks a count that is taken as the work's total if another edition has the same one.
    """
    books, works = context.catalogue.books, context.catalogue.works
    work = pd.Index(works.work_id).get_indexer(books.work_id)
    from_events = _event_statistics(context, "book", len(books)).explicit_events
    listed = books.ratings_count.to_numpy(float)
    return pd.DataFrame(
        {
            "work": work,
            "ratings_count": np.where(np.isnan(listed), _nan_if_all_zero(from_events), listed),
            "text_reviews_count": books.text_reviews_count.to_numpy(float),
            "is_total": _may_be_totals(work, listed, context.settings.features.repeated_count),
        }
    )


def work_counts(context: Context) -> pd.DataFrame:
    """One row per row of `works`. Removed editions still count."""
    catalogue, editions = context.catalogue, context.cached(edition_counts)
    rows = pd.RangeIndex(len(catalogue.works))
    from_events = _event_statistics(context, "work", len(rows))
    as_listed = editions.assign(ratings_count=catalogue.books.ratings_count.to_numpy(float))
    listed = summed_counts(as_listed, "work").reindex(rows)
    listed_rating = _listed_rating(catalogue, as_listed).reindex(rows)

    reader_rating, explicit_events = from_events.reader_rating, from_events.explicit_events
    is_derived = listed_rating.isna() & reader_rating.notna() & _on_one_scale(catalogue)
    count = listed.ratings_count.fillna(_nan_if_all_zero(explicit_events))
    is_settled = listed.ratings_count >= context.settings.features.settled_count
    return from_events.assign(
        average_rating=listed_rating.mask(is_derived, reader_rating),
        settled_rating=listed_rating.where(is_settled),
        ratings_count=count.mask(is_derived, np.fmax(count, explicit_events)),
        text_reviews_count=listed.text_reviews_count,
        # With only implicit events, such as a library's loans, popularity is the reader count.
        popularity=count if count.notna().any() else _nan_if_all_zero(from_events.reader_count),
    )


def hits(popularity: Array, settings: FeatureSettings) -> Array:
    """1 for each work that is a hit, 0 for each that is not, and NaN where popularity is NaN."""
    if np.isnan(popularity).all():
        return popularity
    threshold = settings.hit_above or np.nanquantile(popularity, 1 - settings.hit_share)
    return np.where(np.isnan(popularity), np.nan, popularity > threshold)


def summed_counts(editions: pd.DataFrame, by: str) -> pd.DataFrame:
    """Counts per value of `by`, in which a work's total counts once however often it is listed."""
    repeated = editions.is_total & editions.duplicated(list({by, "work", "ratings_count"}))
    return editions[~repeated].groupby(by, sort=False)[COUNTS].sum(min_count=1)


def _may_be_totals(work: Array, counts: Array, repeated_count: int) -> Array:
    """All counts if most multi-edition works repeat theirs, else those too large to tie."""
    listed = pd.Series(counts)[counts > 0].groupby(work[counts > 0]).agg(["size", "nunique"])
    repeats = listed["nunique"][listed["size"] > 1] == 1
    return counts >= (0 if repeats.mean() > 0.5 else repeated_count)


def _listed_rating(catalogue: Catalogue, editions: pd.DataFrame) -> pd.Series:
    """Per work, the mean of the source's edition averages, weighted by their counts."""
    rating = catalogue.books.average_rating.to_numpy(float)
    weight = editions.ratings_count.fillna(1).clip(lower=1).where(~np.isnan(rating))
    sums = pd.DataFrame({"total": rating * weight, "weight": weight}).groupby(editions.work).sum()
    return sums.total / sums.weight.where(sums.weight > 0)


def _on_one_scale(catalogue: Catalogue) -> bool:
    """Whether the events' ratings are on the scale of the source's averages, if it has any."""
    highest = catalogue.books.average_rating.max()
    if pd.isna(highest) or catalogue.rating_scale is None:
        return True
    return bool(catalogue.rating_scale[1] / 2 < highest <= catalogue.rating_scale[1])


def event_rows(context: Context) -> pd.DataFrame:
    """The events, with the rows of their reader, book and work in place of ids."""
    catalogue, events = context.catalogue, context.catalogue.events
    return pd.DataFrame(
        {
            "reader": pd.Index(catalogue.readers.reader_id).get_indexer(events.reader_id),
            "book": pd.Index(catalogue.books.book_id).get_indexer(events.book_id),
            "work": pd.Index(catalogue.works.work_id).get_indexer(events.work_id),
            "rating": events.rating.to_numpy(float),
            "time": unix_seconds(events.timestamp),
        }
    )


def interaction_rows(events: pd.DataFrame, item: str) -> pd.DataFrame:
    """For each reader and `item` ("book" or "work"), the event that gives the current rating."""
    columns = (events[name].to_numpy() for name in ("reader", item, "rating", "time"))
    _, rating_events = interaction_indexes(*columns)
    return events.iloc[rating_events]


def readership(context: Context) -> pd.DataFrame:
    """One row per row of `works`: how it is read among the readers of its author and its series."""
    read = context.cached(work_interactions)
    columns: dict[str, Array] = {}
    for group in ("author", "series"):
        groups = pd.factorize(context.catalogue.works[f"{group}_id"])[0]
        share, depth = share_and_depth(read.reader.to_numpy(), read.work.to_numpy(), groups)
        columns |= {f"{group}_reader_share": share, f"{group}_works_per_reader": depth}
    return pd.DataFrame(columns)


def work_interactions(context: Context) -> pd.DataFrame:
    return interaction_rows(context.cached(event_rows), "work")


def _event_statistics(context: Context, item: str, size: int) -> pd.DataFrame:
    """Reader counts and rating statistics for each of `size` items. `item` is "book" or "work"."""
    events = context.cached(event_rows)
    read = context.cached(work_interactions) if item == "work" else interaction_rows(events, item)
    ratings = read.groupby(item).rating
    counts = {
        "reader_count": ratings.size(),
        "explicit_events": ratings.count(),
        "implicit_events": events[events.rating.isna()].groupby(item).size(),
    }
    frame = pd.DataFrame(counts, index=pd.RangeIndex(size), dtype=float).fillna(0)
    return frame.assign(reader_rating=ratings.mean(), reader_rating_spread=ratings.std())


def _nan_if_all_zero(counts: pd.Series) -> pd.Series:
    """All NaN if every count is 0, as the catalogue then has no events of this kind."""
    return counts if counts.any() else counts * np.nan
