"""The ranker's first stage: which works to consider for a reader, and what speaks for each.

Training and serving both call it, so the ranker learns from the rows that it will be shown.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.recommend.factors import Factors
from shelfwise.recommend.item_item import ItemItem
from shelfwise.recommend.kin import Kin
from shelfwise.recommend.links import Tally
from shelfwise.recommend.models import Models
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.taste import Taste

# The candidates that each source puts forward for a list of ten.
_SHARES = {
    "ease": 80,
    "neighbours": 30,
    "crowd": 40,
    "lightfm": 15,
    "authors": 50,
    "series": 30,
    "titles": 15,
    "tags": 15,
}
_POPULAR = 10
_LATEST = 3

RISING = frozenset(
    {"ease", "neighbours", "crowd", "lightfm", "author_liking", "series_liking", "latest"}
)
"""Signals that may only raise a score, so that liking a book more never buries its neighbours."""


@dataclass(frozen=True)
class Source:
    """One model's scores for a reader, with those of their own books set to 0."""

    works: Array
    scores: Array

    @classmethod
    def of(cls, works: Array, scores: Array, read: Array) -> Self:
        """`scores` ends in a blank, at which `read` may point."""
        scores = scores.copy()
        scores[read] = 0
        return cls(works, scores[:-1])

    def best(self) -> float:
        return float(self.scores.max(initial=1e-9))


