"""A true sentence on why each work is in a list. None cites a book that the reader disliked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.links import Links, Tally
from shelfwise.recommend.lists import Pick
from shelfwise.recommend.models import Models
from shelfwise.recommend.taste import Taste

# The least product of two TF-IDF weights that is worth a mention: "the" and "novel" are not.
_TELLING_TAG, _TELLING_WORD = 0.002, 0.12


@dataclass(frozen=True)
class Reasons:
    models: Models
    taste: Taste

    def of(self, pick: Pick) -> str:
        """The closest tie between the work and the history that is true."""
        work = pick.work
        if pick.model == "popular":
            return self._popularity(work)
        return (
            self._series(work)
            or self._author(work)
            or (self._readers(work) if pick.model != "content" else None)
            or self._tag(work)
            or self._title(work)
            or self._popularity(work)
        )

    @cached_property
    def _liked(self) -> Array:
        """Favourites first, and of equals the latest."""
        order = np.argsort(self.taste.weights, kind="stable")[::-1]
        return self.taste.works[order[self.taste.weights[order] > 0]]

    def _liked_in(self, groups: Array, work: int) -> Array:
        if groups[work] == NO_ROW:
            return self._liked[:0]
        liked: Array = self._liked[groups[self._liked] == groups[work]]
        return liked

    def _series(self, work: int) -> str | None:
        shelf = self.models.shelf
        if not len(volumes := self._liked_in(shelf.series, work)):
            return None
        name = shelf.series_names[shelf.series[work]]
        step = shelf.position[work] - np.fmax.reduce(shelf.position[volumes])
        return f"next in {name}" if 0 < step <= 1 else f"also in {name}"

    def _author(self, work: int) -> str | None:
        shelf = self.models.shelf
        if len(others := self._liked_in(shelf.author, work)):
            return f"by the author of {shelf.titles[others[0]]}"
        return None

    @cached_property
    def _near(self) -> Tally | None:
        item_item = self.models.item_item
        return item_item.near(self.taste) if item_item else None

    def _readers(self, work: int) -> str | None:
        if not (self._near and self.models.item_item):
            return None
        (place,) = self._near.places(np.array([work]))
        if self._near.peaks[place] > 0:
            sources = [self._near.sources[place]]
        else:
            neighbours = self.models.item_item.neighbours[work]
            sources = list(neighbours[np.isin(neighbours, self._liked)])
        if not sources:
            return None
        return f"readers of {self.models.shelf.titles[sources[0]]} also read this"

    def _tag(self, work: int) -> str | None:
        content = self.models.content
        if shared := self._shared(content.tags.terms, work, _TELLING_TAG):
            tag, source = shared
            return f'tagged "{content.tag_names[tag]}", like {self.models.shelf.titles[source]}'
        return None

    def _title(self, work: int) -> str | None:
        if shared := self._shared(self.models.content.titles.terms, work, _TELLING_WORD):
            return f"shares words with the title {self.models.shelf.titles[shared[1]]}"
        return None

    def _shared(self, terms: Links, work: int, least: float) -> tuple[int, int] | None:
        """The work's most telling term that a liked work has too, and that work."""
        profile = terms.spread(self._liked, np.ones(len(self._liked)))
        places = profile.places(terms[work])
        telling = profile.peaks[places] * terms.strengths_of(work)
        if telling.max(initial=0) < least:
            return None
        best = places[telling.argmax()]
        return int(profile.keys[best]), int(profile.sources[best])

    def _popularity(self, work: int) -> str:
        popular = self.models.popular
        readers, ratings = int(popular.readers[work]), int(popular.ratings_count[work])
        if readers > 1:
            return f"read by {readers:,} readers"
        return f"rated {ratings:,} times" if ratings > 1 else "in the catalogue"
