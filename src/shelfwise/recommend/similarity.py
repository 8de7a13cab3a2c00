"""Similarity by shared readers and by content, for `/v1/similar` and to apply dislikes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from shelfwise.arrays import NO_ROW, Array, top_k
from shelfwise.recommend.base import Recommender, Scorer
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.models.content import Content
from shelfwise.recommend.models.item_item import ItemItem
from shelfwise.recommend.rules import CandidateFilter

_CONTENT_WEIGHT = 0.45
_SIMILAR_TO_DISLIKED = -0.04
# Each further work of one series or author is discounted by this, or they would fill the list.
_SERIES_DISCOUNT, _AUTHOR_DISCOUNT = 0.8, 0.92
# Readers of a well-known work seldom go on to an obscure one. The content score is multiplied by
# the ratio of their popularity to this power, within a limit that leaves room for new works.
_POPULARITY_POWER, _MIN_POPULARITY_FACTOR = 0.15, 0.4
_MOST_READ, _CHANCE_QUANTILE = 100, 0.1
_MIN_COSINE_SHARE = 0.1
"""A cosine that is no higher than chance keeps this share of its value."""


@dataclass(frozen=True)
class HybridSimilarity(Scorer):
    """Similarity by shared readers plus similarity by content, which covers unread works."""

    content: Content
    item_item: ItemItem | None

    @classmethod
    def of(cls, models: Mapping[str, Recommender]) -> Self:
        return cls(cast(Content, models["content"]), cast(ItemItem | None, models.get("item-item")))

    def score(self, history: WeightedHistory, works: Array) -> Array:
        popularity = self.content.popularity
        shortfall = popularity.log(history.works).max(initial=0) - popularity.log(works)
        factors = np.exp(-_POPULARITY_POWER * shortfall).clip(_MIN_POPULARITY_FACTOR, 1)
        scores: Array = _CONTENT_WEIGHT * factors * self.content.score(history, works)
        if self.item_item:
            scores += self._cosines_beyond_chance(self.item_item, history, works)
        return scores

    def _cosines_beyond_chance(
        self, item_item: ItemItem, history: WeightedHistory, works: Array
    ) -> Array:
        """Bestsellers share readers by chance, and by plain cosine would be near each other."""
        cosines, readers = item_item.neighbour_scores(history), self.content.popularity.readers
        values = cosines.at(works)
        weight = (
            np.abs(history.weights) @ np.sqrt(readers[history.works]) / (len(history.works) or 1)
        )
        chance = self._chance_rate * weight * np.sqrt(readers[works])
        excess = np.maximum(np.abs(values) - chance, _MIN_COSINE_SHARE * np.abs(values))
        return np.asarray(np.copysign(excess, values))

    @cached_property
    def _chance_rate(self) -> float:
        """The cosine of two unrelated works, over the geometric mean of their numbers of readers.

        It is estimated as a low quantile of that ratio among the neighbours of the most read works.
        """
        assert self.item_item
        neighbours, readers = self.item_item.neighbours, self.content.popularity.readers
        ratios = np.concatenate(
            [
                neighbours.row_data(work)
                / np.sqrt(readers[work] * readers[neighbours.row_indices(work)]).clip(1)
                for work in top_k(readers, _MOST_READ)
            ]
        )
        return float(np.quantile(ratios, _CHANCE_QUANTILE)) if len(ratios) else 0

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        works = self.content.shortlist(history, allowed, count)
        if self.item_item:
            works = np.union1d(works, self.item_item.neighbour_scores(history).indices)
        works, scores = allowed.top(works, self.score(history, works), count + 100)
        scores = scores * _SERIES_DISCOUNT ** _rank_in_group(allowed.items.series[works])
        scores = scores * _AUTHOR_DISCOUNT ** _rank_in_group(allowed.items.author[works])
        best = top_k(scores, count)
        return works[best], scores[best]


def _rank_in_group(groups: Array) -> Array:
    """For each element, how many before it have the same group; 0 where the group is NO_ROW."""
    order = groups.argsort(kind="stable")
    ranks = np.empty(len(groups))
    ranks[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return np.where(groups == NO_ROW, 0, ranks)


@dataclass(frozen=True)
class PopularWithDislikes(Scorer):
    """Popularity, except that works similar to those that the reader disliked come last."""

    popular: Recommender
    similarity: HybridSimilarity

    def score(self, history: WeightedHistory, works: Array) -> Array:
        similarity = self.similarity.score(history, works)
        popularity = self.popular.score(history, works)
        return np.where(similarity < _SIMILAR_TO_DISLIKED, similarity, popularity)

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        if (history.weights > 0).all():
            return self.popular.candidates(history, allowed, count)
        works, _ = self.popular.candidates(history, allowed, count + 200)
        scores = self.score(history, works)
        best = np.argsort(-scores, kind="stable")[:count]
        return works[best], scores[best]
