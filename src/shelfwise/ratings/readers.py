"""One reader's rating of a book, on the readers' own scale."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Lookup, load_arrays, save_arrays
from shelfwise.catalogue.index import CatalogueIndex, Keys
from shelfwise.catalogue.reader import Reader
from shelfwise.errors import ModelUnavailableError
from shelfwise.features.described import Described
from shelfwise.features.tf_idf import TfIdf, load_vectors, save_vectors
from shelfwise.features.traits import Facts, words
from shelfwise.inputs import input_matrix, require_inputs
from shelfwise.ratings.model import Model
from shelfwise.ratings.tastes import GROUPS, TOPICS, Pairs, Reception, taste_columns
from shelfwise.releases.release import Release

FOLDER = "reader_rating"
FEATURES = "reader_rating"
_KEYS = ("work_id", "author_id", "publisher_id")
_MARKS = len(GROUPS) - len(_KEYS)


@dataclass(frozen=True)
class Grouping:
    """Books as `Pairs` hold them. Their first groups are rows of the index; the rest are marks."""

    index: CatalogueIndex
    marks: Lookup
    words: TfIdf
    work_marks: Array
    work_titles: sparse.csr_array
    """Both have a blank last row, which NO_ROW picks."""

    @classmethod
    def fit(cls, index: CatalogueIndex, works: Facts) -> Self:
        """From each work's title, series_id, isbn and year."""
        marks, titles = _marks(works), [*map(words, works["title"]), ()]
        lookup, tf_idf = Lookup.of(dict.fromkeys(filter(None, marks))), TfIdf.fit(titles)
        codes = lookup.rows([*marks, *[""] * _MARKS]).reshape(-1, _MARKS)
        return cls(index, lookup, tf_idf, codes, tf_idf.vectors(titles))

    @classmethod
    def load(cls, index: CatalogueIndex, folder: Path) -> Self:
        marks, words = Lookup.load(folder / "marks"), TfIdf.load(folder / "words")
        titles = load_vectors(folder / "titles")
        return cls(index, marks, words, work_titles=titles, **load_arrays(folder))

    def save(self, folder: Path) -> None:
        self.marks.save(folder / "marks")
        self.words.save(folder / "words")
        save_arrays(folder, work_marks=self.work_marks)
        save_vectors(folder / "titles", self.work_titles)

    @property
    def size(self) -> int:
        """Every code is below this."""
        return max(len(self.marks.hashes), *(len(self.index.ids[key]) for key in _KEYS))

    def pairs(self, readers: Array, works: Array, ratings: Array) -> Pairs:
        groups = _groups(self.index.of_works(works), self.work_marks[works])
        return Pairs(readers, groups, self.work_titles[works], ratings)

    def asked(self, readers: Array, works: Array, described: Described | None) -> Pairs:
        """Pairs without ratings. A new work goes by its description."""
        pairs = self.pairs(readers, works, np.full(len(works), np.nan))
        if described is None:
            return pairs
        new = np.flatnonzero(described.keys["work_id"] == NO_ROW)
        marks = self.marks.rows(_marks(described.facts)).reshape(-1, _MARKS)
        pairs.groups[described.places[new]] = _groups(described.keys, marks)[new]
        titles = {described.places[n]: words(described.facts["title"][n]) for n in new.tolist()}
        new_titles = self.words.vectors([titles.get(place, ()) for place in range(len(works))])
        return replace(pairs, titles=pairs.titles + new_titles)


def _groups(keys: Keys, marks: Array) -> Array:
    return np.column_stack([*(keys[key] for key in _KEYS), marks])


def _marks(books: Facts) -> list[str]:
    """Each book's series, imprint and period in turn; empty where it has none."""
    return [
        mark
        for series_id, isbn, year in zip(
            books["series_id"], books["isbn"], books["year"], strict=True
        )
        for mark in (
            f"series {series_id}" if series_id else "",
            f"imprint {isbn[:9]}" if isbn else "",
            f"period {year // 4:.0f}" if year and not math.isnan(year) else "",
        )
    ]


@dataclass(frozen=True)
class ReaderRater:
    """It holds nothing on any one reader: a request brings the history, feedback included."""

    model: Model
    reception: Reception
    grouping: Grouping

    @classmethod
    def load(cls, release: Release) -> Self:
        folder = release.model(FOLDER)
        if not folder.exists():
            raise ModelUnavailableError(
                "This release cannot predict a reader's rating. Leave out reader_id, or build it, "
                "with training, from a source that has readers' ratings."
            )
        scalars = json.loads((folder / "reception.json").read_text())
        reception = Reception(**scalars | load_arrays(folder / "reception"))
        model, available = Model.load(folder / "model"), [*TOPICS, *release.layout.refs(FEATURES)]
        require_inputs("model of a reader's rating", model.inputs.names, available)
        return cls(model, reception, Grouping.load(release.index, folder))

    def save(self, folder: Path) -> None:
        self.model.save(folder / "model")
        self.grouping.save(folder)
        parts = vars(self.reception)
        arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
        save_arrays(folder / "reception", **arrays)
        scalars = {name: part for name, part in parts.items() if name not in arrays}
        (folder / "reception.json").write_text(json.dumps(scalars))

    def history(self, readers: Sequence[Reader]) -> Pairs:
        return self.grouping.pairs(
            np.repeat(np.arange(len(readers)), [len(reader.works) for reader in readers]),
            np.concatenate([reader.works for reader in readers]),
            np.concatenate([reader.ratings for reader in readers]).astype(float),
        )


def reader_inputs(
    names: Sequence[str],
    reception: Reception,
    history: Pairs,
    asked: Pairs,
    refs: Sequence[str],
    stored: Array,
) -> Array:
    """The model's matrix. `refs` name the columns of `stored`, the features of the asked pairs."""
    return input_matrix(names, taste_columns(reception, history, asked), refs, stored)
