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


def inputs_of(release: Release, settings: Settings, features: str, *barred: Holds) -> ModelInputs:
    """The named features, less those that hold a label or whatever else is `barred`."""
    layout = release.layout
    fields = [f for f in layout.resolve(features) if holds(f) not in (Holds.LABEL, *barred)]
    if of_readers := [f.ref for f in fields if layout.views[f.view].join_key == "reader_id"]:
        raise InputError(f"A book's rating cannot use {of_readers[0]}. Remove it from {features}.")
    added = [n for n, field in enumerate(fields) if field.ref in settings.ratings.added_features]
    return ModelInputs([field.ref for field in fields], list(map(topic, fields)), added)


@dataclass(frozen=True)
class BookRows:
    """Some of a release's books, with the matrix that `columns` describes."""

    columns: BookColumns
    books: Array
    works: Array
    matrix: Array
    ratings: Array
    counts: Array

    @classmethod
    def of(cls, release: Release, offline: Features, features: str) -> Self:
        """All that are not removed."""
        columns = BookColumns.of(release.layout, features)
        keys = release.index.of_books(np.flatnonzero(~release.index.removed_books))
        matrix = offline.matrix(columns.features, keys)
        return cls(columns, keys["book_id"], keys["work_id"], matrix, *columns.observed(matrix))

    def __len__(self) -> int:
        return len(self.books)

    def __getitem__(self, rows: Array) -> "BookRows":
        arrays = self.books, self.works, self.matrix, self.ratings, self.counts
        return BookRows(self.columns, *(array[rows] for array in arrays))

    def rated(self) -> "BookRows":
        return self[~np.isnan(self.ratings)]

    def one_per_work(self) -> "BookRows":
        return self[np.unique(self.works, return_index=True)[1]]

    def without_counts(self) -> "BookRows":
        blank = np.full(len(self), np.nan)
        return replace(self, matrix=self.columns.without_counts(self.matrix), counts=blank)

    def inputs(self, inputs: ModelInputs) -> Array:
        return self.columns.inputs(self.matrix, inputs.names)

    def shares(self) -> Array:
        """Weights by which a work of many editions does not drown out the others."""
        weights: Array = np.bincount(self.works)[self.works] ** -0.5
        return weights

    def examples(self, inputs: ModelInputs, settings: Settings) -> Examples:
        """Each book as it is, and again as a caller might describe it before it is out."""
        some = self[sample(len(self), settings.ratings.book.max_rows)]
        weights = some.shares() * shrinkage_weight(some.counts, settings.features.half_weight_count)
        sketchy = with_gaps(inputs, some.without_counts().inputs(inputs))
        whole = Examples(some.inputs(inputs), some.ratings, weights)
        return Examples.joined([whole, Examples(sketchy, some.ratings, weights / 2)])


def with_gaps(inputs: ModelInputs, matrix: Array) -> Array:
    """Blank topics at random. LightGBM reads a gap as 0 in a feature that never had one."""
    dropped = np.random.default_rng(0).random((len(matrix), len(inputs.distinct_topics)))
    return np.where((dropped < _TOPIC_DROPOUT) @ inputs.in_topic.T > 0, np.nan, matrix)


def split(
    release: Release, editions: BookRows, definitions: Definitions
) -> tuple[BookRows, BookRows]:
    """Rated editions to train on, and one edition each of the held-out fifth of works.

    Both have the features of a build that never saw a rating of a held-out work.
    """
    index, columns = release.index, editions.columns
    hidden = folds_of(index.works.take(np.arange(len(index.works)))) < HELD_OUT_FOLDS
    rated = editions.rated()
    less = without_ratings(release.catalogue(), hidden[index.book_keys["work_id"]])
    with holdout(release, less, definitions.only([columns.features])) as scratch:
        matrix = HistoricalFeatures(scratch).matrix(columns.features, index.of_books(rated.books))
    # Where counts come from events, hiding the ratings hid a work's own counts with them.
    matrix[:, columns.counts] = rated.matrix[:, columns.counts]
    blind = replace(rated, matrix=matrix)
    return blind[~hidden[blind.works]], blind[hidden[blind.works]].one_per_work()


def without_ratings(catalogue: Catalogue, hidden: Array) -> Catalogue:
    """As if nobody had rated the books that `hidden` marks."""
    books, events = catalogue.books, catalogue.events
    unrated = events.book_id.isin(books.book_id[hidden])
    return replace(
        catalogue,
        books=books.assign(average_rating=books.average_rating.mask(hidden)),
        events=events.assign(rating=events.rating.mask(unrated)),
    )
