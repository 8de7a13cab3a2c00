"""Which works may be recommended: filters, availability, what was read, and where series begin."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, in_sorted, top_k
from shelfwise.books.genres import Audience, audience_of_label
from shelfwise.books.tags import tag_key
from shelfwise.catalogue.index import CatalogueIndex, Ids
from shelfwise.recommend.items import (
    ItemMetadata,
    Volumes,
    author_label_key,
    label_key,
    language_key,
)
from shelfwise.recommend.options import Filters, ListOptions
from shelfwise.sparse import SparseVector

_SERIES_STRIDE = 1e6  # Above any volume number.
_CHILDRENS_SHARE = 0.9
_MIN_LANGUAGE_BOOKS = 20
"""A language with fewer books has too few to choose a list from."""


@dataclass(frozen=True)
class FilteredCatalogue:
    """The catalogue under one set of filters. Making it takes a pass over all books."""

    passing: Array
    """For each book, whether it is available and passes the filters."""
    editions: Array
    """For each work, its most read edition that passes, or NO_ROW."""
    previous_volume: Array
    """For each entry of `Volumes`, the highest whole number before it that passes, or 0.

    So neither a novella numbered 2.5 nor a prequel numbered 0 holds back another volume.
    """
    is_later_volume: Array
    """For each work, whether an earlier volume passes in every series in which it has a number."""

    @classmethod
    def of(cls, items: ItemMetadata, index: CatalogueIndex, filters: Filters) -> Self:
        books = items.offered[passes_filters(items, index, filters)[items.offered]]
        passing = np.zeros(len(items.book_years), bool)
        passing[books] = True
        editions = np.full(len(items.series), NO_ROW, np.int32)
        editions[index.book_keys["work_id"][books]] = books  # The last, most read, one stays.
        volumes = items.volumes
        previous = _previous_volumes(volumes, editions[volumes.works] != NO_ROW)
        later = np.zeros(len(editions), bool)
        later[volumes.works[previous > 0]] = True
        later[volumes.works[(previous == 0) & ~np.isnan(volumes.first)]] = False
        return cls(passing, editions, previous, later)

    @cached_property
    def works(self) -> Array:
        return np.flatnonzero(self.editions != NO_ROW).astype(np.int32)


def _previous_volumes(volumes: Volumes, is_passing: Array) -> Array:
    # One sortable key for each (series, number). NaN becomes 0, which has nothing before it.
    starts, numbers = volumes.series.indices * _SERIES_STRIDE, np.nan_to_num(volumes.first)
    keys = starts + numbers
    whole = np.append(0, np.sort(keys[is_passing & (numbers % 1 == 0)]))
    previous: Array = (whole[(whole.searchsorted(keys) - 1).clip(0)] - starts).clip(0)
    return previous


def passes_filters(items: ItemMetadata, index: CatalogueIndex, filters: Filters) -> Array:
    """For each book, whether it passes the filters, be it available or not."""
    passing, book_works = np.ones(len(items.book_years), bool), index.book_keys["work_id"]
    if filters.languages:
        languages = set(map(language_key, filters.languages))
        is_wanted = np.array([name in languages for name in items.language_sizes], bool)
        inferred = filters.infer_language and is_wanted[items.book_language]
        passing &= items.languages.any_of(languages) | inferred
    if filters.audiences:
        wanted = list(set(map(audience_of_label, filters.audiences)) - {Audience.UNKNOWN})
        inferred = filters.infer_audience and np.isin(items.audience, wanted)[book_works]
        passing &= items.audiences.any_of(map(label_key, filters.audiences)) | inferred
    if filters.formats:
        passing &= items.formats.any_of(map(label_key, filters.formats))
    if filters.authors:
        passing &= items.authors.any_of(map(author_label_key, filters.authors))
    passing &= ~items.authors.any_of(map(author_label_key, filters.exclude_authors))
    if filters.tags or filters.exclude_tags:
        tagged = ~items.tags.any_of(map(tag_key, filters.exclude_tags))
        for tag in filters.tags:
            tagged &= items.tags.any_of([tag_key(tag)])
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


def with_implied_filters(
    items: ItemMetadata, options: ListOptions, liked: Array, books: Sequence[int]
) -> ListOptions:
    """With an audience from the `liked` works and languages from the given `books`.

    A filter that the request sets is kept.
    """
    filters = options.filters
    if options.match_audience and not filters.audiences and len(liked):
        childrens = np.count_nonzero(items.audience[liked] == Audience.CHILDREN.value)
        if childrens >= _CHILDRENS_SHARE * len(liked):
            filters = replace(filters, audiences=("children",), infer_audience=True)
    if options.match_language and not filters.languages and len(books):
        sizes = list(items.language_sizes.items())
        given = dict(sizes[code] for code in sorted(set(map(items.book_language.item, books))))
        if sum(given.values()) >= _MIN_LANGUAGE_BOOKS and len(given) < len(sizes):
            filters = replace(filters, languages=tuple(given), infer_language=True)
    return options if filters is options.filters else replace(options, filters=filters)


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
    """Sorted. It includes the works that overlap those read."""
    started_series: SparseVector | None
    """Works read, by series. None if the reader may begin a series at any volume."""

    @classmethod
    def of(
        cls,
        items: ItemMetadata,
        catalogue: FilteredCatalogue,
        read: Array,
        series_in_order: bool = True,
        overlapping_sets: bool = False,
    ) -> Self:
        ones = np.ones(len(read))
        started = items.volumes.series.sum_rows(read, ones) if series_in_order else None
        if not overlapping_sets:
            read = np.append(read, items.overlaps.sum_rows(read, ones).indices)
        return cls(items, catalogue, np.sort(read), started)

    def allows(self, works: Array) -> Array:
        passing: Array = self.catalogue.editions[works] != NO_ROW
        return passing & ~in_sorted(works, self.read) & ~self.skips_ahead(works)

    def skips_ahead(self, works: Array) -> Array:
        """Whether each work is a later volume of a series that the reader has not started."""
        if self.started_series is None:
            return np.zeros(len(works), bool)
        is_later: Array = self.catalogue.is_later_volume[works]
        is_unstarted: Array = self.items.volumes.series.dot(works, self.started_series) == 0
        return is_later & is_unstarted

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
