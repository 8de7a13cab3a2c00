"""How much each book of a history should pull its neighbours up, or push them down."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.books.scales import STARS
from shelfwise.catalogue.reader import Reader
from shelfwise.settings.recommendations import RecommendationSettings

DAY = 86_400


def liking(ratings: Array, scale: tuple[float, float] | None, dislike_below: float) -> Array:
    """1 for a book read but not rated, up to 1.2 for the best rating, below 0 for a dislike."""
    low, high = scale or STARS
    if low == high:
        return np.ones(len(ratings), np.float32)
    share = (ratings - low) / (high - low)
    weights = np.where(share < dislike_below, share - dislike_below - 0.05, 0.4 + 0.8 * share)
    return np.where(np.isnan(ratings), 1, weights).astype(np.float32)


def freshness(times: Array, half_life_days: float) -> Array:
    """1 for the latest event and for undated ones, halving with each half-life before it."""
    age = np.fmax(np.fmax.reduce(times, initial=-np.inf) - times, 0)
    fresh: Array = np.exp2(-age / (half_life_days * DAY))
    return fresh


@dataclass(frozen=True)
class Taste:
    """A reader as every model sees them. It needs no training, so feedback counts at once."""

    reader: Reader
    weights: Array
    """For each of the reader's works, how much they liked it, times its recency."""
    recency: Array

    @classmethod
    def of(
        cls, reader: Reader, scale: tuple[float, float] | None, settings: RecommendationSettings
    ) -> Self:
        liked = liking(reader.ratings, scale, settings.dislike_below)
        # An old favourite fades, but never to nothing.
        recency = (1 + freshness(reader.times, settings.half_life_days)).astype(np.float32) / 2
        return cls(reader, liked * recency, recency)

    def unrated(self) -> Self:
        """The same history, as if nothing in it were rated."""
        return replace(self, weights=self.recency)

    @property
    def works(self) -> Array:
        return self.reader.works

    @property
    def liked(self) -> Array:
        return self.works[self.weights > 0]
