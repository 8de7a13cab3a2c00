"""The authors, series, title words and tags of each work, as sparse matrices."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from scipy import sparse

from shelfwise.books import TAG_KINDS
from shelfwise.books.tags import tag_key
from shelfwise.books.text import words
from shelfwise.recommend.items import Labels
from shelfwise.sparse import incidence, inverse_document_frequency, unit_rows

if TYPE_CHECKING:  # Services import this module, and never load pandas.
    import pandas as pd


_CO_AUTHOR_WEIGHT = 0.3
"""Names after the first are often translators and illustrators."""


@dataclass(frozen=True)
class TermMatrices:
    """Works-by-terms matrices. No event goes into them, so a hold-out shares the full build's."""

    authors: sparse.csr_array
    series: sparse.csr_array
    titles: sparse.csr_array
    """TF-IDF of the title's words."""
    tags: sparse.csr_array
    """TF-IDF."""
    tag_names: list[str]
    tag_labels: Labels

    @classmethod
    def of(cls, works: pd.DataFrame) -> Self:
        authors = incidence(works.author_ids)[0]
        authors.data[authors.data < 1] = _CO_AUTHOR_WEIGHT
        kinds = zip(*(works[kind] for kind in TAG_KINDS), strict=True)
        all_tags = ([tag for kind in row for tag in kind] for row in kinds)
        tags, keys, names = incidence(all_tags, tag_key)
        titles = incidence(words(title, split_unspaced=True) for title in works.title)[0]
        series, labels = incidence(works.series_id)[0], Labels.of(tags, keys)
        return cls(authors, series, _shared_terms(titles), _shared_terms(tags), names, labels)


def _shared_terms(matrix: sparse.csr_array) -> sparse.csr_array:
    """TF-IDF rows of unit length, from which the terms that only one row has are then dropped."""
    counts = matrix.count_nonzero(axis=0)
    weighted = unit_rows(matrix * inverse_document_frequency(counts, matrix.shape[0], smooth=False))
    shared = sparse.csr_array(weighted * (counts > 1))
    shared.eliminate_zeros()
    return shared
