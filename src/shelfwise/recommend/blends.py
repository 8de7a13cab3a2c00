"""Small models made of the simple ones, for similar books and for popular lists."""

from dataclasses import dataclass

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.factors import Factors
from shelfwise.recommend.links import highest
from shelfwise.recommend.models import Models
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.taste import Taste

_CONTENT_SHARE = 0.2
_LIKE_A_DISLIKE = -0.03
# Each further book of one series or author counts this much less, or they would fill the list.
_SAME_SERIES, _SAME_AUTHOR = 0.8, 0.92


@dataclass(frozen=True)
class Likeness:
    """Shared readers and shared content together: either alone fails on some books."""

    models: Models

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        works, _ = self.models.content.suggest(taste, offer, count + 100)
        if self.models.item_item:
            works = np.union1d(works, self.models.item_item.near(taste).keys)
        works, scores = offer.best(works, self.score(taste, works), count + 100)
        for groups, fading in (
            (offer.shelf.series, _SAME_SERIES),
            (offer.shelf.author, _SAME_AUTHOR),
        ):
            scores = scores * fading ** _earlier_in_group(groups[works])
        best = highest(scores, count)
        return works[best], scores[best]

    def score(self, taste: Taste, works: Array) -> Array:
        scores = _CONTENT_SHARE * self.models.content.score(taste, works)
        if self.models.item_item:
            scores += self.models.item_item.near(taste).at(works)
        return scores


def _earlier_in_group(groups: Array) -> Array:
    order = groups.argsort(kind="stable")
    earlier = np.empty(len(groups))
    earlier[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return np.where(groups == NO_ROW, 0, earlier)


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
class Bestsellers:
    """`popular` as it is served: works like those that the reader disliked come last."""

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
        return np.where(
            likeness < _LIKE_A_DISLIKE, likeness, self.models.popular.score(taste, works)
        )
