"""The model of one reader's rating of a book."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from shelfwise.arrays import NO_ROW, Array, text_hashes
from shelfwise.boosting import MIN_HELD_OUT, Examples, input_matrix
from shelfwise.catalogue.interactions import interaction_indexes, unix_seconds
from shelfwise.features.roles import topic
from shelfwise.home.release import Release
from shelfwise.ratings.bias_model import (
    BASELINE_FEATURES,
    GROUPS,
    TOPICS,
    BiasModel,
    ReaderBookPairs,
    history_features,
)
from shelfwise.ratings.model import ModelInputs, RatingModel
from shelfwise.ratings.readers import FEATURES, BookGroups, ReaderRater
from shelfwise.settings import Settings
from shelfwise.store.interfaces import Features

_FOLDS = 12
_HELD_OUT_FOLD = 0
_COLD_START_RATE = 0.02


@dataclass(frozen=True)
class RatingData:
    """One row for each reader and work that they have read, with their last rating of it."""

    book_groups: BookGroups
    pairs: ReaderBookPairs
    books: Array
    folds: Array
    """By a hash of the reader's and the work's ids; NO_ROW for a pair without a rating."""

    @classmethod
    def of(cls, release: Release) -> Self:
        catalogue = release.catalogue()
        events, works = catalogue.events, catalogue.works
        readers = release.index.readers.rows_of(events.reader_id)
        books = pd.Index(catalogue.books.book_id).get_indexer(events.book_id)
        work_rows = release.index.book_keys["work_id"][books]
        ratings = events.rating.to_numpy(float)
        _, rows = interaction_indexes(readers, work_rows, ratings, unix_seconds(events.timestamp))
        readers, books, work_rows, ratings = (c[rows] for c in (readers, books, work_rows, ratings))

        isbns = works.work_id.map(catalogue.books.groupby("work_id", sort=False).isbn.first())
        book_groups = BookGroups.fit(release.index, works.assign(isbn=isbns))
        hashes = text_hashes(release.index.readers.all())[readers]
        hashes ^= text_hashes(works.work_id)[work_rows]
        # Modulo a prime first, or the low bits would correlate with the folds of readers and works.
        folds = np.where(np.isnan(ratings), NO_ROW, (hashes % 1_000_003 % _FOLDS).astype(int))
        return cls(book_groups, book_groups.pairs(readers, work_rows, ratings), books, folds)

    def can_train(self) -> bool:
        """Whether two training folds have ratings, so that each can be predicted from another."""
        return len(set(np.unique(self.folds)) - {NO_ROW, _HELD_OUT_FOLD}) >= 2

    def bias_model(self, settings: Settings, rows: Array | bool = True) -> BiasModel:
        """Fitted on the rated pairs in the mask `rows`."""
        penalties = settings.ratings.bias_penalties.model_dump()
        rated = self.pairs[rows & (self.folds != NO_ROW)]
        return BiasModel.fit(rated, self.book_groups.size, penalties)

    def rater(self, model: RatingModel, settings: Settings) -> ReaderRater:
        return ReaderRater(model, self.bias_model(settings), self.book_groups)


def fit_reader_model(
    release: Release, offline: Features, data: RatingData, settings: Settings
) -> tuple[RatingModel, Examples]:
    """The model, and the ratings held out from it.

    Each fold's features are computed from the other folds, so no rating is in its own features.
    """
    folds, rng = data.folds, np.random.default_rng(0)
    inputs, refs = _inputs(release), offline.columns(FEATURES)

    def examples(fold: int, history: Array, cold_start_rate: float) -> Examples:
        queries = data.pairs[folds == fold]
        # Simulate cold starts, which are rare in training but not in requests: a new reader, a new
        # work, or a new work whose author, publisher and other groups are all new too.
        new_reader, new_work, new_groups = rng.random((3, len(queries.readers))) < cold_start_rate
        new_work |= new_groups
        readers = np.where(new_reader, NO_ROW, queries.readers)
        groups = queries.groups.copy()
        groups[new_work, GROUPS.index("work")] = groups[new_groups] = NO_ROW
        books = np.where(new_work, NO_ROW, data.books[folds == fold])
        keys = release.index.keys_of_books(books) | {"reader_id": readers}
        stored = offline.matrix(FEATURES, keys)
        unused_row = len(release.index.readers)
        queries = replace(queries, readers=np.where(new_reader, unused_row, readers), groups=groups)
        bias_model = data.bias_model(settings, history)
        computed = history_features(bias_model, data.pairs[history], queries)
        matrix = input_matrix(inputs.names, computed, refs, stored)
        return Examples(matrix, queries.ratings, np.ones(len(matrix)))

    boosting, is_training = settings.ratings.reader, folds != _HELD_OUT_FOLD
    held_out = examples(_HELD_OUT_FOLD, is_training, cold_start_rate=0)
    parts: list[Examples] = []
    for fold in range(_HELD_OUT_FOLD + 1, _FOLDS):
        if sum(map(len, parts)) < boosting.max_rows:
            parts.append(examples(fold, is_training & (folds != fold), _COLD_START_RATE))
    training = Examples.concatenate(parts)
    parts.clear()  # frees the copies before training
    if len(held_out) < MIN_HELD_OUT:
        boosting = boosting.model_copy(update={"trees": 1})
    model = RatingModel.fit(inputs, training, boosting, held_out)
    return model.with_importance(training.matrix), held_out


def _inputs(release: Release) -> ModelInputs:
    stored = release.layout.resolve(FEATURES)
    names = [*TOPICS, *(feature.ref for feature in stored)]
    topics = [*TOPICS.values(), *map(topic, stored)]
    return ModelInputs(names, topics, list(map(names.index, BASELINE_FEATURES)))
