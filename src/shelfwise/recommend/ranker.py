"""`ranker`: boosted trees over the simple models' candidates, their scores and online features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfwise.arrays import Array
from shelfwise.catalogue.index import CatalogueIndex, Keys
from shelfwise.inputs import input_matrix
from shelfwise.recommend.evidence import AFFINITY, Evidence, Signals
from shelfwise.recommend.links import highest
from shelfwise.recommend.models import Models
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.taste import Taste
from shelfwise.store.source import Features
from shelfwise.trees import Forest

BOOSTER_FILE = "booster.txt"
FEW_BOOKS = 5
"""A history this short is a visitor's, and not the record of a reading life."""
_DISLIKED = -0.7
# Affinities, and what each adds to the log odds.
_TILT = (-1.5, _DISLIKED, 0.2), (-2.5, -0.2, 0.06)
_NEXT_VOLUME_ODDS = -0.5


@dataclass(frozen=True)
class RankerTrees(Stored):
    forest: Forest
    service: str
    columns: list[str]
    """The signals, then the service's features as "view:feature"."""


def feature_keys(index: CatalogueIndex, works: Array, reader: int) -> dict[str, Array]:
    """The entities whose features describe each work, and the reader."""
    return index.of_works(works) | {"reader_id": np.full(len(works), reader, np.int32)}


def signal_names(models: Models, nobody: Taste) -> list[str]:
    """The inputs that are computed for a reader and a work. `nobody` has an empty history."""
    return list(Evidence.of(models, nobody).signals(np.zeros(1, np.int32)))


def ranker_matrix(
    names: Sequence[str], signals: Signals, features: Features, service: str, keys: Keys
) -> Array:
    """The trees' input, in training and in serving."""
    return input_matrix(names, signals, features.columns(service), features.matrix(service, keys))


def chance(raw_scores: Array, signals: Signals) -> Array:
    """Scores between 0 and 1: the trees' log odds, corrected where they learn too little."""
    # Any bookseller offers the next volume, though it be new, or the reader all but a stranger.
    is_next = (signals["series_behind"] <= 1) & np.isnan(signals["series_ahead"])
    unproven = (signals["readers"] == 0) | (signals["history"] <= FEW_BOOKS)
    welcome = is_next & unproven & (signals[AFFINITY] > _DISLIKED)
    odds = np.where(welcome, np.logaddexp(raw_scores, _NEXT_VOLUME_ODDS), raw_scores)
    # Trees that saw few dislikes would shrug at one, so ratings always count a little beside them.
    scores: Array = 1 / (1 + np.exp(-odds - np.interp(signals[AFFINITY], *_TILT)))
    return scores


@dataclass(frozen=True)
class Ranker:
    models: Models
    trees: RankerTrees
    index: CatalogueIndex
    features: Features

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        evidence = Evidence.of(self.models, taste)
        works = evidence.candidates(offer, count)
        scores = self._score(evidence, works)
        best = highest(scores, count)
        return works[best], scores[best]

    def score(self, taste: Taste, works: Array) -> Array:
        return self._score(Evidence.of(self.models, taste), works)

    def _score(self, evidence: Evidence, works: Array) -> Array:
        if not len(works):
            return np.zeros(0)
        keys = feature_keys(self.index, works, evidence.taste.reader.row)
        trees, signals = self.trees, evidence.signals(works)
        matrix = ranker_matrix(trees.columns, signals, self.features, trees.service, keys)
        return chance(trees.forest.predict(matrix), signals)
