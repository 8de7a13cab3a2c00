"""`ranker`: candidates from the other models, then boosted trees over their ranking features.

Training and serving both use this module, so the trees are trained on the rows they will be given.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfwise.arrays import Array, top_k, unique_rows
from shelfwise.boosting import BoostedTrees, Examples, input_matrix
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.recommend.base import (
    CandidateSource,
    RankingFeatures,
    Recommender,
    Retrieval,
    Scorer,
)
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.ranking.features import (
    AFFINITY,
    UNREAD_NEXT_VOLUME,
    is_next_volume,
    ranking_features,
)
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.store.interfaces import Features
from shelfwise.tracing import span, traced

_POPULAR_QUOTA = 10
_DEFAULT_QUOTA = 50
_USUAL_COUNT = 200
"""About as many candidates as the quotas give."""
SHORT_HISTORY = 5
"""Histories of at most this many works are treated as cold-start sessions."""
_PRIOR_LOG_ODDS = -3.5
"""About that of a sampled candidate being a positive."""
MOMENTUM = "work_activity:momentum"
_MOMENTUM_KNOTS = (2.5, 6, 12), (0, 1.8, 2.5)  # A few readers reach 2.5 by chance.
_DISLIKED = -0.7
# A piecewise linear function from `affinity` to a term that is added to the log-odds.
_AFFINITY_KNOTS = (-1.5, _DISLIKED, 0.2), (-2.5, -0.2, 0.06)
_NEXT_VOLUME_LOG_ODDS = -0.5
_NEXT_VOLUME_PRIOR_ROWS = 30


@dataclass(frozen=True)
class FirstStage:
    """One reader's candidates, and their ranking features."""

    history: WeightedHistory
    items: ItemMetadata
    popular: Recommender
    retrievals: list[Retrieval]

    @classmethod
    def of(
        cls, models: Mapping[str, Recommender], items: ItemMetadata, history: WeightedHistory
    ) -> Self:
        retrievals = [
            model.retrieve(history, items) or _score_all(name, model, items, history)
            for name, model in models.items()
        ]
        return cls(history, items, models["popular"], retrievals)

    def candidates(self, allowed: CandidateFilter, count: int = 10) -> Array:
        """Distinct allowed works: the quotas, and for a large `count` at least that many."""
        sources = [source for retrieval in self.retrievals for source in retrieval.sources]
        depth = 1 + count // _USUAL_COUNT
        if len(allowed.catalogue.works) < len(allowed.catalogue.editions) // 2:
            # Under a strict filter, few of a source's best would be left, so it is applied first.
            found = [allowed.top(s.works, s.scores, s.quota * depth)[0] for s in sources]
        else:
            found = [source.top(source.quota * depth) for source in sources]
        quota = _POPULAR_QUOTA if depth == 1 else count
        popular, _ = self.popular.candidates(self.history, allowed, quota)
        works = unique_rows(np.concatenate([popular, *found]))
        return works[allowed.allows(works)]

    def features(self, works: Array) -> RankingFeatures:
        return ranking_features(self.history, self.items, self.retrievals, works)


def _score_all(
    name: str, model: Recommender, items: ItemMetadata, history: WeightedHistory
) -> Retrieval:
    """For a model that has no `retrieve` of its own: its best works, and its score as features."""
    every_work = np.arange(len(items.series), dtype=np.int32)
    scores = np.append(model.score(history.unrated, every_work), 0)
    source = CandidateSource.of(every_work, scores, history.works, _DEFAULT_QUOTA)

    def features(works: Array) -> RankingFeatures:
        relative = scores[works] / source.max_score
        return {f"{name}.score": scores[works], f"{name}.relative": relative}

    return Retrieval([source], features)


@dataclass(frozen=True)
class RankerModel:
    trees: BoostedTrees
    """Its inputs are ranking features, then the feature service's as "view:feature"."""
    feature_service: str
    """Those stored features, separated by commas."""
    unread_volume_floor: float
    """The least log-odds of a next volume that has no readers yet."""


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
    model: RankerModel
    stored: StoredFeatures

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self._score(self.first_stage(history), works)

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        with span("candidates"):
            first_stage = self.first_stage(history)
            works = first_stage.candidates(allowed, count)
        scores = self._score(first_stage, works)
        best = top_k(scores, count)
        return works[best], scores[best]

    @traced("ranking")
    def _score(self, first_stage: FirstStage, works: Array) -> Array:
        if not len(works):
            return np.zeros(0)
        features, reader = first_stage.features(works), first_stage.history.row
        trees = self.model.trees
        matrix = self.stored.ranker_input(trees.inputs, features, works, reader)
        log_odds = baseline_log_odds(trees.inputs, matrix) + trees.predict(matrix)
        return _probability(log_odds, features, self.model.unread_volume_floor)


def baseline_log_odds(names: Sequence[str], matrix: Array) -> Array:
    """The initial score for boosting: a constant, plus about the log of a high `momentum`.

    It is zero for a ranker whose inputs lack `momentum`.
    The models' scores come from all-time counts, which understate a work that is new and read fast.
    Trees cannot extrapolate to such a work unless the training data had its like.
    """
    if MOMENTUM not in names:
        return np.zeros(len(matrix))
    offsets: Array = np.interp(np.fmax(matrix[:, names.index(MOMENTUM)], 0), *_MOMENTUM_KNOTS)
    return _PRIOR_LOG_ODDS + offsets


def fit_unread_volume_floor(names: Sequence[str], rows: Examples) -> float:
    """The log-odds of the training rows that are such volumes, shrunk towards a prior."""
    labels = rows.labels[rows.matrix[:, names.index(UNREAD_NEXT_VOLUME)] == 1]
    prior_positives = _NEXT_VOLUME_PRIOR_ROWS / (1 + np.exp(-_NEXT_VOLUME_LOG_ODDS))
    share = (labels.sum() + prior_positives) / (len(labels) + _NEXT_VOLUME_PRIOR_ROWS)
    return float(np.log(share / (1 - share)))


def _probability(log_odds: Array, features: RankingFeatures, unread_volume_floor: float) -> Array:
    """The sigmoid of the trees' output, with priors for cases that have few training rows."""
    is_next = is_next_volume(features["series_gap_before"], features["series_gap_after"])
    is_next &= features[AFFINITY] > _DISLIKED
    # The next volume of a series gets a floor where the history is short, or it has no readers yet.
    if features["history_length"] <= SHORT_HISTORY:
        log_odds = np.where(is_next, np.logaddexp(log_odds, _NEXT_VOLUME_LOG_ODDS), log_odds)
    else:
        has_floor = np.logical_and(is_next, features[UNREAD_NEXT_VOLUME])
        log_odds = np.where(has_floor, np.maximum(log_odds, unread_volume_floor), log_odds)
    # Ratings always shift the score, even if the training data held few dislikes.
    scores: Array = 1 / (1 + np.exp(-log_odds - np.interp(features[AFFINITY], *_AFFINITY_KNOTS)))
    return scores
