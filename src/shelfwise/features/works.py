"""The book, work, work_tags and work_track_record views. A removed book or work has no row."""

import numpy as np
import pandas as pd

from shelfwise.arrays import Array, Lookup
from shelfwise.books import TAG_KINDS
from shelfwise.features.counts import COUNTS, edition_counts, hits, work_counts
from shelfwise.features.described import TRACK_RECORDS, TrackRecords
from shelfwise.features.editions import EDITION_INPUTS, LANGUAGE_SHARES, edition_columns, engagement
from shelfwise.features.tag_map import load_tag_maps, tag_columns, tag_map_folder
from shelfwise.features.tag_map_fit import fit_tag_map
from shelfwise.storage import save
from shelfwise.store.definitions import Context


def book_features(context: Context) -> pd.DataFrame:
    books = context.catalogue.books.reset_index(drop=True)
    books = books.assign(**context.once(edition_counts)[COUNTS])[~books.removed]
    shares = books.language.value_counts(normalize=True).to_dict()
    save(shares, context.artifacts / LANGUAGE_SHARES)
    columns = edition_columns({name: books[name].tolist() for name in EDITION_INPUTS}, shares)
    return books[["book_id", "language"]].assign(**columns)


def work_features(context: Context) -> pd.DataFrame:
    books, works = context.catalogue.books, context.catalogue.works
    counts = context.once(work_counts).drop(columns="popularity")
    current = context.once(edition_counts).work[~books.removed.to_numpy(bool)]
    return by_work(
        context,
        counts.assign(
            edition_count=np.bincount(current, minlength=len(works)).astype(float),
            engagement=engagement(counts.text_reviews_count, counts.ratings_count),
            **{name: works[name].to_numpy() for name in ("year", "series", "series_position")},
        ),
    )


def work_tag_features(context: Context) -> pd.DataFrame:
    return by_work(context, context.once(tag_coordinates))


def tag_coordinates(context: Context) -> pd.DataFrame:
    """Every work on the tag maps. A map that an earlier build left is kept as it is."""
    tags = {kind: context.catalogue.works[kind].tolist() for kind in TAG_KINDS}
    for kind, tag_sets in tags.items():
        folder = tag_map_folder(context.artifacts, kind)
        if not folder.exists() and (fitted := fit_tag_map(tag_sets, context.settings.features)):
            save(fitted, folder)
    return pd.DataFrame(tag_columns(load_tag_maps(context.artifacts), tags))


def by_work(context: Context, columns: pd.DataFrame) -> pd.DataFrame:
    """A view's rows, from columns that have a row for every row of `works`."""
    works = context.catalogue.works
    return columns.assign(work_id=works.work_id.to_numpy())[~works.removed.to_numpy(bool)]


def track_record_features(context: Context) -> pd.DataFrame:
    """Each work's record leaves that work out. The authors' whole records are kept for new ones."""
    popularity = context.once(work_counts).popularity.to_numpy()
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
    with_sentinel = {name: np.append(values, np.nan) for name, values in _records(totals).items()}
    save(TrackRecords(Lookup.of(author_ids), with_sentinel), context.artifacts / TRACK_RECORDS)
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
