"""Rows for the book models: a release's editions with their labels, and a hold-out of works."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.boosting import Examples
from shelfwise.catalogue.tables import Catalogue
from shelfwise.errors import InputError
from shelfwise.features.editions import shrinkage_weight
from shelfwise.features.roles import Holds, holds, topic
from shelfwise.features.target_encoding import folds_of
from shelfwise.home.release import Release
from shelfwise.pipeline.features import holdout
from shelfwise.ratings.books import BookColumns
from shelfwise.ratings.model import ModelInputs, sample
from shelfwise.settings import Settings
from shelfwise.store.definitions import Definitions
from shelfwise.store.interfaces import Features
from shelfwise.store.offline import HistoricalFeatures

HELD_OUT_FOLDS = 2
_TOPIC_DROPOUT = 0.15


def book_inputs(
    release: Release, settings: Settings, features: str, *excluded: Holds
) -> ModelInputs:
    """The named features, less those tagged Holds.LABEL or with one of `excluded`."""
    layout = release.layout
    fields = [f for f in layout.resolve(features) if holds(f) not in (Holds.LABEL, *excluded)]
    if reader_features := [f.ref for f in fields if layout.views[f.view].join_key == "reader_id"]:
        raise InputError(
            f"A book's rating cannot use {reader_features[0]}. Remove it from {features}."
        )
    added = [n for n, field in enumerate(fields) if field.ref in settings.ratings.added_features]
    return ModelInputs([field.ref for field in fields], list(map(topic, fields)), added)


@dataclass(frozen=True)
class BookRows:
    """Parallel arrays, one row an edition. `ratings` and `counts` are those of its work."""

    columns: BookColumns
    books: Array
    works: Array
    matrix: Array
    ratings: Array
    counts: Array

    @classmethod
    def of(cls, release: Release, offline: Features, features: str) -> Self:
        """Every edition that is not removed."""
        columns = BookColumns.of(release.layout, features)
        keys = release.index.keys_of_books(np.flatnonzero(~release.index.removed_books))
        matrix = offline.matrix(columns.features, keys)
        return cls(columns, keys["book_id"], keys["work_id"], matrix, *columns.observed(matrix))

    def __len__(self) -> int:
        return len(self.books)

    def __getitem__(self, rows: Array) -> BookRows:
        arrays = self.books, self.works, self.matrix, self.ratings, self.counts
        return BookRows(self.columns, *(array[rows] for array in arrays))

    def rated(self) -> BookRows:
        return self[~np.isnan(self.ratings)]

    def one_per_work(self) -> BookRows:
        return self[np.unique(self.works, return_index=True)[1]]

    def without_counts(self) -> BookRows:
        blank = np.full(len(self), np.nan)
        return replace(self, matrix=self.columns.without_counts(self.matrix), counts=blank)

    def inputs(self, inputs: ModelInputs) -> Array:
        return self.columns.inputs(self.matrix, inputs.names)

    def edition_weights(self) -> Array:
        """1 / sqrt(editions of the work), so that works with many editions do not dominate."""
        return np.bincount(self.works)[self.works] ** -0.5

    def examples(self, inputs: ModelInputs, settings: Settings) -> Examples:
        """Each book twice: complete, and at half weight with no counts and with topic dropout."""
        rows = self[sample(len(self), settings.ratings.book.max_rows)]
        prior = settings.features.half_weight_count
        weights = rows.edition_weights() * shrinkage_weight(rows.counts, prior)
        complete = Examples(rows.inputs(inputs), rows.ratings, weights)
        masked = with_topic_dropout(inputs, rows.without_counts().inputs(inputs))
        return Examples.concatenate([complete, Examples(masked, rows.ratings, weights / 2)])


def with_topic_dropout(inputs: ModelInputs, matrix: Array) -> Array:
    """Set random topics to NaN. LightGBM reads NaN as 0 in a feature that had none in training."""
    draws = np.random.default_rng(0).random((len(matrix), len(inputs.distinct_topics)))
    return np.where((draws < _TOPIC_DROPOUT) @ inputs.in_topic.T > 0, np.nan, matrix)


def split(
    release: Release, editions: BookRows, definitions: Definitions
) -> tuple[BookRows, BookRows]:
    """Rated editions to train on, and one edition each of the held-out fifth of works.

    Both have features that are computed without the ratings of the held-out works.
    """
    index, columns = release.index, editions.columns
    held_out = folds_of(index.works.all()) < HELD_OUT_FOLDS
    rated = editions.rated()
    masked = without_ratings(release.catalogue(), held_out[index.book_keys["work_id"]])
    with holdout(
        release, {release.as_of: masked}, definitions.for_services([columns.features])
    ) as scratch:
        keys = index.keys_of_books(rated.books)
        matrix = HistoricalFeatures(scratch).matrix(columns.features, keys)
    # Restore the counts: where they come from events, masking the ratings removed them too.
    matrix[:, columns.counts] = rated.matrix[:, columns.counts]
    rows = replace(rated, matrix=matrix)
    return rows[~held_out[rows.works]], rows[held_out[rows.works]].one_per_work()


def without_ratings(catalogue: Catalogue, held_out: Array) -> Catalogue:
    """The catalogue without the average and event ratings of the books in the mask `held_out`."""
    books, events = catalogue.books, catalogue.events
    unrated = events.book_id.isin(books.book_id[held_out])
    return replace(
        catalogue,
        books=books.assign(average_rating=books.average_rating.mask(held_out)),
        events=events.assign(rating=events.rating.mask(unrated)),
    )
