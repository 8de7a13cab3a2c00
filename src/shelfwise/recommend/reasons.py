"""A true sentence on why each work is in a list. None cites a book that the reader disliked."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.books.tags import is_catalogue_note
from shelfwise.books.text import words
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.lists import ScoredWork
from shelfwise.recommend.models.content import Content
from shelfwise.recommend.models.item_item import ItemItem
from shelfwise.sparse import SparseVector

# The least product of two TF-IDF weights that is cited. Words such as "the" and "novel" fall below.
_MIN_TAG_PRODUCT, _MIN_WORD_PRODUCT = 0.002, 0.12
_COMMON_WORDS = {"a", "an", "and", "board", "book", "edition", "in", "novel", "of", "the", "to"}
_MIN_TEXT_COSINE, _COMPARED_WORKS = 0.5, 30


@dataclass(frozen=True)
class Reasons:
    items: ItemMetadata
    content: Content
    item_item: ItemItem | None
    history: WeightedHistory
    _profiles: dict[str, SparseVector] = field(default_factory=dict)

    def of(self, item: ScoredWork) -> str:
        """The most specific relation that holds between the work and the history."""
        work = item.work
        if item.model == "popular":
            return self._popularity(work)
        if item.model == "trending":
            return "read lately"
        return (
            self._series(work)
            or self._author(work)
            or (self._readers(work) if item.model != "content" else None)
            or self._tag(work)
            or self._subject(work)
            or self._title(work)
            or self._popularity(work)
        )

    @cached_property
    def _liked(self) -> Array:
        """The liked works, highest weight first, and of equals the latest."""
        order = np.argsort(self.history.weights, kind="stable")[::-1]
        return self.history.works[order[self.history.weights[order] > 0]]

    @cached_property
    def _liked_set(self) -> set[int]:
        return set(self._liked.tolist())

    @cached_property
    def _furthest_liked(self) -> dict[int, float]:
        series, furthest = self.items.volumes.furthest(self._liked)
        return dict(zip(series.tolist(), furthest.tolist(), strict=True))

    @cached_property
    def _liked_by_author(self) -> dict[int, int]:
        """The first of `_liked` by each author."""
        works = self._liked[self.items.author[self._liked] != NO_ROW][::-1]
        return dict(zip(self.items.author[works].tolist(), works.tolist(), strict=True))

    def _series(self, work: int) -> str | None:
        volumes, reason = self.items.volumes, None
        for entry in volumes.entries(work):
            if (series := volumes.series.indices.item(entry)) in self._furthest_liked:
                name = self.items.series_names[series]
                if 0 < volumes.first.item(entry) - self._furthest_liked[series] <= 1:
                    return f"next in {name}"
                reason = reason or f"also in {name}"
        return reason

    def _author(self, work: int) -> str | None:
        other = self._liked_by_author.get(self.items.author[work])
        return None if other is None else f"by the author of {self.items.titles[other]}"

    @cached_property
    def _neighbour_scores(self) -> SparseVector | None:
        if not self.item_item:
            return None
        return self.item_item.co_read.sum_rows(self.history.works, self.history.weights)

    def _readers(self, work: int) -> str | None:
        if not (self.item_item and (scores := self._neighbour_scores)):
            return None
        position = scores.positions(np.array([work]))[0]
        if scores.max_terms[position] > 0:
            cited = [scores.max_rows[position]]
        else:
            neighbours = self.item_item.co_read.row_indices(work).tolist()
            cited = [neighbour for neighbour in neighbours if neighbour in self._liked_set]
        return f"readers of {self.items.titles[cited[0]]} also read this" if cited else None

    def _tag(self, work: int) -> str | None:
        for tag, cited in self._shared_terms("tags", work, _MIN_TAG_PRODUCT):
            if not is_catalogue_note(name := self.content.tag_names[tag]):
                return f'tagged "{name}", like {self.items.titles[cited]}'
        return None

    def _subject(self, work: int) -> str | None:
        liked = self._liked[:_COMPARED_WORKS]
        cosines = self.content.text.pairwise(np.array([work]), liked)[0]
        if cosines.max(initial=0) < _MIN_TEXT_COSINE:
            return None
        return f"similar in subject to {self.items.titles[liked[cosines.argmax()]]}"

    def _title(self, work: int) -> str | None:
        if not (shared := next(self._shared_terms("titles", work, _MIN_WORD_PRODUCT), None)):
            return None
        # The model also matches the words in brackets, which name formats and publishers' lines.
        own, cited = self.items.titles[work], self.items.titles[shared[1]]
        in_both = set(words(own, split_unspaced=True)) & set(words(cited, split_unspaced=True))
        return f"shares words with the title {cited}" if in_both - _COMMON_WORDS else None

    def _shared_terms(self, facet: str, work: int, minimum: float) -> Iterator[tuple[int, int]]:
        """Terms of this and a liked work, with that work, highest product of weights first."""
        terms = self.content.facets[facet].terms
        if not len(own := terms.row_indices(work)):
            return
        if facet not in self._profiles:
            self._profiles[facet] = terms.sum_rows(self._liked, np.ones(len(self._liked)))
        profile = self._profiles[facet]
        positions = profile.positions(own)
        products = profile.max_terms[positions] * terms.row_data(work)
        while products[best := products.argmax()] >= minimum:
            yield int(profile.indices[positions[best]]), int(profile.max_rows[positions[best]])
            products[best] = 0

    def _popularity(self, work: int) -> str:
        popularity = self.items.popularity
        readers, ratings = int(popularity.readers[work]), int(popularity.ratings_count[work])
        if readers > 1:
            return f"read by {readers:,} readers"
        return f"rated {ratings:,} times" if ratings > 1 else "in the catalogue"
