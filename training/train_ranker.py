"""Training the ranker: a binary classifier over each reader's first-stage candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, in_sorted
from shelfwise.boosting import BoostedTrees, Examples, train_booster
from shelfwise.catalogue.interactions import History
from shelfwise.features.roles import holds
from shelfwise.home.release import Release
from shelfwise.recommend.evaluation import Split
from shelfwise.recommend.history import time_decay
from shelfwise.recommend.options import ListOptions
from shelfwise.recommend.ranking.features import RATING_FEATURES
from shelfwise.recommend.ranking.ranker import (
    MOMENTUM,
    SHORT_HISTORY,
    RankerModel,
    StoredFeatures,
    baseline_log_odds,
    fit_unread_volume_floor,
)
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.settings.models import RankerSettings
from shelfwise.store.definitions import DATED
from shelfwise.store.interfaces import Features

_COLD_START_EVERY = 5
"""Every fifth reader is added again with a short history, since the data may have no short ones."""
_READERS_PER_TREE = 10
_NEGATIVE_RATE = 0.4
"""The share of negatives that are sampled. It saves time, and shifts all log-odds alike."""


@dataclass(frozen=True)
class Holdout:
    """A split, with models and stored features that have not seen its held-out events."""

    split: Split
    recommenders: Recommenders
    features: Features


@dataclass(frozen=True)
class RankerInputs:
    service: str
    """The stored features, separated by commas."""
    names: list[str]
    """The ranking features that every hold-out's models give, and then the stored ones."""

    @classmethod
    def of(cls, holdouts: Sequence[Holdout], service: str) -> Self:
        computed = set.intersection(*({*h.recommenders.ranking_feature_names()} for h in holdouts))
        return cls(service, [*sorted(computed), *holdouts[0].features.columns(service)])


def stored_inputs(release: Release, service: str, *, by_time: bool) -> str:
    """The service's features that a ranker can learn from, separated by commas.

    Past values of a source's own counts and averages are unknown, so a split by time omits them.
    It omits the year too, from which trees would learn that recent books are not yet published.
    """
    features = [f for f in release.layout.resolve(service) if release.manifest.coverage[f.ref]]
    if by_time:
        features = [f for f in features if not holds(f) or DATED.items() <= f.tags.items()]
        features = [f for f in features if f.ref != "work:year"]
    return ",".join(feature.ref for feature in features) or service


def train_ranker(
    groups: list[Examples], inputs: RankerInputs, options: RankerSettings, *, by_time: bool
) -> RankerModel:
    names = inputs.names
    parameters = {
        "objective": "binary",
        "learning_rate": options.learning_rate,
        "num_leaves": options.leaves,
        "min_data_in_leaf": 100,
        # By time, trees could memorise which works happened to boom after each cut-off.
        "lambda_l2": 200 if by_time else 10,
        "feature_fraction": 0.3 if by_time else 0.6,
        "extra_trees": True,
        "monotone_constraints": [int(name in RATING_FEATURES) for name in names],
        "force_col_wise": True,
    }
    trees = min(options.trees, 1 + len(groups) // _READERS_PER_TREE)
    baseline = partial(baseline_log_odds, names) if MOMENTUM in names else None
    rows = Examples.concatenate(groups)
    booster = train_booster(rows, parameters, trees, baseline=baseline)
    floor = fit_unread_volume_floor(names, rows)
    return RankerModel(BoostedTrees.of(booster, names), inputs.service, floor)


def query_groups(holdout: Holdout, readers: Array, inputs: RankerInputs) -> Iterator[Examples]:
    """For each history that has a positive among its candidates, those candidates with labels."""
    split, recommenders = holdout.split, holdout.recommenders
    stored = StoredFeatures(holdout.features, inputs.service, recommenders.index)
    test = split.test_positives
    rng = np.random.default_rng(0)
    # In a split by hash, a work with no readers cannot be a positive unless it was made cold. As a
    # negative, it would then penalise new books.
    can_be_positive = (split.train.per_work > 0) | split.is_cold | bool(split.cutoff)
    decay = time_decay(test.times, recommenders.settings.half_life_days)
    reader_weights = test.matrix(decay).sum(axis=1) / test.per_reader.clip(1)

    def group(history: History, positives: Array, ignored: Array, row: int) -> Iterator[Examples]:
        """`ignored` works are neither positives nor negatives. `row` selects reader features."""
        first_stage = recommenders.first_stage(recommenders.weigh(history))
        allowed = replace(recommenders.allowed(history, ListOptions()), read=np.sort(ignored))
        works = first_stage.candidates(allowed)
        works = works[can_be_positive[works]]
        labels = in_sorted(works, np.sort(positives))
        if labels.any() and len(first_stage.history.liked):
            sampled = labels | (rng.random(len(works)) < _NEGATIVE_RATE)
            works, labels = works[sampled], labels[sampled]
            matrix = stored.ranker_input(inputs.names, first_stage.features(works), works, row)
            yield Examples(matrix, labels, np.full(len(works), reader_weights[history.row]))

    for number, row in enumerate(readers):
        history, positives = split.train.history(row), test.history(row).works
        yield from group(history, positives, history.works, row)
        if number % _COLD_START_EVERY == 0 and (length := len(history.works)) > 2 * SHORT_HISTORY:
            subset = np.sort(rng.choice(length, rng.integers(SHORT_HISTORY) + 1, replace=False))
            short = History.of(history.works[subset], history.ratings[subset], row=row)
            # Sample positives in inverse proportion to popularity, so that short histories do not
            # just learn the bestsellers.
            popularity = split.train.per_work[positives].clip(1)
            is_drawn = rng.random(len(positives)) < np.median(popularity) / popularity
            ignored = np.concatenate([history.works, positives[~is_drawn]])
            yield from group(short, positives[is_drawn], ignored, NO_ROW)
