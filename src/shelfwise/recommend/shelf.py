"""The rules on what may be offered: filters, editions, what was read, and where series begin."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, Lookup, Texts
from shelfwise.catalogue.index import CatalogueIndex, Ids
from shelfwise.recommend.filters import Filters
from shelfwise.recommend.links import Links, highest
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.words import author_key, label_key, language_key


@dataclass(frozen=True)
class Labels(Stored):
    """Which rows carry a label, such as a language or a tag."""

    names: Lookup
    rows: Links

    def any_of(self, labels: Iterable[str]) -> Array:
        carried = np.zeros(self.rows.width, bool)
        for label in self.names.rows(list(labels)):
            if label != NO_ROW:
                carried[self.rows[label]] = True
        return carried


@dataclass(frozen=True)
class Shelf(Stored):
    """What the rules and the ranker know of books and works without asking the feature store."""

    offered: Array
    """The books that are available and not removed, least read first."""
    book_years: Array
    languages: Labels
    formats: Labels
    audiences: Labels
    authors: Labels
    tags: Labels
    """Of works, as are all the arrays below. The other labels are of books."""
    author: Array
    publisher: Array
    language: Array
    isbn_block: Array
    isbn_number: Array
    """Publishers number a line of books one after another, so near ISBNs are of a kind."""
    year: Array
    series: Array
    position: Array
    titles: Texts
    """Without a closing bracket, such as that of the series."""
    series_names: Texts
    """By the numbers in `series`."""

    def stock(self, index: CatalogueIndex, filters: Filters) -> "Stock":
        """Takes a pass over the catalogue, so callers keep the result for each set of filters."""
        books = self.offered[self._passing(index, filters)[self.offered]]
        passing = np.zeros(len(self.book_years), bool)
        passing[books] = True
        editions = np.full(len(self.series), NO_ROW, np.int32)
        editions[index.book_keys["work_id"][books]] = books  # The last, most read, one stays.
        numbered = np.flatnonzero((editions != NO_ROW) & ~np.isnan(self.position))
        series, position = self.series[numbered], self.position[numbered]
        first = np.full(len(self.series_names), np.inf, np.float32)
        np.minimum.at(first, series, position)
        later = np.zeros(len(editions), bool)
        # A prequel numbered 0 or 0.5 does not make volume 1 a wrong place to start.
        later[numbered] = position > np.maximum(first[series], 1)
        return Stock(passing, editions, later)

    def _passing(self, index: CatalogueIndex, filters: Filters) -> Array:
        passing = np.ones(len(self.book_years), bool)
        for labels, wanted, key in (
            (self.languages, filters.languages, language_key),
            (self.formats, filters.formats, label_key),
            (self.audiences, filters.audiences, label_key),
            (self.authors, filters.authors, author_key),
        ):
            if wanted:
                passing &= labels.any_of(map(key, wanted))
        passing &= ~self.authors.any_of(map(author_key, filters.exclude_authors))
        if filters.tags or filters.exclude_tags:
            tagged = ~self.tags.any_of(map(label_key, filters.exclude_tags))
            for tag in filters.tags:
                tagged &= self.tags.any_of([label_key(tag)])
            passing &= tagged[index.book_keys["work_id"]]
        if filters.min_year is not None:
            passing &= self.book_years >= filters.min_year
        if filters.max_year is not None:
            passing &= self.book_years <= filters.max_year
        if filters.only_book_ids is not None:
            passing &= _listed(index.books, filters.only_book_ids)
        if filters.exclude_work_ids:
            passing &= ~_listed(index.works, filters.exclude_work_ids)[index.book_keys["work_id"]]
        return passing & ~_listed(index.books, filters.exclude_book_ids)


def _listed(ids: Ids, wanted: Iterable[str]) -> Array:
    listed = np.zeros(len(ids) + 1, bool)  # Unknown ids land on the extra place.
    listed[ids.rows(wanted)] = True
    return listed[:-1]


@dataclass(frozen=True)
class Stock:
    """The catalogue under one set of filters."""

    passing: Array
    """For each book, whether it is on offer and passes."""
    editions: Array
    """For each work, its most read edition that passes, or NO_ROW."""
    later: Array
    """For each work, whether an earlier volume of its series passes."""

    @cached_property
    def works(self) -> Array:
        return np.flatnonzero(self.editions != NO_ROW).astype(np.int32)


def among(values: Array, known: Array) -> Array:
    """np.isin for a sorted `known`, at a tenth of its cost on short arrays."""
    if not len(known):
        return np.zeros(len(values), bool)
    found: Array = known.take(known.searchsorted(values), mode="clip") == values
    return found


@dataclass(frozen=True)
class Offer:
    """What may be offered to one reader. Every model and every fallback draws through it."""

    shelf: Shelf
    stock: Stock
    read: Array
    started: Array | None
    """The series that the reader has begun; None if they may begin one anywhere."""

    @classmethod
    def of(cls, shelf: Shelf, stock: Stock, read: Array, series_in_order: bool = True) -> Self:
        started = np.sort(shelf.series[read]) if series_in_order else None
        return cls(shelf, stock, np.sort(read), started)

    def allows(self, works: Array) -> Array:
        allowed: Array = self.stock.editions[works] != NO_ROW
        return allowed & ~among(works, self.read) & ~self.skips_ahead(works)

    def skips_ahead(self, works: Array) -> Array:
        if self.started is None:
            return np.zeros(len(works), bool)
        ahead: Array = self.stock.later[works] & ~among(self.shelf.series[works], self.started)
        return ahead

    def best(self, works: Array, scores: Array, count: int) -> tuple[Array, Array]:
        """The allowed works with the highest scores above zero, best first, and those scores."""
        # The rules seldom refuse more than the reader's own books and a few sequels.
        looked_at = 2 * count + len(self.read)
        while True:
            places = highest(scores, looked_at)
            places = places[scores[places] > 0]
            allowed = places[self.allows(works[places])][:count]
            if len(allowed) == count or len(places) < looked_at:
                return works[allowed], scores[allowed]
            looked_at *= 16
