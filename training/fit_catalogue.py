"""The recommenders' parts that come from describing the books: the shelf and the content model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from readings import rows_of
from shelfwise.arrays import NO_ROW, Array, Lookup, Texts
from shelfwise.books import TAG_KINDS
from shelfwise.books.names import author_key_without_initials
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.tables import Catalogue
from shelfwise.recommend.content import Content, Facet
from shelfwise.recommend.links import Links
from shelfwise.recommend.popular import Popular
from shelfwise.recommend.shelf import Labels, Shelf
from shelfwise.recommend.words import label_key, words

# Later names are often translators and illustrators.
_CO_AUTHOR = 0.3
# Where the language is not stated, an ISBN's country stands in. 0 and 1 are both English.
_ISBN_COUNTRY = r"^(978(?:[2-7]|8\d|9\d\d)?)"
_FACET_WEIGHTS = {"authors": 0.5, "series": 1.0, "titles": 0.5, "tags": 1.0}


def incidence(
    lists: Iterable[Iterable[str]], key: Callable[[str], str] = str
) -> tuple[sparse.csr_array, list[str], list[str]]:
    """A matrix of rows by distinct keys; the keys; and the first spelling of each.

    An entry is 1 for the first item of a list, and falls slowly: sources put the main ones first.
    """
    cells = pd.Series(list(lists), dtype=object)
    entries = cells.explode().dropna()
    spelling, spellings = pd.factorize(entries)
    of_spelling, keys = pd.factorize(pd.Series([key(text) for text in spellings], dtype=object))
    rows, columns = entries.index.to_numpy(np.int64), of_spelling[spelling]
    weights = 1 / np.sqrt(1 + (np.arange(len(rows)) - rows.searchsorted(rows)) / 4, dtype="f4")
    once = np.unique(rows * len(keys) + columns, return_index=True)[1]
    matrix = sparse.csr_array((weights[once], (rows[once], columns[once])), (len(cells), len(keys)))
    return matrix, list(keys), list(spellings[np.unique(of_spelling, return_index=True)[1]])


@dataclass(frozen=True)
class Terms:
    """Works by terms. No event goes into them, so a hold-out shares them with the full build."""

    authors: sparse.csr_array
    series: sparse.csr_array
    titles: sparse.csr_array
    tags: sparse.csr_array
    tag_names: list[str]
    tag_labels: Labels

    @classmethod
    def of(cls, works: pd.DataFrame) -> Self:
        authors = incidence(works.author_ids)[0]
        authors.data[authors.data < 1] = _CO_AUTHOR
        kinds = zip(*(works[kind] for kind in TAG_KINDS), strict=True)
        tags, keys, names = incidence(
            ([t for kind in row for t in kind] for row in kinds), label_key
        )
        return cls(
            authors=authors,
            series=incidence(works.series_id)[0],
            titles=_tf_idf(incidence(map(words, works.title))[0]),
            tags=_tf_idf(tags),
            tag_names=names,
            tag_labels=_labels(tags, keys),
        )


def _tf_idf(matrix: sparse.csr_array) -> sparse.csr_array:
    """Rows of unit length, less the terms that no other row has."""
    counts = matrix.count_nonzero(axis=0)
    weighted = unit_rows(matrix * np.log((matrix.shape[0] + 1) / np.maximum(counts, 1)))
    shared = sparse.csr_array(weighted * (counts > 1))
    shared.eliminate_zeros()
    return shared


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return sparse.csr_array(matrix * (1 / np.maximum(lengths, 1e-9))[:, None], dtype=np.float32)


def strongest_first(matrix: sparse.csr_array, limit: int | None = None) -> sparse.csr_array:
    """Each row's entries in falling order, and no more than `limit` of them."""
    sizes = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    order = np.lexsort((-matrix.data, rows))
    if limit is not None:
        order, sizes = (
            order[np.arange(len(rows)) - matrix.indptr[rows] < limit],
            sizes.clip(0, limit),
        )
    starts = np.concatenate([[0], sizes.cumsum()])
    return sparse.csr_array((matrix.data[order], matrix.indices[order], starts), matrix.shape)


