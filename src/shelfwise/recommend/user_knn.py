"""`user-knn`: what the nearest readers read, and how they rated it."""

from dataclasses import dataclass

import numpy as np

from shelfwise.arrays import Array
from shelfwise.recommend.links import Links, Tally, highest
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.taste import Taste


@dataclass(frozen=True)
class UserKnn(Stored):
    """A work's score is the similarity of the neighbours who read it, times its predicted rating.

    Ranking by the prediction alone would fill each list with one neighbour's obscure favourites.
    """

    likings: Links
    """Reader to work, each row of unit length."""
    readers: Links
    """Its transpose."""
    differences: Links
    """Reader to rated work: the rating less the reader's mean."""
    mean_rating: float | None
    scale: tuple[float, float] | None
    neighbours: int

    def nearest(self, taste: Taste) -> tuple[Array, Array]:
        """The nearest other readers, and their similarity: 1 - cosine distance."""
        from scipy import sparse
        from sklearn.neighbors import NearestNeighbors

        # Anybody who shares no book is at distance 1, so the search can leave them out.
        others = self.readers.spread(taste.works, taste.weights).keys
        others = np.sort(others[others != taste.reader.row])
        if not len(others):
            return others, np.zeros(0, np.float32)
        known = self.readers.sizes(taste.works) > 0
        entries = taste.weights[known], taste.works[known], [0, known.sum()]
        search = NearestNeighbors(n_neighbors=min(self.neighbours, len(others)), metric="cosine")
        search.fit(self.likings.matrix()[others])
        (distances,), (places,) = search.kneighbors(
            sparse.csr_array(entries, (1, self.likings.width))
        )
        return others[places[distances < 1]], 1 - distances[distances < 1]

    def predicted_ratings(self, taste: Taste, works: Array) -> Array:
        """The reader's mean plus the weighted mean of the neighbours' differences from theirs."""
        return self._predict(taste, *self.nearest(taste), works)

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        readers, similarities = self.nearest(taste)
        works = self.likings.spread(readers, similarities).keys
        return offer.best(works, self._score(taste, readers, similarities, works), count)

    def score(self, taste: Taste, works: Array) -> Array:
        return self._score(taste, *self.nearest(taste), works)

    def _score(self, taste: Taste, readers: Array, similarities: Array, works: Array) -> Array:
        support = _support(self.likings, readers, similarities, works) / (similarities.sum() or 1)
        if self.scale is None:
            return support
        low, high = self.scale
        predicted = self._predict(taste, readers, similarities, works)
        # The lowest rating keeps a little, so that such a book still comes before an unknown one.
        scores: Array = support * (predicted - low + 0.1) / (high - low + 0.1)
        return scores

    def _predict(self, taste: Taste, readers: Array, similarities: Array, works: Array) -> Array:
        if self.scale is None or self.mean_rating is None:
            return np.full(len(works), np.nan)
        ratings = taste.reader.ratings[~np.isnan(taste.reader.ratings)]
        mean = ratings.mean() if len(ratings) else self.mean_rating
        weighted = self.differences.spread(readers, similarities).at(works)
        support = _support(self.differences, readers, similarities, works)
        predicted: Array = np.clip(mean + weighted / np.where(support, support, 1), *self.scale)
        return predicted


def _support(links: Links, readers: Array, similarities: Array, works: Array) -> Array:
    """For each work, the summed similarity of those of the readers who link to it."""
    if not len(readers):
        return np.zeros(len(works), np.float32)
    linked = np.concatenate([links[reader] for reader in readers])
    weights = np.repeat(similarities, links.sizes(readers))
    return np.bincount(linked, weights, links.width)[works].astype(np.float32)


@dataclass(frozen=True)
class Crowd(Stored):
    """The ranker's quick relative of `user-knn`, in which sharing a rare book counts for more."""

    readers: Links
    """Work to reader, weighted by the work's rarity and against the reader's appetite."""
    works: Links
    size: int

    def votes(self, taste: Taste) -> Tally:
        """The works of like-minded readers, each with the weighted share of them who read it."""
        shared = self.readers.spread(taste.works, taste.weights)
        # One common book is mostly chance, so overlap counts more than in proportion.
        overlap = np.maximum(shared.sums[:-1], 0) * (shared.keys != taste.reader.row)
        nearest = highest(overlap, self.size)
        weights = overlap[nearest] ** 2
        return self.works.spread(shared.keys[nearest], weights / (weights.sum() or 1))
