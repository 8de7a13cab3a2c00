"""The one interface of all recommenders."""

from typing import Protocol

from shelfwise.arrays import Array
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.taste import Taste

MODELS = ("ranker", "popular", "user-knn", "item-item", "lightfm", "content")


class Model(Protocol):
    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        """Up to `count` works that the offer allows, best first, and their scores.

        A model stops short where it has nothing to go on.
        """

    def score(self, taste: Taste, works: Array) -> Array:
        """Scores for any works at all; 0 where the model has nothing to go on."""
