"""The ranker's first stage: which works to consider for a reader, and what speaks for each.

Training and serving both call it, so the ranker learns from the rows that it will be shown.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.factors import Factors
from shelfwise.recommend.item_item import ItemItem
from shelfwise.recommend.kin import Kin
from shelfwise.recommend.links import Tally, distinct
from shelfwise.recommend.models import Models
from shelfwise.recommend.shelf import Offer
from shelfwise.recommend.taste import Taste

Signals = dict[str, Array | float]

AFFINITY = "affinity"
"""The one signal that depends on how high or low the reader's ratings are."""

# The candidates that each source puts forward for a short list.
_SHARES = {
    "ease": 120,
    "neighbours": 30,
    "crowd": 40,
    "circle": 20,
    "lightfm": 15,
    "authors": 50,
    "series": 30,
    "titles": 10,
    "tags": 10,
}
_POPULAR = 10
_LATEST = 3
# How closely a book of the history ties a work, beside their cosine, and a tie to no book at all.
_SERIES_TIE, _AUTHOR_TIE, _NO_TIE = 0.5, 0.1, 0.02


@dataclass(frozen=True)
class Source:
    """One model's scores for a reader, with those of their own books set to 0."""

    works: Array
    scores: Array
    best: float

    @classmethod
    def of(cls, works: Array, scores: Array, read: Array) -> Self:
        """`scores` ends in a blank, at which `read` may point."""
        scores = scores.copy()
        scores[read] = 0
        return cls(works, scores[:-1], float(scores.max()) or 1.0)

    def top(self, count: int) -> Array:
        if len(self.scores) <= count:
            return self.works[self.scores > 0]
        places = self.scores.argpartition(-count)[-count:]
        return self.works[places[self.scores[places] > 0]]


