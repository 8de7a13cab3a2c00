"""Item metadata: what rules, reasons and ranking features know of books and works."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Lookup, Texts
from shelfwise.books import names, values
from shelfwise.books.text import words
from shelfwise.catalogue.interactions import Popularity
from shelfwise.sparse import CsrMatrix


@dataclass(frozen=True)
class Labels:
    """An inverted index from a label, such as a language or a tag, to the rows that have it."""

    names: Lookup
    rows: CsrMatrix

    @classmethod
    def of(cls, matrix: sparse.csr_array, keys: list[str]) -> Self:
        """From a rows-by-labels matrix, and the key of each column."""
        return cls(Lookup.of(keys), CsrMatrix.of(sparse.csr_array(matrix.T)))

    def any_of(self, labels: Iterable[str]) -> Array:
        """A mask of the rows that have any of the labels."""
        mask = np.zeros(self.rows.width, bool)
        for label in self.names.rows(list(labels)):
            if label != NO_ROW:
                mask[self.rows.row_indices(label)] = True
        return mask


@dataclass(frozen=True)
class Volumes:
    """Every series of each work. `works`, `first` and `last` follow the entries of `series`."""

    series: CsrMatrix
    """Works by series: ones. A work's main series is its first entry."""
    works: Array
    first: Array
    """The volume number, or a set's lowest. NaN if it is unknown, or the series has no order."""
    last: Array

    def entries(self, work: int) -> range:
        return range(self.series.indptr.item(work), self.series.indptr.item(work + 1))

    def furthest(self, works: Array) -> tuple[Array, Array]:
        """These works' series, sorted, and the highest volume in each; infinity if unknown."""
        return _furthest(self.series.indptr, self.series.indices, self.last, works.astype(np.int32))


@njit(cache=True)
def _furthest(indptr: Array, series: Array, last: Array, works: Array) -> tuple[Array, Array]:
    entries = np.array([entry for work in works for entry in range(indptr[work], indptr[work + 1])])
    started = np.unique(series[entries])
    highest = np.full(len(started), -np.inf)
    for entry in entries:
        at = np.searchsorted(started, series[entry])
        if last[entry] > highest[at]:
            highest[at] = last[entry]
    return started, np.where(highest < 0, np.inf, highest)


@dataclass(frozen=True)
class ItemMetadata:
    """The fields from `tags` on are indexed by work. A group code is NO_ROW where it is unknown."""

    popularity: Popularity
    offered: Array
    """The rows of the books that are available and not removed, least read first."""
    book_years: Array
    languages: Labels
    formats: Labels
    audiences: Labels
    authors: Labels
    series_names: Texts
    """Indexed by the codes in `series` and `volumes`."""
    book_language: Array
    """For each book, its stated or inferred language, as an index in `language_sizes`."""
    language_sizes: Mapping[str, int]
    """The number of books in each language."""
    volumes: Volumes
    tags: Labels
    overlaps: CsrMatrix
    """Works by works: a set and its volumes, both ways, and two sets that share a volume."""
    audience: Array
    """An `Audience`: the stated one, or else inferred."""
    taste: Array
    """The class that lists are calibrated by: children's books, else genre, else author."""
    author: Array
    publisher: Array
    language: Array
    series: Array
    """The main one."""
    position: Array
    """The volume number in the series, or NaN."""
    year: Array
    isbn_block: Array
    isbn_number: Array
    """Publishers number a line of books consecutively, so books with close ISBNs are related."""
    titles: Texts
    """Without a final bracket, such as the one that names the series."""
    author_share: Array
    """The share of the author's readers who read this work."""
    author_depth: Array
    """How many of the author's works such a reader reads, on average."""
    series_share: Array
    series_depth: Array


def label_key(label: str) -> str:
    """The same for "Science Fiction" and "science-fiction"."""
    return " ".join(words(label)) or label


def language_key(language: str) -> str:
    return values.language(language) or language


def author_label_key(name: str) -> str:
    """The same for "Le Guin, Ursula K." and "Ursula Le Guin"."""
    return names.author_key_without_initials(next(iter(names.split_authors(name)), name))
