"""One reader's rating of a book, on the readers' own scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Lookup
from shelfwise.boosting import require_inputs
from shelfwise.catalogue.index import CatalogueIndex, Keys
from shelfwise.catalogue.interactions import History
from shelfwise.errors import ModelUnavailableError
from shelfwise.features.described import DescribedBooks
from shelfwise.features.tokens import Metadata, distinct_words
from shelfwise.home.release import Release
from shelfwise.ratings.bias_model import TOPICS, BiasModel, ReaderBookPairs
from shelfwise.ratings.model import RatingModel
from shelfwise.sparse import TfIdfVectorizer
from shelfwise.storage import load

FOLDER = "reader_rating"
FEATURES = "reader_rating"
_KEYS = ("work_id", "author_id", "publisher_id")
_ATTRIBUTE_COLUMNS = ("series_id", "isbn", "year")
_ATTRIBUTES = len(_ATTRIBUTE_COLUMNS)


@dataclass(frozen=True)
class BookGroups:
    """The groups of the bias model: rows of the index for _KEYS, and codes for the attributes."""

    work_groups: Array
    """Shape (works + 1, len(GROUPS)): each work's code in each group. NO_ROW indexes the last."""
    size: int
    """Every group code is below this."""
    attributes: Lookup
    words: TfIdfVectorizer
    work_titles: sparse.csr_array
    """Of shape (works + 1, words): TF-IDF vectors. The last row is empty, for NO_ROW."""

    @classmethod
    def fit(cls, index: CatalogueIndex, works: Metadata) -> Self:
        """From each work's title, series_id, isbn and year."""
        attributes, titles = _attributes(works), [*map(distinct_words, works["title"]), ()]
        lookup = Lookup.of(dict.fromkeys(filter(None, attributes)))
        vectorizer = TfIdfVectorizer.fit(titles)
        codes = lookup.rows([*attributes, *[""] * _ATTRIBUTES]).reshape(-1, _ATTRIBUTES)
        keys = index.keys_of_works(np.append(np.arange(len(index.works), dtype=np.int32), NO_ROW))
        size = max(len(lookup.hashes), *(len(index.ids[key]) for key in _KEYS))
        return cls(_groups(keys, codes), size, lookup, vectorizer, vectorizer.vectors(titles))

    def pairs(self, readers: Array, works: Array, ratings: Array) -> ReaderBookPairs:
        return ReaderBookPairs(readers, self.work_groups[works], self.work_titles[works], ratings)

    def queries(
        self, readers: Array, works: Array, described: DescribedBooks | None
    ) -> ReaderBookPairs:
        """Pairs to predict. A new work's groups and title come from its description."""
        pairs = self.pairs(readers, works, np.full(len(works), np.nan))
        if described is None:
            return pairs
        new = np.flatnonzero(described.keys["work_id"] == NO_ROW)
        attributes = self.attributes.rows(_attributes(described.metadata)).reshape(-1, _ATTRIBUTES)
        positions = described.positions[new]
        pairs.groups[positions] = _groups(described.keys, attributes)[new]
        titles: list[Sequence[str]] = [()] * len(works)
        for position, n in zip(positions.tolist(), new.tolist(), strict=True):
            titles[position] = distinct_words(described.metadata["title"][n])
        return replace(pairs, titles=pairs.titles + self.words.vectors(titles))


def _groups(keys: Keys, attributes: Array) -> Array:
    return np.column_stack([*(keys[key] for key in _KEYS), attributes])


def _attributes(books: Metadata) -> list[str]:
    """Each book's series, imprint and period in turn; empty where it has none."""
    return [
        attribute
        for series_id, isbn, year in zip(*(books[name] for name in _ATTRIBUTE_COLUMNS), strict=True)
        for attribute in (
            f"series {series_id}" if series_id else "",
            f"imprint {isbn[:9]}" if isbn else "",
            f"period {year // 4:.0f}" if year and not math.isnan(year) else "",
        )
    ]


@dataclass(frozen=True)
class ReaderRater:
    """It stores no per-reader parameters: the history, with feedback, is read for each request."""

    model: RatingModel
    bias_model: BiasModel
    book_groups: BookGroups

    @classmethod
    def load(cls, release: Release) -> Self:
        folder = release.model(FOLDER)
        if not folder.exists():
            raise ModelUnavailableError(
                "This release cannot predict a reader's rating. Leave out reader_id, or build it, "
                "with training, from a source that has readers' ratings."
            )
        rater, available = load(cls, folder), [*TOPICS, *release.layout.refs(FEATURES)]
        require_inputs("model of a reader's rating", rater.model.inputs.names, available)
        return rater

    def history(self, readers: Sequence[History]) -> ReaderBookPairs:
        return self.book_groups.pairs(
            np.repeat(np.arange(len(readers)), [len(reader.works) for reader in readers]),
            np.concatenate([reader.works for reader in readers]),
            np.concatenate([reader.ratings for reader in readers]).astype(float),
        )
