"""Training the ranker: a binary classifier over each reader's first-stage candidates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

import numpy as np

from shelfwise.arrays import NO_ROW, Array, in_sorted
from shelfwise.boosting import BoostedTrees, Examples, train_booster
from shelfwise.catalogue.interactions import History
from shelfwise.features.roles import holds
from shelfwise.home.release import Release
from shelfwise.recommend.evaluation import Split
from shelfwise.recommend.history import time_decay
from shelfwise.recommend.options import ListOptions
from shelfwise.recommend.ranking.features import AFFINITY
from shelfwise.recommend.ranking.ranker import (
    MOMENTUM,
    SHORT_HISTORY,
    RankerModel,
    StoredFeatures,
    baseline_log_odds,
)
from shelfwise.recommend.recommenders import Recommenders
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


def stored_inputs(release: Release, service: str, *, by_time: bool) -> str:
    """The service's features that a ranker can learn from, separated by commas.

    Past values of a source's own counts and averages are unknown, so a split by time omits them.
    """
    features = [f for f in release.layout.resolve(service) if release.manifest.coverage[f.ref]]
    known = (f for f in features if not (by_time and holds(f)) or DATED.items() <= f.tags.items())
    return ",".join(feature.ref for feature in known) or service


def train_ranker(
    groups: list[Examples], recommenders: Recommenders, stored: StoredFeatures, *, by_time: bool
) -> RankerModel:
    options, names = recommenders.settings.ranker, _input_names(recommenders, stored)
    parameters = {
        "objective": "binary",
        "learning_rate": options.learning_rate,
        "num_leaves": options.leaves,
        "min_data_in_leaf": 100,
        # By time, trees could memorise which works happened to boom after each cut-off.
        "lambda_l2": 200 if by_time else 10,
        "feature_fraction": 0.3 if by_time else 0.6,
        "extra_trees": True,
        "monotone_constraints": [int(name == AFFINITY) for name in names],
        "force_col_wise": True,
    }
    trees = min(options.trees, 1 + len(groups) // _READERS_PER_TREE)
    baseline = partial(baseline_log_odds, names) if MOMENTUM in names else None
    booster = train_booster(Examples.concatenate(groups), parameters, trees, baseline=baseline)
    return RankerModel(BoostedTrees.of(booster, names), stored.service)


def _input_names(recommenders: Recommenders, stored: StoredFeatures) -> list[str]:
    return [*recommenders.ranking_feature_names(), *stored.features.columns(stored.service)]


def query_groups(holdout: Holdout, readers: Array, service: str) -> Iterator[Examples]:
    """For each history that has a positive among its candidates, those candidates with labels."""
    split, recommenders = holdout.split, holdout.recommenders
    stored = StoredFeatures(holdout.features, service, recommenders.index)
    names, test = _input_names(recommenders, stored), split.test_positives
    rng = np.random.default_rng(0)
    # A work with no readers cannot be a positive in a split by hash, unless it was made cold, nor
    # before it is published. As a negative, it would then penalise new books.
    can_be_positive = (split.train.per_work > 0) | split.is_cold
    if split.cutoff and len(test):
        last_year = datetime.fromtimestamp(np.nanmax(test.times), UTC).year
        can_be_positive |= ~(recommenders.items.year > last_year)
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
            matrix = stored.ranker_input(names, first_stage.features(works), works, row)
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
