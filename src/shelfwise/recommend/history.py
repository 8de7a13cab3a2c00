"""The weight of each work in a reader's history, from its rating and its age."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.books.scales import STARS, Scale
from shelfwise.catalogue.activity import DAY
from shelfwise.catalogue.interactions import History
from shelfwise.settings.models import RecommendationSettings

LATEST_WEIGHTS = 0.85 ** np.arange(20, dtype=np.float32)
"""For the works read last, newest first."""


def rating_weights(ratings: Array, scale: Scale | None, dislike_below: float) -> Array:
    """1 for a book read but not rated, up to 1.2 for the best rating, below 0 for a dislike."""
    low, high = scale or STARS
    if low == high:
        return np.ones(len(ratings), np.float32)
    share = (ratings - low) / (high - low)
    weights = np.where(share < dislike_below, share - dislike_below - 0.05, 0.4 + 0.8 * share)
    return np.where(np.isnan(ratings), 1, weights).astype(np.float32)


def time_decay(times: Array, half_life_days: float) -> Array:
    """1 for the latest event and for undated ones, halving with each half-life before it."""
    age = np.fmax(np.fmax.reduce(times, initial=-np.inf) - times, 0)
    decay: Array = np.exp2(-age / (half_life_days * DAY))
    return decay


@dataclass(frozen=True, kw_only=True)
class WeightedHistory(History):
    """A reader as every model sees them. It needs no training, so feedback counts at once."""

    weights: Array
    """For each work, its rating's weight times its recency. A dislike is negative."""
    recency: Array
    """For each work, from 1 for the latest down to 0.5."""

    @classmethod
    def weigh(cls, history: History, scale: Scale | None, settings: RecommendationSettings) -> Self:
        recency = (1 + time_decay(history.times, settings.half_life_days)).astype(np.float32) / 2
        weights = rating_weights(history.ratings, scale, settings.dislike_below) * recency
        parts = history.works, history.ratings, history.times, history.row
        return cls(*parts, weights=weights, recency=recency)

    @cached_property
    def unrated(self) -> Self:
        """The same history, weighted as if nothing in it were rated."""
        return replace(self, weights=self.recency)

    @cached_property
    def latest_first(self) -> Array:
        """The indexes of the dated works, newest first."""
        return np.flatnonzero(~np.isnan(self.times))[::-1]

    @cached_property
    def latest(self) -> tuple[Array, Array]:
        """The works read last, newest first, and their LATEST_WEIGHTS. Undated ones go by order."""
        works = self.works[::-1][: len(LATEST_WEIGHTS)]
        return works, LATEST_WEIGHTS[: len(works)]

    @property
    def liked(self) -> Array:
        return self.works[self.weights > 0]

    @cached_property
    def has_ratings(self) -> bool:
        return not np.isnan(self.ratings).all()
