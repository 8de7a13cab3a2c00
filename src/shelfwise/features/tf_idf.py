"""A fitted vocabulary that turns sets of tags or words into TF-IDF vectors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Lookup
from shelfwise.sparse import inverse_document_frequency, tf_idf

TermSets = Sequence[Sequence[str]]
"""No term comes twice in a set."""


@dataclass(frozen=True)
class TfIdfVectorizer:
    terms: Lookup
    idf: Array

    @classmethod
    def fit(cls, sets: TermSets) -> Self:
        """A term that only one set has is dropped, as it adds to no similarity between sets."""
        frequencies = Counter(term for terms in sets for term in terms)
        shared = sorted(term for term, count in frequencies.items() if count > 1)
        counts = np.array([frequencies[term] for term in shared])
        return cls(Lookup.of(shared), inverse_document_frequency(counts, len(sets), smooth=True))

    def vectors(self, sets: TermSets) -> sparse.csr_array:
        """A row for each set. Unknown terms are ignored."""
        columns = self.terms.rows([term for terms in sets for term in terms])
        rows = np.repeat(np.arange(len(sets), dtype=np.int32), [len(terms) for terms in sets])
        return tf_idf((rows[columns != NO_ROW], columns[columns != NO_ROW]), 1, self.idf, len(sets))