@dataclass(frozen=True)
class Evidence:
    """All that the simple models make of one reader."""

    models: Models
    item_item: ItemItem
    lightfm: Factors
    taste: Taste
    unrated: Taste
    ease: Array
    vector: Array
    profiles: dict[str, Tally]
    tallies: dict[str, Tally]
    sources: dict[str, Source]

    @classmethod
    def of(cls, models: Models, taste: Taste) -> Self:
        item_item, lightfm = models.item_item, models.lightfm
        assert item_item and lightfm, "A ranker is trained only where these are."
        unrated, read = taste.unrated(), taste.works
        ease, vector = item_item.ease(unrated), lightfm.of_reader(unrated)
        facets = models.content.facets
        profiles = {name: facet.profile(unrated) for name, facet in facets.items()}
        tallies = {name: facet.reach(profiles[name]) for name, facet in facets.items()}
        tallies |= {"neighbours": item_item.near(unrated), "crowd": models.crowd.votes(unrated)}
        # A second crowd, of those who share the reader's obscure books.
        rare = replace(unrated, weights=unrated.weights / (models.popular.readers[read] + 1) ** 0.5)
        tallies["circle"] = models.crowd.votes(rare)
        sources = {name: Source.of(t.keys, t.sums, t.places(read)) for name, t in tallies.items()}
        sources["ease"] = Source.of(item_item.head, ease, item_item.places[read])
        sources["lightfm"] = Source.of(
            lightfm.head, lightfm.head_scores(vector), lightfm.places[read]
        )
        return cls(
            models, item_item, lightfm, taste, unrated, ease, vector, profiles, tallies, sources
        )

    def candidates(self, offer: Offer, count: int = 10) -> Array:
        """Distinct works that the offer allows: at least `count`, if it has that many."""
        shares = [
            (source, _SHARES[name] * (1 + count // 100)) for name, source in self.sources.items()
        ]
        if len(offer.stock.works) < len(offer.stock.editions) // 2:
            # Filters would leave little of each source's best, so the sources look further down.
            found = [offer.best(source.works, source.scores, share)[0] for source, share in shares]
        else:
            found = [source.top(share) for source, share in shares]
        popular, _ = self.models.popular.suggest(self.taste, offer, max(_POPULAR, count))
        works = distinct(np.concatenate([popular, *found]))
        return works[offer.allows(works)]

    def signals(self, works: Array) -> Signals:
        """The columns that depend on the reader's history. None depends on the other works."""
        works = works.astype(np.intp)  # or numpy would convert them at each of forty lookups
        return self._scores(works) | self._kinship(works) | self._habits(works)

    def _scores(self, works: Array) -> Signals:
        places = self.item_item.places[works]
        ease = np.where(places == NO_ROW, np.nan, self.ease[places])
        lightfm = self.lightfm.vectors.take(works, axis=0) @ self.vector
        lengths = self.lightfm.lengths[works] * _length(self.vector)
        signals: Signals = {
            "ease": ease,
            "ease_of_best": ease / self.sources["ease"].best,
            "ease_best": self.sources["ease"].best,
            "lightfm": lightfm / self.sources["lightfm"].best,
            "lightfm_cosine": lightfm / np.maximum(lengths, 1e-9),
        }
        for name, tally in self.tallies.items():
            found = tally.places(works)
            signals[name] = tally.sums[found]
            signals[f"{name}_of_best"] = signals[name] / self.sources[name].best
            if name not in self.profiles:
                signals[f"{name}_peak"] = tally.peaks[found]
        signals["crowd_lift"] = signals["crowd"] / np.sqrt(self.models.popular.readers[works] + 1)
        for name, facet in self.models.content.facets.items():
            profile = self.profiles[name]
            length = _length(profile.sums) or 1
            signals[f"{name}_cosine"] = facet.terms.match(works, profile) / length
        return signals

    def _kinship(self, works: Array) -> Signals:
        shelf, taste, following = self.models.shelf, self.taste, self.models.following
        size = max(len(taste.works), 1)
        series = Kin.of(taste, works, shelf.series, shelf.position)
        author = Kin.of(taste, works, shelf.author, shelf.year)
        depth = Kin.of(taste, works, shelf.author, following.author_share)
        publisher = Kin.of(taste, works, shelf.publisher, shelf.year)
        language = Kin.of(taste, works, shelf.language, shelf.year)
        line = Kin.of(taste, works, shelf.isbn_block, shelf.isbn_number)
        authors = distinct(shelf.author[taste.works])
        kindred = following.kindred.spread(authors, np.ones(len(authors)))
        found = kindred.places(shelf.author[works])
        author_share, series_share = following.author_share[works], following.series_share[works]
        return {
            AFFINITY: self._affinity(works, series, author),
            "series_read": series.count,
            "series_behind": series.behind,
            "series_ahead": series.ahead,
            "series_position": shelf.position[works],
            "series_share": series_share,
            "series_expected": series.count * series_share / following.series_depth[works],
            "author_read": author.count,
            "author_of_history": author.count / size,
            "author_years_behind": author.behind,
            "author_years_ahead": author.ahead,
            "author_years_apart": author.spread,
            "author_share": author_share,
            "author_depth": following.author_depth[works],
            "author_read_times_share": author.count * author_share,
            "author_expected": author.count * author_share / following.author_depth[works],
            "author_share_behind": depth.behind,
            "author_share_ahead": depth.ahead,
            "publisher_read": publisher.count,
            "publisher_of_history": publisher.count / size,
            "publisher_years_apart": publisher.spread,
            "kindred": kindred.sums[found] / np.sqrt(size),
            "kindred_peak": kindred.peaks[found],
            "kindred_share": kindred.sums[found] * author_share / np.sqrt(size),
            "isbn_block_read": line.count,
            "isbn_distance": np.fmin(line.behind, line.ahead),
            "language_of_history": language.count / size,
            "years_apart": language.spread,
        }

    def _affinity(self, works: Array, series: Kin, author: Kin) -> Array:
        """How the books that lead to each work were rated: 0 if not at all, -1 if disliked."""
        if np.isnan(self.taste.reader.ratings).all():
            return np.zeros(len(works))
        near = self.tallies["neighbours"].at(works)
        ties = near + _SERIES_TIE * series.count + _AUTHOR_TIE * author.count + _NO_TIE
        liking = self.item_item.near(self.taste).at(works) - near
        affinity: Array = (
            liking + _SERIES_TIE * series.liking + _AUTHOR_TIE * author.liking
        ) / ties
        return affinity

    def _habits(self, works: Array) -> Signals:
        taste, popular, shelf = self.unrated, self.models.popular, self.models.shelf
        size = max(len(taste.works), 1)
        readers = np.log1p(popular.readers[works])
        usual = np.log1p(popular.readers[taste.works]).sum() / size
        years = np.sort(shelf.year[taste.works])
        years = years[: years.searchsorted(np.nan)] if len(years) else years
        middle, newest = (years[len(years) // 2], years[-1]) if len(years) else (np.nan, np.nan)
        dated = np.flatnonzero(~np.isnan(taste.reader.times))[-_LATEST:]
        latest = self.item_item.neighbours.spread(taste.works[dated], taste.weights[dated])
        return {
            "history": size,
            "rated_share": np.count_nonzero(~np.isnan(taste.reader.ratings)) / size,
            "authors_per_book": len(self.profiles["authors"].keys) / size,
            "readers": readers,
            "readers_usual": usual,
            "readers_above_usual": readers - usual,
            "popular": popular.scores[works] / (popular.scores[popular.order[0]] or 1),
            "year": shelf.year[works],
            "year_after_usual": shelf.year[works] - middle,
            "year_after_newest": shelf.year[works] - newest,
            "near_latest": latest.at(works),
        }


def _length(vector: Array) -> float:
    return math.sqrt(vector.dot(vector))
