"""Sets of tags or words as unit vectors, in which the rarer ones weigh more."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Lookup, load_arrays, save_arrays

TermSets = Sequence[Sequence[str]]
"""No term comes twice in a set."""


@dataclass(frozen=True)
class TfIdf:
    terms: Lookup
    idf: Array

    @classmethod
    def fit(cls, sets: TermSets) -> Self:
        """A term that only one set has is dropped: it makes that set like no other."""
        sets_with = Counter(term for terms in sets for term in terms)
        shared = sorted(term for term, count in sets_with.items() if count > 1)
        counts = np.array([sets_with[term] for term in shared])
        return cls(Lookup.of(shared), 1 + np.log((1 + len(sets)) / (1 + counts)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Lookup.load(folder / "terms"), **load_arrays(folder))

    def save(self, folder: Path) -> None:
        self.terms.save(folder / "terms")
        save_arrays(folder, idf=self.idf)

    def vectors(self, sets: TermSets) -> sparse.csr_array:
        """A row for each set. Unknown terms are ignored."""
        columns = self.terms.rows([term for terms in sets for term in terms])
        rows = np.repeat(np.arange(len(sets), dtype=np.int32), [len(terms) for terms in sets])
        rows, columns = rows[columns != NO_ROW], columns[columns != NO_ROW]
        lengths = np.sqrt(np.bincount(rows, self.idf[columns] ** 2, len(sets)))
        values = (self.idf[columns] / lengths[rows]).astype(np.float32)
        return sparse.csr_array((values, (rows, columns)), (len(sets), len(self.idf)))


def save_vectors(folder: Path, vectors: sparse.csr_array) -> None:
    parts = {name: getattr(vectors, name) for name in ("data", "indices", "indptr")}
    save_arrays(folder, shape=np.array(vectors.shape), **parts)


def load_vectors(folder: Path) -> sparse.csr_array:
    saved = load_arrays(folder)
    parts = saved["data"], saved["indices"], saved["indptr"]
    return sparse.csr_array(parts, tuple(saved["shape"]))
