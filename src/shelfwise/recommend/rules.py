"""Which works may be recommended: filters, availability, what was read, and where series begin."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, in_sorted, top_k
from shelfwise.catalogue.index import CatalogueIndex, Ids
from shelfwise.recommend.items import ItemMetadata, author_label_key, label_key, language_key
from shelfwise.recommend.options import Filters


@dataclass(frozen=True)
class FilteredCatalogue:
    """The catalogue under one set of filters. Making it takes a pass over all books."""

    passing: Array
    """For each book, whether it is available and passes the filters."""
    editions: Array
    """For each work, its most read edition that passes, or NO_ROW."""
    is_later_volume: Array
    """For each work, whether an earlier volume of its series passes."""

    @classmethod
    def of(cls, items: ItemMetadata, index: CatalogueIndex, filters: Filters) -> Self:
        books = items.offered[passes_filters(items, index, filters)[items.offered]]
        passing = np.zeros(len(items.book_years), bool)
        passing[books] = True
        editions = np.full(len(items.series), NO_ROW, np.int32)
        editions[index.book_keys["work_id"][books]] = books  # The last, most read, one stays.
        numbered = np.flatnonzero((editions != NO_ROW) & ~np.isnan(items.position))
        series, position = items.series[numbered], items.position[numbered]
        first = np.full(len(items.series_names), np.inf, np.float32)
        np.minimum.at(first, series, position)
        later = np.zeros(len(editions), bool)
        # A prequel numbered 0 or 0.5 does not make volume 1 a wrong place to start.
        later[numbered] = position > np.maximum(first[series], 1)
        return cls(passing, editions, later)

    @cached_property
    def works(self) -> Array:
        return np.flatnonzero(self.editions != NO_ROW).astype(np.int32)


def passes_filters(items: ItemMetadata, index: CatalogueIndex, filters: Filters) -> Array:
    """For each book, whether it passes the filters, be it available or not."""
    passing, book_works = np.ones(len(items.book_years), bool), index.book_keys["work_id"]
    for labels, wanted, key in (
        (items.languages, filters.languages, language_key),
        (items.formats, filters.formats, label_key),
        (items.audiences, filters.audiences, label_key),
        (items.authors, filters.authors, author_label_key),
    ):
        if wanted:
            passing &= labels.any_of(map(key, wanted))
    passing &= ~items.authors.any_of(map(author_label_key, filters.exclude_authors))
    if filters.tags or filters.exclude_tags:
        tagged = ~items.tags.any_of(map(label_key, filters.exclude_tags))
        for tag in filters.tags:
            tagged &= items.tags.any_of([label_key(tag)])
        passing &= tagged[book_works]
    if filters.min_year is not None:
        passing &= items.book_years >= filters.min_year
    if filters.max_year is not None:
        passing &= items.book_years <= filters.max_year
    if filters.only_book_ids is not None:
        passing &= _mask(index.books, filters.only_book_ids)
    if filters.exclude_work_ids:
        passing &= ~_mask(index.works, filters.exclude_work_ids)[book_works]
    return passing & ~_mask(index.books, filters.exclude_book_ids)


def _mask(ids: Ids, wanted: Iterable[str]) -> Array:
    mask = np.zeros(len(ids) + 1, bool)  # The last element absorbs the NO_ROW of unknown ids.
    mask[ids.rows(wanted)] = True
    return mask[:-1]


@dataclass(frozen=True)
class CandidateFilter:
    """The works that may be recommended to one reader. It applies to every model and fallback."""

    items: ItemMetadata
    catalogue: FilteredCatalogue
    read: Array
    """Sorted."""
    started_series: Array | None
    """Sorted. None if the reader may begin a series at any volume."""

    @classmethod
    def of(
        cls,
        items: ItemMetadata,
        catalogue: FilteredCatalogue,
        read: Array,
        series_in_order: bool = True,
    ) -> Self:
        started = np.sort(items.series[read]) if series_in_order else None
        return cls(items, catalogue, np.sort(read), started)

    def allows(self, works: Array) -> Array:
        passing: Array = self.catalogue.editions[works] != NO_ROW
        return passing & ~in_sorted(works, self.read) & ~self.skips_ahead(works)

    def skips_ahead(self, works: Array) -> Array:
        """Whether each work is a later volume of a series that the reader has not started."""
        if self.started_series is None:
            return np.zeros(len(works), bool)
        is_later: Array = self.catalogue.is_later_volume[works]
        return is_later & ~in_sorted(self.items.series[works], self.started_series)

    def top(self, works: Array, scores: Array, count: int) -> tuple[Array, Array]:
        """The allowed works with the highest positive scores, best first, and those scores."""
        # The rules seldom refuse more than the reader's own books and a few sequels.
        depth = 2 * count + len(self.read)
        while True:
            best = top_k(scores, depth)
            best = best[scores[best] > 0]
            allowed = best[self.allows(works[best])][:count]
            if len(allowed) == count or len(best) < depth:
                return works[allowed], scores[allowed]
            depth *= 16
