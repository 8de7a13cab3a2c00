"""Ratings and counts of editions and works: the source's own, else derived from events.

They are derived here and not at import, so that a build on fewer events has smaller counts.
"""

import numpy as np
import pandas as pd

from shelfwise.arrays import Array
from shelfwise.catalogue.interactions import interaction_indexes, unix_seconds
from shelfwise.catalogue.tables import Catalogue
from shelfwise.settings.models import FeatureSettings
from shelfwise.store.definitions import Context

COUNTS = ["ratings_count", "text_reviews_count"]


def edition_counts(context: Context) -> pd.DataFrame:
    """One row per row of `books`, with `work`, the row of its work.

    `is_total` marks a count that is the whole work's, should another edition repeat it.
    """
    books, works = context.catalogue.books, context.catalogue.works
    work = pd.Index(works.work_id).get_indexer(books.work_id)
    counted = _reading(context.once(event_rows), "book", len(books)).explicit_events
    listed = books.ratings_count.to_numpy(float)
    return pd.DataFrame(
        {
            "work": work,
            "ratings_count": np.where(np.isnan(listed), _if_any(counted), listed),
            "text_reviews_count": books.text_reviews_count.to_numpy(float),
            "is_total": _may_be_totals(work, listed, context.settings.features.repeated_count),
        }
    )


def work_counts(context: Context) -> pd.DataFrame:
    """One row per row of `works`. Removed editions still count."""
    catalogue, editions = context.catalogue, context.once(edition_counts)
    rows = pd.RangeIndex(len(catalogue.works))
    read = _reading(context.once(event_rows), "work", len(rows))
    as_listed = editions.assign(ratings_count=catalogue.books.ratings_count.to_numpy(float))
    listed = summed_counts(as_listed, "work").reindex(rows)
    listed_rating = _listed_rating(catalogue, as_listed).reindex(rows)

    derived = listed_rating.isna() & read.reader_rating.notna() & _on_one_scale(catalogue)
    count = listed.ratings_count.fillna(_if_any(read.explicit_events))
    settled = listed.ratings_count >= context.settings.features.settled_count
    return read.assign(
        average_rating=listed_rating.mask(derived, read.reader_rating),
        settled_rating=listed_rating.where(settled),
        ratings_count=count.mask(derived, np.fmax(count, read.explicit_events)),
        text_reviews_count=listed.text_reviews_count,
        # Where nobody rates, as with a library's loans, being read is what makes a work popular.
        popularity=count if count.notna().any() else _if_any(read.reader_count),
    )


def hits(popularity: Array, settings: FeatureSettings) -> Array:
    """1 for each work that is a hit, 0 for each that is not, and NaN where nobody counted."""
    counted = popularity[~np.isnan(popularity)]
    if not len(counted):
        return popularity
    threshold = settings.hit_above or np.quantile(counted, 1 - settings.hit_share)
    return np.where(np.isnan(popularity), np.nan, popularity > threshold)


def summed_counts(editions: pd.DataFrame, by: str) -> pd.DataFrame:
    """Counts per value of `by`, in which a work's total counts once however often it is listed."""
    repeated = editions.is_total & editions.duplicated(list({by, "work", "ratings_count"}))
    return editions[~repeated].groupby(by, sort=False)[COUNTS].sum(min_count=1)


def _may_be_totals(work: Array, counts: Array, repeated_count: int) -> Array:
    """Small counts can be equal by chance, unless the source makes a habit of repeating them."""
    listed = pd.Series(counts)[counts > 0].groupby(work[counts > 0]).agg(["size", "nunique"])
    repeats = listed["nunique"][listed["size"] > 1] == 1
    return counts >= (0 if repeats.mean() > 0.5 else repeated_count)


def _listed_rating(catalogue: Catalogue, editions: pd.DataFrame) -> pd.Series:
    """The editions' averages, weighed by their counts."""
    rating = catalogue.books.average_rating.to_numpy(float)
    weight = editions.ratings_count.fillna(1).clip(lower=1).where(~np.isnan(rating))
    sums = pd.DataFrame({"stars": rating * weight, "weight": weight}).groupby(editions.work).sum()
    return sums.stars / sums.weight.where(sums.weight > 0)


def _on_one_scale(catalogue: Catalogue) -> bool:
    """Whether the readers' ratings can stand in for the source's averages, if it has any."""
    best = catalogue.books.average_rating.max()
    if pd.isna(best) or catalogue.rating_scale is None:
        return True
    return bool(catalogue.rating_scale[1] / 2 < best <= catalogue.rating_scale[1])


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


def interaction_rows(events: pd.DataFrame, of: str) -> pd.DataFrame:
    """One of `event_rows` for each reader and "book" or "work": the one that gives its rating."""
    _, rated = interaction_indexes(
        *(events[name].to_numpy() for name in ("reader", of, "rating", "time"))
    )
    return events.iloc[rated]


def _reading(events: pd.DataFrame, of: str, size: int) -> pd.DataFrame:
    """What readers did with each book or work."""
    ratings = interaction_rows(events, of).groupby(of).rating
    counts = {
        "reader_count": ratings.size(),
        "explicit_events": ratings.count(),
        "implicit_events": events[events.rating.isna()].groupby(of).size(),
    }
    frame = pd.DataFrame(counts, index=pd.RangeIndex(size), dtype=float).fillna(0)
    return frame.assign(reader_rating=ratings.mean(), reader_rating_spread=ratings.std())


def _if_any(counts: pd.Series) -> pd.Series:
    """Zero is a count only in a catalogue that counts such things at all."""
    return counts if counts.any() else counts * np.nan