@dataclass(frozen=True)
class Evidence:
    """All that the simple models make of one reader."""

    models: Models
    item_item: ItemItem
    lightfm: Factors
    taste: Taste
    ease: Array
    vector: Array
    crowd_weight: float
    profiles: dict[str, Tally]
    tallies: dict[str, Tally]
    sources: dict[str, Source]

    @classmethod
    def of(cls, models: Models, taste: Taste) -> Self:
        item_item, lightfm = models.item_item, models.lightfm
        assert item_item and lightfm, "A ranker is trained only where these are."
        ease, vector = item_item.ease(taste), lightfm.of_reader(taste)
        crowd, crowd_weight = models.crowd.votes(taste)
        tallies = {"neighbours": item_item.near(taste), "crowd": crowd}
        profiles = {}
        for name, facet in models.content.facets.items():
            profiles[name] = facet.profile(taste)
            tallies[name] = facet.reach(profiles[name])
        read = taste.works
        sources = {name: Source.of(t.keys, t.sums, t.places(read)) for name, t in tallies.items()}
        sources["ease"] = Source.of(item_item.head, ease, item_item.places[read])
        sources["lightfm"] = Source(lightfm.head, lightfm.head_vectors @ vector)
        return cls(
            models,
            item_item,
            lightfm,
            taste,
            ease,
            vector,
            crowd_weight,
            profiles,
            tallies,
            sources,
        )

    def candidates(self, offer: Offer, count: int = 10) -> Array:
        """Distinct works that the offer allows: at least `count`, if it has that many."""
        scale = 1 + count // 100
        popular, _ = self.models.popular.suggest(self.taste, offer, max(_POPULAR, count))
        if len(offer.stock.works) < len(offer.stock.editions) // 2:
            # Filters would leave little of each source's best, so the sources look further down.
            found = [offer.best(s.works, s.scores, _SHARES[n] * scale)[0] for n, s in self._named()]
            return np.unique(np.concatenate([popular, *found]))
        found = []
        for name, source in self._named():
            places = _top(source.scores, _SHARES[name] * scale)
            found.append(source.works[places[source.scores[places] > 0]])
        works = np.unique(np.concatenate([popular, *found]))
        return works[offer.allows(works)]

    def _named(self):
        return self.sources.items()

    def signals(self, works: Array) -> dict[str, Array | float]:
        """The columns that depend on the reader's history. None depends on the other works."""
        return self._scores(works) | self._kinship(works) | self._habits(works)

    def _scores(self, works: Array) -> dict[str, Array | float]:
        places = self.item_item.places[works]
        ease = np.where(places < 0, np.nan, self.ease[places])
        lightfm = self.lightfm.vectors[works] @ self.vector
        signals: dict[str, Array | float] = {
            "ease": ease,
            "ease_of_best": ease / self.sources["ease"].best(),
            "ease_best": self.sources["ease"].best(),
            "lightfm": lightfm / self.sources["lightfm"].best(),
            "lightfm_per_length": lightfm
            / np.maximum(self.lightfm.lengths[works], 1e-9)
            / max(np.linalg.norm(self.vector), 1e-9),
        }
        for name, tally in self.tallies.items():
            found = tally.places(works)
            signals[name] = tally.sums[found]
            signals[f"{name}_of_best"] = tally.sums[found] / self.sources[name].best()
            if name in ("neighbours", "crowd"):
                signals[f"{name}_peak"] = tally.peaks[found]
        signals["crowd"] = signals["crowd"] / (self.crowd_weight or 1)
        signals["crowd_peak"] = signals["crowd_peak"] / (self.crowd_weight or 1)
        signals["crowd_lift"] = signals["crowd"] / np.sqrt(self.models.popular.readers[works] + 1)
        for name, facet in self.models.content.facets.items():
            profile = self.profiles[name]
            match = facet.terms.match(works, profile)
            signals[f"{name}_match"] = match
            signals[f"{name}_cosine"] = match / max(np.linalg.norm(profile.sums), 1e-9)
        return signals

    def _kinship(self, works: Array) -> dict[str, Array | float]:
        shelf, taste, popular = self.models.shelf, self.taste, self.models.popular
        size = max(len(taste.works), 1)
        series = Kin.of(taste, works, shelf.series, shelf.position)
        author = Kin.of(taste, works, shelf.author, shelf.year)
        depth = Kin.of(taste, works, shelf.author, popular.author_share)
        publisher = Kin.of(taste, works, shelf.publisher, shelf.year)
        language = Kin.of(taste, works, shelf.language, shelf.year)
        share = popular.author_share[works]
        return {
            "series_read": series.count,
            "series_liking": series.liking,
            "series_behind": series.behind,
            "series_ahead": series.ahead,
            "series_position": shelf.position[works],
            "author_read": author.count,
            "author_of_history": author.count / size,
            "author_liking": author.liking,
            "author_years_behind": author.behind,
            "author_years_ahead": author.ahead,
            "author_years_apart": author.spread,
            "author_share": share,
            "author_read_times_share": author.count * share,
            "author_share_behind": depth.behind,
            "author_share_ahead": depth.ahead,
            "publisher_read": publisher.count,
            "publisher_of_history": publisher.count / size,
            "publisher_years_apart": publisher.spread,
            "language_of_history": language.count / size,
            "years_apart": language.spread,
        }

    def _habits(self, works: Array) -> dict[str, Array | float]:
        taste, popular, shelf = self.taste, self.models.popular, self.models.shelf
        size = max(len(taste.works), 1)
        readers = np.log1p(popular.readers[works])
        usual = np.log1p(popular.readers[taste.works]).sum() / size
        years = shelf.year[taste.works]
        years = years[~np.isnan(years)]
        dated = np.flatnonzero(~np.isnan(taste.reader.times))[-_LATEST:]
        latest = self.item_item.neighbours.spread(taste.works[dated], taste.weights[dated])
        return {
            "history": size,
            "authors_per_book": len(self.profiles["authors"].keys) / size,
            "readers": readers,
            "readers_usual": usual,
            "readers_above_usual": readers - usual,
            "popular": popular.scores[works] / (popular.scores[popular.order[0]] or 1),
            "year": shelf.year[works],
            "year_after_usual": shelf.year[works] - (np.median(years) if len(years) else np.nan),
            "year_after_newest": shelf.year[works] - (years.max() if len(years) else np.nan),
            "latest": latest.at(works),
        }


def _top(scores: Array, count: int) -> Array:
    return np.arange(len(scores)) if len(scores) <= count else scores.argpartition(-count)[-count:]
