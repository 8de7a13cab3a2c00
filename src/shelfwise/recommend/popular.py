"""`popular`: the same order for everybody."""

from dataclasses import dataclass

import numpy as np

from shelfwise.arrays import Array
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.taste import Taste


@dataclass(frozen=True)
class Popular(Stored):
    """It ranks every work, so it can always fill a list that another model left short."""

    scores: Array
    order: Array
    readers: Array
    """Each work's distinct readers."""
    ratings_count: Array
    """The source's own count for each work's most rated edition, or 0."""

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        looked_at = 2 * count + len(offer.read)
        while True:
            works = self.order[:looked_at]
            works = works[offer.allows(works)][:count]
            if len(works) == count or looked_at >= len(self.order):
                return works, self.scores[works]
            looked_at *= 16

    def score(self, taste: Taste, works: Array) -> Array:
        return self.scores[works]

    def fame(self, works: Array) -> Array:
        """How widely read each work is, on a logarithmic scale."""
        fame: Array = np.log1p(self.readers[works]) + np.log1p(self.ratings_count[works])
        return fame