def fit_content(terms: Terms, popular: Popular) -> Content:
    fame = popular.fame(np.arange(len(popular.scores)))
    # Where readers are counted, their number; else the source's count of ratings stands in.
    reach = np.sqrt(1 + (popular.readers if popular.readers.any() else popular.ratings_count))
    facets = {}
    for name, weight in _FACET_WEIGHTS.items():
        matrix = getattr(terms, name)
        works = strongest_first(sparse.csr_array(matrix.T * reach))
        works.data /= works.data[np.repeat(works.indptr[:-1], np.diff(works.indptr))]
        facets[name] = Facet(Links.of(matrix), Links.of(works), weight)
    standing = 0.5 + 0.5 * fame / (fame.max(initial=0) or 1)
    return Content(**facets, tag_names=Texts.of(terms.tag_names), standing=standing.astype("f4"))


def books_by_readers(catalogue: Catalogue, index: CatalogueIndex) -> Array:
    """All books, least read first. The source's count, then its order, decide between equals."""
    events, size = catalogue.events, len(index.books)
    pairs = pd.factorize(events.reader_id)[0] * size + rows_of(events.book_id, index.books)
    readers = np.bincount(pd.unique(pairs) % size, minlength=size)
    counts = catalogue.books.ratings_count.fillna(0)
    return np.lexsort((-np.arange(size), counts, readers)).astype(np.int32)


def fit_shelf(catalogue: Catalogue, index: CatalogueIndex, terms: Terms) -> Shelf:
    books, works = catalogue.books, catalogue.works
    book_works = index.book_keys["work_id"]
    order = books_by_readers(catalogue, index)
    series, _ = pd.factorize(works.series_id)
    names = works.series[series != NO_ROW].groupby(series[series != NO_ROW]).first().fillna("")
    credited = zip(books.authors, works.authors.to_numpy()[book_works], strict=True)
    # The first edition that has each, so that no event decides it.
    first = books[["language", "isbn"]].groupby(book_works).first().reindex(range(len(works)))
    isbn = first.isbn.astype("string")
    language = first.language.fillna(isbn.str.extract(_ISBN_COUNTRY)[0].astype(object))
    return Shelf(
        offered=order[(books.available & ~books.removed).to_numpy(bool)[order]],
        book_years=books.year.to_numpy(np.float32),
        languages=_labels(*incidence(books.language)[:2]),
        formats=_labels(*incidence(books.format, label_key)[:2]),
        audiences=_labels(*incidence(books.audience, label_key)[:2]),
        authors=_labels(
            *incidence(([*own, *shared] for own, shared in credited), author_key_without_initials)[
                :2
            ]
        ),
        tags=terms.tag_labels,
        author=np.array(index.work_keys["author_id"], np.int32),
        publisher=np.array(index.work_keys["publisher_id"], np.int32),
        language=pd.factorize(language, use_na_sentinel=False)[0].astype(np.int32),
        isbn_block=pd.factorize(isbn.str[:8])[0].astype(np.int32),
        isbn_number=pd.to_numeric(isbn.str[8:12]).to_numpy(np.float32, na_value=np.nan),
        year=works.year.to_numpy(np.float32),
        series=series.astype(np.int32),
        position=works.series_position.where(series != NO_ROW).to_numpy(np.float32),
        titles=Texts.of(works.title.str.replace(r"(?<=\S)\s*\(.*\)$", "", regex=True)),
        series_names=Texts.of(names),
    )


def _labels(matrix: sparse.csr_array, keys: list[str]) -> Labels:
    return Labels(Lookup.of(keys), Links.of(sparse.csr_array(matrix.T)))
