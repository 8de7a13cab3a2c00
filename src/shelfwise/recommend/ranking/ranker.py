"""`ranker`: boosted trees over the first stage's ranking features and Feast's stored features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shelfwise.arrays import Array, top_k
from shelfwise.boosting import BoostedTrees, input_matrix
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.recommend.base import RankingFeatures, Scorer
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.ranking.candidates import FirstStage
from shelfwise.recommend.ranking.features import AFFINITY
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.store.interfaces import Features

SHORT_HISTORY = 5
"""Histories of at most this many works are treated as cold-start sessions."""
_DISLIKED = -0.7
# A piecewise linear function from `affinity` to a term that is added to the log-odds.
_AFFINITY_KNOTS = (-1.5, _DISLIKED, 0.2), (-2.5, -0.2, 0.06)
_NEXT_VOLUME_LOG_ODDS = -0.5


@dataclass(frozen=True)
class RankerModel:
    trees: BoostedTrees
    """Its inputs are ranking features, then the feature service's as "view:feature"."""
    feature_service: str


@dataclass(frozen=True)
class StoredFeatures:
    """One feature service, read from the offline store in training and the online in serving."""

    features: Features
    service: str
    index: CatalogueIndex

    def ranker_input(
        self, names: Sequence[str], computed: RankingFeatures, works: Array, reader: int
    ) -> Array:
        """Float32 of shape (len(works), len(names)). `reader` is a row, or NO_ROW."""
        keys = self.index.keys_of_works(works)
        keys["reader_id"] = np.full(len(works), reader, np.int32)
        refs, stored = self.features.columns(self.service), self.features.matrix(self.service, keys)
        return input_matrix(names, computed, refs, stored)


@dataclass(frozen=True)
class Ranker(Scorer):
    first_stage: Callable[[WeightedHistory], FirstStage]
    trees: BoostedTrees
    stored: StoredFeatures

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self._score(self.first_stage(history), works)

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        first_stage = self.first_stage(history)
        works = first_stage.candidates(allowed, count)
        scores = self._score(first_stage, works)
        best = top_k(scores, count)
        return works[best], scores[best]

    def _score(self, first_stage: FirstStage, works: Array) -> Array:
        if not len(works):
            return np.zeros(0)
        features, reader = first_stage.features(works), first_stage.history.row
        matrix = self.stored.ranker_input(self.trees.inputs, features, works, reader)
        return _probability(self.trees.predict(matrix), features)


def _probability(log_odds: Array, features: RankingFeatures) -> Array:
    """The sigmoid of the trees' output, with priors for two cases that have few training rows."""
    # The next volume of a series gets a floor where it has no readers yet, or the history is short.
    is_next = (features["series_gap_before"] <= 1) & np.isnan(features["series_gap_after"])
    is_cold = (features["log_readers"] == 0) | (features["history_length"] <= SHORT_HISTORY)
    has_floor = is_next & is_cold & (features[AFFINITY] > _DISLIKED)
    log_odds = np.where(has_floor, np.logaddexp(log_odds, _NEXT_VOLUME_LOG_ODDS), log_odds)
    # Ratings always shift the score, even if the training data held few dislikes.
    scores: Array = 1 / (1 + np.exp(-log_odds - np.interp(features[AFFINITY], *_AFFINITY_KNOTS)))
    return scores
