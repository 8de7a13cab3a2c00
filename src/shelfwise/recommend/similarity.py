"""Similarity by shared readers and by content, for `/v1/similar` and to apply dislikes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from shelfwise.arrays import NO_ROW, Array, top_k
from shelfwise.recommend.base import Recommender, Scorer
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.models.content import Content
from shelfwise.recommend.models.item_item import ItemItem
from shelfwise.recommend.rules import CandidateFilter

_CONTENT_WEIGHT = 0.2
_SIMILAR_TO_DISLIKED = -0.03
# Each further work of one series or author is discounted by this, or they would fill the list.
_SERIES_DISCOUNT, _AUTHOR_DISCOUNT = 0.8, 0.92


@dataclass(frozen=True)
class HybridSimilarity(Scorer):
    """Similarity by shared readers plus similarity by content, which covers unread works."""

    content: Content
    item_item: ItemItem | None

    @classmethod
    def of(cls, models: Mapping[str, Recommender]) -> Self:
        return cls(cast(Content, models["content"]), cast(ItemItem | None, models.get("item-item")))

    def score(self, history: WeightedHistory, works: Array) -> Array:
        scores = _CONTENT_WEIGHT * self.content.score(history, works)
        if self.item_item:
            scores += self.item_item.neighbour_scores(history).at(works)
        return scores

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        works, _ = self.content.candidates(history, allowed, count + 100)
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
