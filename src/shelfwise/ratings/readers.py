"""One reader's rating of a book, on the readers' own scale."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Lookup, load_arrays, save_arrays
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.reader import Reader
from shelfwise.errors import ModelUnavailableError
from shelfwise.features.described import Described
from shelfwise.features.tf_idf import TfIdf, load_vectors, save_vectors
from shelfwise.features.traits import words
from shelfwise.ratings.model import Model
from shelfwise.ratings.tastes import TOPICS, Pairs, Reception, taste_columns
from shelfwise.releases.release import Release

FOLDER = "reader_rating"
FEATURES = "reader_rating"


@dataclass(frozen=True)
class Grouping:
    """Books as `Pairs` hold them. The codes of all groups but the series are rows of the index."""

    index: CatalogueIndex
    series: Lookup
    words: TfIdf
    work_series: Array
    work_titles: sparse.csr_array
    """Both have a blank last row, which NO_ROW picks."""

    @classmethod
    def load(cls, index: CatalogueIndex, folder: Path) -> Self:
        series, words = Lookup.load(folder / "series"), TfIdf.load(folder / "words")
        titles = load_vectors(folder / "titles")
        return cls(index, series, words, work_titles=titles, **load_arrays(folder))

    def save(self, folder: Path) -> None:
        self.series.save(folder / "series")
        self.words.save(folder / "words")
        save_arrays(folder, work_series=self.work_series)
        save_vectors(folder / "titles", self.work_titles)

    def pairs(self, readers: Array, works: Array, ratings: Array) -> Pairs:
        keys = self.index.of_works(works)
        groups = [works, keys["author_id"], self.work_series[works], keys["publisher_id"]]
        return Pairs(readers, np.column_stack(groups), self.work_titles[works], ratings)

    def asked(self, readers: Array, works: Array, described: Described | None) -> Pairs:
        """Pairs without ratings. A new work goes by its description."""
        pairs = self.pairs(readers, works, np.full(len(works), np.nan))
        if described is None:
            return pairs
        keys, facts = described.keys, described.facts
        series = self.series.rows([series_id or "" for series_id in facts["series_id"]])
        groups = [keys["work_id"], keys["author_id"], series, keys["publisher_id"]]
        new = np.flatnonzero(keys["work_id"] == NO_ROW)
        pairs.groups[described.places[new]] = np.column_stack(groups)[new]
        titles = {int(described.places[n]): words(facts["title"][n]) for n in new}
        new_titles = self.words.vectors([titles.get(place, ()) for place in range(len(works))])
        return replace(pairs, titles=pairs.titles + new_titles)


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
        reception = Reception(**scalars, **load_arrays(folder / "reception"))
        return cls(Model.load(folder / "model"), reception, Grouping.load(release.index, folder))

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


def reader_inputs(reception: Reception, history: Pairs, asked: Pairs, stored: Array) -> Array:
    """The model's matrix: the columns of `tastes.TOPICS`, then the stored features."""
    tastes = taste_columns(reception, history, asked)
    return np.column_stack([*(tastes[name] for name in TOPICS), stored]).astype(np.float32)
