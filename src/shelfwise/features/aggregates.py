"""The author, publisher and author_publisher views. Unlike a track record, they omit no work."""

from itertools import pairwise

import numpy as np
import pandas as pd

from shelfwise.catalogue.context import Context
from shelfwise.catalogue.index import author_publisher_ids
from shelfwise.features.counts import COUNTS, edition_counts, readership, summed_counts, work_counts
from shelfwise.features.editions import engagement
from shelfwise.features.tag_map import TAG_COLUMNS
from shelfwise.features.works import tag_coordinates


def author_features(context: Context) -> pd.DataFrame:
    """A work belongs to its first author."""
    works, counts = context.catalogue.works, context.cached(work_counts)
    rows = counts[COUNTS].assign(author_id=works.author_id.to_numpy(), work=counts.index)
    statistics = _statistics(context, rows.assign(is_total=False), "author_id")
    over_time = _popularity_over_time(rows.assign(year=works.year.to_numpy(float)))
    depth = context.cached(readership).author_works_per_reader.groupby(rows.author_id).first()
    return statistics.join(over_time).assign(works_per_reader=depth).reset_index()


def publisher_features(context: Context) -> pd.DataFrame:
    """A publisher has the counts of its own editions, and the ratings and tags of their works."""
    publishers = context.catalogue.books.publisher_id.to_numpy()
    rows = context.cached(edition_counts).assign(publisher_id=publishers)
    return _statistics(context, rows, "publisher_id").reset_index()


def author_publisher_features(context: Context) -> pd.DataFrame:
    editions = context.cached(edition_counts)
    authors = context.catalogue.works.author_id.to_numpy()[editions.work]
    pairs = author_publisher_ids(authors, context.catalogue.books.publisher_id)
    rows = editions.assign(author_publisher_id=np.array(pairs, object))
    statistics = _statistics(context, rows, "author_publisher_id")
    return statistics.drop(columns=list(TAG_COLUMNS)).reset_index()


def _statistics(context: Context, rows: pd.DataFrame, key: str) -> pd.DataFrame:
    """Aggregates by `key`. `rows` are editions or works, with the columns of `edition_counts`."""
    codes, ids = pd.factorize(rows[key])
    rows = rows.assign(group=codes)[codes >= 0]
    counts = summed_counts(rows, "group")
    members = rows.drop_duplicates(["group", "work"])
    ratings = context.cached(work_counts).average_rating
    by_work = context.cached(tag_coordinates).assign(rating=ratings)
    works = by_work.iloc[members.work].groupby(members.group.to_numpy())
    statistics = counts.assign(
        work_count=works.size().astype(float),
        engagement=engagement(counts.text_reviews_count, counts.ratings_count),
        rated_works=works.rating.count().astype(float),
        mean_rating=works.rating.mean(),
        rating_spread=works.rating.std(),
        lowest_rating=works.rating.min(),
        highest_rating=works.rating.max(),
        **works[list(TAG_COLUMNS)].mean(),
    )
    return statistics.set_axis(pd.Index(ids[statistics.index], name=key))


def _popularity_over_time(works: pd.DataFrame) -> pd.DataFrame:
    """Per author, two parallel lists: publication years, and the cumulative ratings count."""
    yearly = works.dropna(subset="ratings_count").groupby(["author_id", "year"]).ratings_count.sum()
    authors, years = (yearly.index.get_level_values(level) for level in ("author_id", "year"))
    starts = np.flatnonzero(~authors.duplicated())
    spans = [slice(*ends) for ends in pairwise([*starts, None])]
    lists = {
        "publication_years": years.to_numpy(np.float32),
        "cumulative_ratings": yearly.groupby("author_id").cumsum().to_numpy(np.float32),
    }
    return pd.DataFrame(
        {
            name: pd.Series([values[span] for span in spans], authors[starts], dtype=object)
            for name, values in lists.items()
        }
    )
