"""Small models made of the simple ones, for similar books and for filling a list."""

from dataclasses import dataclass

import numpy as np

from shelfwise.arrays import Array
from shelfwise.recommend.factors import Factors
from shelfwise.recommend.models import Models
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.taste import Taste

_CONTENT_SHARE = 0.2


@dataclass(frozen=True)
class Likeness:
    """Shared readers and shared content together: either alone fails on some books."""

    models: Models

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        works, _ = self.models.content.suggest(taste, offer, count + 100)
        if self.models.item_item:
            works = np.union1d(works, self.models.item_item.near(taste).keys)
        return offer.best(works, self.score(taste, works), count)

    def score(self, taste: Taste, works: Array) -> Array:
        scores = _CONTENT_SHARE * self.models.content.score(taste, works)
        if self.models.item_item:
            scores += self.models.item_item.near(taste).at(works)
        return scores


@dataclass(frozen=True)
class BoughtTogether:
    """`lightfm` for similar books: the cosine to the vector of the history's one work."""

    factors: Factors

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        cosines = self.factors.cosines(taste.works[0])
        return offer.best(np.arange(len(cosines), dtype=np.int32), cosines, count)

    def score(self, taste: Taste, works: Array) -> Array:
        return self.factors.cosines(taste.works[0], works)


@dataclass(frozen=True)
class Filler:
    """`popular` as a fallback: works like those that the reader disliked come last."""

    models: Models

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        if (taste.weights > 0).all():
            return self.models.popular.suggest(taste, offer, count)
        works, _ = self.models.popular.suggest(taste, offer, count + 200)
        scores = self.score(taste, works)
        best = np.argsort(-scores, kind="stable")[:count]
        return works[best], scores[best]

    def score(self, taste: Taste, works: Array) -> Array:
        likeness = Likeness(self.models).score(taste, works)
        return np.where(likeness < 0, likeness, self.models.popular.score(taste, works))
