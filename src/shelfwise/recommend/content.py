"""`content`: works that share authors, series, title words and tags. It needs no readers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shelfwise.arrays import Array, Texts
from shelfwise.recommend.links import Links, Tally, distinct
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.taste import Taste

# Candidates come from a reader's strongest terms, and from the front of each term's works.
_TERMS = 40
_WORKS_PER_TERM = 100


@dataclass(frozen=True)
class Facet(Stored):
    """One kind of term, such as tags."""

    terms: Links
    """Work to term."""
    works: Links
    """Term to work, the most typical and most read first."""
    weight: float

    def profile(self, taste: Taste) -> Tally:
        return self.terms.spread(taste.works, taste.weights)

    def reach(self, profile: Tally, depth: int = 1) -> Tally:
        """Works that carry the profile's terms. A greater depth looks further."""
        return self.works.spread(*profile.best(_TERMS * depth), _WORKS_PER_TERM * depth)


@dataclass(frozen=True)
class Content(Stored):
    authors: Facet
    series: Facet
    titles: Facet
    tags: Facet
    tag_names: Texts
    standing: Array
    """Between 0.5 and 1, by how widely read each work is: it decides between equal matches."""

    @cached_property
    def facets(self) -> dict[str, Facet]:
        return {name: getattr(self, name) for name in ("authors", "series", "titles", "tags")}

    def suggest(self, taste: Taste, offer: Offer, count: int) -> tuple[Array, Array]:
        if len(offer.stock.works) <= _TERMS * _WORKS_PER_TERM:
            works = offer.stock.works
        else:
            depth = 2 + count // _WORKS_PER_TERM
            reached = [
                facet.reach(facet.profile(taste), depth).keys for facet in self.facets.values()
            ]
            works = distinct(np.concatenate(reached))
        return offer.best(works, self.score(taste, works), count)

    def score(self, taste: Taste, works: Array) -> Array:
        matches = (f.weight * f.terms.match(works, f.profile(taste)) for f in self.facets.values())
        scores: Array = sum(matches) * self.standing[works]
        return scores
