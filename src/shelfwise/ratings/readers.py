"""One reader's rating of a book, on the readers' own scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Lookup
from shelfwise.boosting import input_matrix, require_inputs
from shelfwise.catalogue.index import CatalogueIndex, Keys
from shelfwise.catalogue.interactions import History
from shelfwise.errors import ModelUnavailableError
from shelfwise.features.described import DescribedBooks
from shelfwise.features.tf_idf import TfIdfVectorizer
from shelfwise.features.tokens import Facts, distinct_words
from shelfwise.home.release import Release
from shelfwise.ratings.bias_model import (
    GROUPS,
    TOPICS,
    BiasModel,
    ReaderBookPairs,
    history_features,
)
from shelfwise.ratings.model import RatingModel
from shelfwise.storage import load

FOLDER = "reader_rating"
FEATURES = "reader_rating"
_KEYS = ("work_id", "author_id", "publisher_id")
_ATTRIBUTES = len(GROUPS) - len(_KEYS)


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
    def fit(cls, index: CatalogueIndex, works: Facts) -> Self:
        """From each work's title, series_id, isbn and year."""
        attributes, titles = _attributes(works), [*map(distinct_words, works["title"]), ()]
        lookup, vectorizer = (
            Lookup.of(dict.fromkeys(filter(None, attributes))),
            TfIdfVectorizer.fit(titles),
        )
        codes = lookup.rows([*attributes, *[""] * _ATTRIBUTES]).reshape(-1, _ATTRIBUTES)
        keys = index.of_works(np.append(np.arange(len(index.works), dtype=np.int32), NO_ROW))
        size = max(len(lookup.hashes), *(len(index.ids[key]) for key in _KEYS))
        return cls(_groups(keys, codes), size, lookup, vectorizer, vectorizer.vectors(titles))

    def pairs(self, readers: Array, works: Array, ratings: Array) -> ReaderBookPairs:
        return ReaderBookPairs(readers, self.work_groups[works], self.work_titles[works], ratings)

    def asked(
        self, readers: Array, works: Array, described: DescribedBooks | None
    ) -> ReaderBookPairs:
        """Pairs without ratings. A new work goes by its description."""
        pairs = self.pairs(readers, works, np.full(len(works), np.nan))
        if described is None:
            return pairs
        new = np.flatnonzero(described.keys["work_id"] == NO_ROW)
        attributes = self.attributes.rows(_attributes(described.facts)).reshape(-1, _ATTRIBUTES)
        pairs.groups[described.places[new]] = _groups(described.keys, attributes)[new]
        titles = {
            described.places[n]: distinct_words(described.facts["title"][n]) for n in new.tolist()
        }
        new_titles = self.words.vectors([titles.get(place, ()) for place in range(len(works))])
        return replace(pairs, titles=pairs.titles + new_titles)


def _groups(keys: Keys, attributes: Array) -> Array:
    return np.column_stack([*(keys[key] for key in _KEYS), attributes])


def _attributes(books: Facts) -> list[str]:
    """Each book's series, imprint and period in turn; empty where it has none."""
    return [
        attribute
        for series_id, isbn, year in zip(
            books["series_id"], books["isbn"], books["year"], strict=True
        )
        for attribute in (
            f"series {series_id}" if series_id else "",
            f"imprint {isbn[:9]}" if isbn else "",
            f"period {year // 4:.0f}" if year and not math.isnan(year) else "",
        )
    ]


@dataclass(frozen=True)
class ReaderRater:
    """It holds nothing on any one reader: a request brings the history, feedback included."""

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


def reader_inputs(
    names: Sequence[str],
    bias_model: BiasModel,
    history: ReaderBookPairs,
    asked: ReaderBookPairs,
    refs: Sequence[str],
    stored: Array,
) -> Array:
    """The model's matrix. `refs` name the columns of `stored`, the features of the asked pairs."""
    return input_matrix(names, history_features(bias_model, history, asked), refs, stored)
