"""The book, work, work_tags and work_track_record views. A removed book or work has no row."""

import numpy as np
import pandas as pd

from shelfwise.arrays import Array, Lookup
from shelfwise.books import TAG_KINDS
from shelfwise.catalogue.context import Context
from shelfwise.features.counts import COUNTS, edition_counts, hits, readership, work_counts
from shelfwise.features.described import TRACK_RECORDS, TrackRecords
from shelfwise.features.editions import EDITION_INPUTS, LANGUAGE_SHARES, edition_columns, engagement
from shelfwise.features.tag_map import fit_tag_map, load_tag_maps, tag_columns, tag_map_folder
from shelfwise.storage import save


def book_features(context: Context) -> pd.DataFrame:
    books = context.catalogue.books.reset_index(drop=True)
    books = books.assign(**context.cached(edition_counts)[COUNTS])[~books.removed]
    shares = books.language.value_counts(normalize=True).to_dict()
    save(shares, context.artifacts / LANGUAGE_SHARES)
    columns = edition_columns({name: books[name].tolist() for name in EDITION_INPUTS}, shares)
    return books[["book_id", "language"]].assign(**columns)


def work_features(context: Context) -> pd.DataFrame:
    books, works = context.catalogue.books, context.catalogue.works
    counts = context.cached(work_counts).drop(columns="popularity")
    edition_works = context.cached(edition_counts).work[~books.removed.to_numpy(bool)]
    columns = counts.assign(
        **context.cached(readership)[["author_reader_share", "series_reader_share"]],
        edition_count=np.bincount(edition_works, minlength=len(works)).astype(float),
        engagement=engagement(counts.text_reviews_count, counts.ratings_count),
        **{name: works[name].to_numpy() for name in ("year", "series", "series_position")},
    )
    return _view_rows(context, columns)


def work_tag_features(context: Context) -> pd.DataFrame:
    return _view_rows(context, context.cached(tag_coordinates))


def tag_coordinates(context: Context) -> pd.DataFrame:
    """Each work's coordinates on the tag maps. A map that is already in the artifacts is reused."""
    tags = {kind: context.catalogue.works[kind].tolist() for kind in TAG_KINDS}
    for kind, tag_sets in tags.items():
        folder = tag_map_folder(context.artifacts, kind)
        if not folder.exists() and (tag_map := fit_tag_map(tag_sets, context.settings.features)):
            save(tag_map, folder)
    return pd.DataFrame(tag_columns(load_tag_maps(context.artifacts), tags))


def _view_rows(context: Context, columns: pd.DataFrame) -> pd.DataFrame:
    """Add `work_id` to columns that are aligned with the works table, and drop removed works."""
    works = context.catalogue.works
    return columns.assign(work_id=works.work_id.to_numpy())[~works.removed.to_numpy(bool)]


def track_record_features(context: Context) -> pd.DataFrame:
    """Leave-one-out statistics of each work's author. The full ones are saved for new works."""
    popularity = context.cached(work_counts).popularity.to_numpy()
    authors, author_ids = pd.factorize(context.catalogue.works.author_id)
    # Integers only, so that subtracting a work's terms from the totals leaks no rounding error.
    terms = np.nan_to_num(
        [
            np.ones(len(popularity)),
            ~np.isnan(popularity),
            hits(popularity, context.settings.features),
            np.round(popularity),
            np.round(1000 * np.log1p(popularity)),
        ]
    )
    has_author = authors >= 0
    authors = authors[has_author]
    totals = np.array([np.bincount(authors, row[has_author], len(author_ids)) for row in terms])
    with_sentinel = {name: np.append(values, np.nan) for name, values in _records(totals).items()}
    save(TrackRecords(Lookup.of(author_ids), with_sentinel), context.artifacts / TRACK_RECORDS)
    others = np.zeros_like(terms)
    others[:, has_author] = totals[:, authors] - terms[:, has_author]
    return _view_rows(context, pd.DataFrame(_records(others)))


def _records(sums: Array) -> dict[str, Array]:
    works, with_count, hit_count, ratings, log_ratings = np.where(sums[0] > 0, sums, np.nan)
    with_count = np.where(with_count > 0, with_count, np.nan)
    return {
        "hit_share": hit_count / with_count,
        "other_works": works,
        "other_ratings": np.where(with_count > 0, ratings, np.nan),
        "typical_ratings": np.expm1(log_ratings / with_count / 1000),
    }
