"""The book, work and work_tags views. A removed book or work has no row."""

import json

import numpy as np
import pandas as pd

from shelfwise.books import TAG_KINDS
from shelfwise.features.context import Context
from shelfwise.features.editions import FACTS, LANGUAGE_SHARES, edition_columns, engagement
from shelfwise.features.tag_layout import fit_tag_map
from shelfwise.features.tag_map import load_tag_maps, tag_columns, tag_map_folder
from shelfwise.features.tallies import COUNTS, edition_tallies, work_tallies


def book_features(context: Context) -> pd.DataFrame:
    books = context.catalogue.books.reset_index(drop=True)
    books = books.assign(**context.once(edition_tallies)[COUNTS])[~books.removed]
    shares = books.language.value_counts(normalize=True).to_dict()
    context.artifacts.mkdir(parents=True, exist_ok=True)
    (context.artifacts / LANGUAGE_SHARES).write_text(json.dumps(shares))
    columns = edition_columns({name: books[name].tolist() for name in FACTS}, shares)
    return books[["book_id", "language"]].assign(**columns)


def work_features(context: Context) -> pd.DataFrame:
    books, works = context.catalogue.books, context.catalogue.works
    tallies = context.once(work_tallies).drop(columns="popularity")
    current = context.once(edition_tallies).work[~books.removed.to_numpy(bool)]
    return by_work(
        context,
        tallies.assign(
            edition_count=np.bincount(current, minlength=len(works)).astype(float),
            engagement=engagement(tallies.text_reviews_count, tallies.ratings_count),
            **{name: works[name].to_numpy() for name in ("year", "series", "series_position")},
        ),
    )


def work_tag_features(context: Context) -> pd.DataFrame:
    return by_work(context, context.once(tag_places))


def tag_places(context: Context) -> pd.DataFrame:
    """Every work on the tag maps. A map that an earlier build left is kept as it is."""
    tags = {kind: context.catalogue.works[kind].tolist() for kind in TAG_KINDS}
    for kind, tag_sets in tags.items():
        folder = tag_map_folder(context.artifacts, kind)
        if not folder.exists() and (fitted := fit_tag_map(tag_sets, context.settings.features)):
            fitted.save(folder)
    return pd.DataFrame(tag_columns(load_tag_maps(context.artifacts), tags))


def by_work(context: Context, columns: pd.DataFrame) -> pd.DataFrame:
    """A view's rows, from columns that have a row for every row of `works`."""
    works = context.catalogue.works
    return columns.assign(work_id=works.work_id.to_numpy())[~works.removed.to_numpy(bool)]
