"""A true sentence on why each work is in a list. None cites a book that the reader disliked."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.links import Tally
from shelfwise.recommend.lists import Pick
from shelfwise.recommend.models import Models
from shelfwise.recommend.taste import Taste

# The least product of two TF-IDF weights that is worth a mention: "the" and "novel" are not.
_TELLING_TAG, _TELLING_WORD = 0.002, 0.12


@dataclass(frozen=True)
class Reasons:
    models: Models
    taste: Taste
    _profiles: dict[str, Tally] = field(default_factory=dict)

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

    @cached_property
    def _liked_works(self) -> set[int]:
        return set(self._liked.tolist())

    @cached_property
    def _volumes(self) -> dict[int, list[int]]:
        return self._liked_by(self.models.shelf.series)

    @cached_property
    def _by_author(self) -> dict[int, list[int]]:
        return self._liked_by(self.models.shelf.author)

    def _liked_by(self, groups: Array) -> dict[int, list[int]]:
        liked: dict[int, list[int]] = {}
        for group, work in zip(groups[self._liked].tolist(), self._liked.tolist(), strict=True):
            if group != NO_ROW:
                liked.setdefault(group, []).append(work)
        return liked

    def _series(self, work: int) -> str | None:
        shelf = self.models.shelf
        if not (volumes := self._volumes.get(shelf.series[work])):
            return None
        name = shelf.series_names[shelf.series[work]]
        step = shelf.position[work] - np.fmax.reduce(shelf.position[volumes])
        return f"next in {name}" if 0 < step <= 1 else f"also in {name}"

    def _author(self, work: int) -> str | None:
        shelf = self.models.shelf
        if others := self._by_author.get(shelf.author[work]):
            return f"by the author of {shelf.titles[others[0]]}"
        return None

    @cached_property
    def _near(self) -> Tally | None:
        item_item = self.models.item_item
        return item_item.near(self.taste) if item_item else None

    def _readers(self, work: int) -> str | None:
        if not (self._near and self.models.item_item):
            return None
        place = self._near.places(np.array([work]))[0]
        if self._near.peaks[place] > 0:
            sources = [self._near.sources[place]]
        else:
            neighbours = self.models.item_item.neighbours[work].tolist()
            sources = [neighbour for neighbour in neighbours if neighbour in self._liked_works]
        if not sources:
            return None
        return f"readers of {self.models.shelf.titles[sources[0]]} also read this"

    def _tag(self, work: int) -> str | None:
        if shared := self._shared("tags", work, _TELLING_TAG):
            tag, source = self.models.content.tag_names[shared[0]], shared[1]
            return f'tagged "{tag}", like {self.models.shelf.titles[source]}'
        return None

    def _title(self, work: int) -> str | None:
        if shared := self._shared("titles", work, _TELLING_WORD):
            return f"shares words with the title {self.models.shelf.titles[shared[1]]}"
        return None

    def _shared(self, facet: str, work: int, least: float) -> tuple[int, int] | None:
        """The work's most telling term that a liked work has too, and that work."""
        terms = self.models.content.facets[facet].terms
        if not len(own := terms[work]):
            return None
        if facet not in self._profiles:
            self._profiles[facet] = terms.spread(self._liked, np.ones(len(self._liked)))
        profile = self._profiles[facet]
        places = profile.places(own)
        telling = profile.peaks[places] * terms.strengths_of(work)
        if telling[best := telling.argmax()] < least:
            return None
        return int(profile.keys[places[best]]), int(profile.sources[places[best]])

    def _popularity(self, work: int) -> str:
        popular = self.models.popular
        readers, ratings = int(popular.readers[work]), int(popular.ratings_count[work])
        if readers > 1:
            return f"read by {readers:,} readers"
        return f"rated {ratings:,} times" if ratings > 1 else "in the catalogue"
