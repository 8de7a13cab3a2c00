"""Item metadata: what rules, reasons and ranking features know of books and works."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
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
    """Indexed by the codes in `series`."""
    tags: Labels
    author: Array
    publisher: Array
    language: Array
    series: Array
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
