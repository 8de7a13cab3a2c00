"""The model of one reader's rating of a book."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from rating_trees import ENOUGH_HELD_OUT, Examples, fit, with_importance
from readings import rows_of
from shelfwise.arrays import NO_ROW, Array, text_hashes
from shelfwise.catalogue.interactions import interactions
from shelfwise.catalogue.tables import unix_seconds
from shelfwise.features.roles import topic
from shelfwise.ratings.model import Inputs, Model
from shelfwise.ratings.readers import FEATURES, Grouping, ReaderRater, reader_inputs
from shelfwise.ratings.tastes import ADDED, GROUPS, TOPICS, Pairs, Reception
from shelfwise.releases.release import Release
from shelfwise.settings import Settings
from shelfwise.store.source import Features

_FOLDS = 12
_HELD_OUT = 0
_STRANGERS = 0.02


@dataclass(frozen=True)
class Shelves:
    """Each work that each reader has read, once, with their last rating of it."""

    grouping: Grouping
    pairs: Pairs
    books: Array
    folds: Array
    """By a hash of the reader's and the work's ids; NO_ROW for a pair without a rating."""

    @classmethod
    def of(cls, release: Release) -> Self:
        catalogue = release.catalogue()
        events, works = catalogue.events, catalogue.works
        readers = rows_of(events.reader_id, release.index.readers)
        books = pd.Index(catalogue.books.book_id).get_indexer(events.book_id)
        work_rows, ratings = (
            release.index.book_keys["work_id"][books],
            events.rating.to_numpy(float),
        )
        _, rated = interactions(readers, work_rows, ratings, unix_seconds(events.timestamp))
        readers, books, work_rows, ratings = (
            c[rated] for c in (readers, books, work_rows, ratings)
        )

        isbns = works.work_id.map(catalogue.books.groupby("work_id", sort=False).isbn.first())
        grouping = Grouping.fit(release.index, works.assign(isbn=isbns))
        hashes = text_hashes(release.index.readers.all())[readers]
        hashes ^= text_hashes(works.work_id)[work_rows]
        # A prime first, or the folds of readers and of works would show through the low bits.
        folds = np.where(np.isnan(ratings), NO_ROW, (hashes % 1_000_003 % _FOLDS).astype(int))
        return cls(grouping, grouping.pairs(readers, work_rows, ratings), books, folds)

    def reception(self, known: Array, settings: Settings) -> Reception:
        rated = self.pairs[known & (self.folds != NO_ROW)]
        return Reception.fit(
            rated, self.grouping.size, settings.ratings.bias_penalties.model_dump()
        )

    def rater(self, model: Model, settings: Settings) -> ReaderRater:
        everything = np.ones(len(self.folds), bool)
        return ReaderRater(model, self.reception(everything, settings), self.grouping)


def fit_reader_model(
    release: Release, offline: Features, shelves: Shelves, settings: Settings
) -> tuple[Model, Examples]:
    """The model, and the ratings held out from it.

    Each fold's ratings are foretold from the other folds, as a request's are from the past.
    """
    folds, random = shelves.folds, np.random.default_rng(0)
    inputs, refs = _inputs(release), offline.columns(FEATURES)

    def examples(fold: int, known: Array, strangers: float) -> Examples:
        asked = shelves.pairs[folds == fold]
        # A new reader or work may be rare in the catalogue, but not in requests.
        new_reader, new_work, debut = random.random((3, len(asked.readers))) < strangers
        new_work |= debut
        readers = np.where(new_reader, NO_ROW, asked.readers)
        groups = asked.groups.copy()
        groups[new_work, GROUPS.index("work")] = groups[debut] = NO_ROW
        books = np.where(new_work, NO_ROW, shelves.books[folds == fold])
        stored = offline.matrix(FEATURES, release.index.of_books(books) | {"reader_id": readers})
        nobody = len(release.index.readers)
        asked = replace(asked, readers=np.where(new_reader, nobody, readers), groups=groups)
        reception = shelves.reception(known, settings)
        matrix = reader_inputs(inputs.names, reception, shelves.pairs[known], asked, refs, stored)
        return Examples(matrix, asked.ratings, np.ones(len(matrix)))

    boosting, seen = settings.ratings.reader, folds != _HELD_OUT
    held_out = examples(_HELD_OUT, seen, strangers=0)
    training = held_out[np.arange(0)]
    for fold in range(_HELD_OUT + 1, _FOLDS):
        if len(training) < boosting.max_rows:
            training += examples(fold, seen & (folds != fold), _STRANGERS)
    if len(held_out) < ENOUGH_HELD_OUT:
        boosting = boosting.model_copy(update={"trees": 1})
    model = fit(inputs, training, boosting, held_out)
    return with_importance(model, training.matrix), held_out


def can_learn(shelves: Shelves) -> bool:
    """Whether there are ratings left to learn from, whichever fold is being foretold."""
    return len(set(np.unique(shelves.folds)) - {NO_ROW, _HELD_OUT}) >= 2


def _inputs(release: Release) -> Inputs:
    stored = release.layout.resolve(FEATURES)
    names = [*TOPICS, *(feature.ref for feature in stored)]
    return Inputs(names, [*TOPICS.values(), *map(topic, stored)], list(map(names.index, ADDED)))
