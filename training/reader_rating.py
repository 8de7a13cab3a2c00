"""The model of one reader's rating of a book."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from shelfwise.arrays import NO_ROW, Array, text_hashes
from shelfwise.boosting import MIN_HELD_OUT, Examples
from shelfwise.catalogue.interactions import interaction_indexes, unix_seconds
from shelfwise.features.roles import topic
from shelfwise.home.release import Release
from shelfwise.ratings.bias_model import ADDED, GROUPS, TOPICS, BiasModel, ReaderBookPairs
from shelfwise.ratings.model import ModelInputs, RatingModel
from shelfwise.ratings.readers import FEATURES, BookGroups, ReaderRater, reader_inputs
from shelfwise.settings import Settings
from shelfwise.store.interfaces import Features

_FOLDS = 12
_HELD_OUT = 0
_STRANGERS = 0.02


@dataclass(frozen=True)
class RatingData:
    """Each work that each reader has read, once, with their last rating of it."""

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
        work_rows, ratings = (
            release.index.book_keys["work_id"][books],
            events.rating.to_numpy(float),
        )
        _, rated = interaction_indexes(readers, work_rows, ratings, unix_seconds(events.timestamp))
        readers, books, work_rows, ratings = (
            c[rated] for c in (readers, books, work_rows, ratings)
        )

        isbns = works.work_id.map(catalogue.books.groupby("work_id", sort=False).isbn.first())
        book_groups = BookGroups.fit(release.index, works.assign(isbn=isbns))
        hashes = text_hashes(release.index.readers.all())[readers]
        hashes ^= text_hashes(works.work_id)[work_rows]
        # A prime first, or the folds of readers and of works would show through the low bits.
        folds = np.where(np.isnan(ratings), NO_ROW, (hashes % 1_000_003 % _FOLDS).astype(int))
        return cls(book_groups, book_groups.pairs(readers, work_rows, ratings), books, folds)

    def bias_model(self, known: Array, settings: Settings) -> BiasModel:
        rated = self.pairs[known & (self.folds != NO_ROW)]
        return BiasModel.fit(
            rated, self.book_groups.size, settings.ratings.bias_penalties.model_dump()
        )

    def rater(self, model: RatingModel, settings: Settings) -> ReaderRater:
        everything = np.ones(len(self.folds), bool)
        return ReaderRater(model, self.bias_model(everything, settings), self.book_groups)


def fit_reader_model(
    release: Release, offline: Features, data: RatingData, settings: Settings
) -> tuple[RatingModel, Examples]:
    """The model, and the ratings held out from it.

    Each fold's ratings are foretold from the other folds, as a request's are from the past.
    """
    folds, random = data.folds, np.random.default_rng(0)
    inputs, refs = _inputs(release), offline.columns(FEATURES)

    def examples(fold: int, known: Array, strangers: float) -> Examples:
        asked = data.pairs[folds == fold]
        # A new reader or work may be rare in the catalogue, but not in requests.
        new_reader, new_work, debut = random.random((3, len(asked.readers))) < strangers
        new_work |= debut
        readers = np.where(new_reader, NO_ROW, asked.readers)
        groups = asked.groups.copy()
        groups[new_work, GROUPS.index("work")] = groups[debut] = NO_ROW
        books = np.where(new_work, NO_ROW, data.books[folds == fold])
        stored = offline.matrix(FEATURES, release.index.of_books(books) | {"reader_id": readers})
        nobody = len(release.index.readers)
        asked = replace(asked, readers=np.where(new_reader, nobody, readers), groups=groups)
        bias_model = data.bias_model(known, settings)
        matrix = reader_inputs(inputs.names, bias_model, data.pairs[known], asked, refs, stored)
        return Examples(matrix, asked.ratings, np.ones(len(matrix)))

    boosting, seen = settings.ratings.reader, folds != _HELD_OUT
    held_out = examples(_HELD_OUT, seen, strangers=0)
    training = held_out[np.arange(0)]
    for fold in range(_HELD_OUT + 1, _FOLDS):
        if len(training) < boosting.max_rows:
            training = Examples.joined(
                [training, examples(fold, seen & (folds != fold), _STRANGERS)]
            )
    if len(held_out) < MIN_HELD_OUT:
        boosting = boosting.model_copy(update={"trees": 1})
    model = RatingModel.fit(inputs, training, boosting, held_out)
    return model.with_importance(training.matrix), held_out


def can_learn(data: RatingData) -> bool:
    """Whether there are ratings left to learn from, whichever fold is being foretold."""
    return len(set(np.unique(data.folds)) - {NO_ROW, _HELD_OUT}) >= 2


def _inputs(release: Release) -> ModelInputs:
    stored = release.layout.resolve(FEATURES)
    names = [*TOPICS, *(feature.ref for feature in stored)]
    return ModelInputs(
        names, [*TOPICS.values(), *map(topic, stored)], list(map(names.index, ADDED))
    )
