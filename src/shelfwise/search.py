"""Finding a book by words of its title, series or authors, or by its ISBN."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Lookup, Texts, in_sorted, text_hashes
from shelfwise.books.isbn import isbn13
from shelfwise.books.text import words
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.interactions import Popularity
from shelfwise.errors import ModelUnavailableError
from shelfwise.home.release import Release
from shelfwise.sparse import CsrMatrix, incidence
from shelfwise.storage import load
from shelfwise.store.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfwise.catalogue.tables import Catalogue

FOLDER = "search"

_words = partial(words, split_unspaced=True)


@dataclass(frozen=True)
class SearchIndex:
    """An inverted index. Books are numbered by rank, most read first, so postings are in order."""

    books: Array
    """The book's row for each rank. `works` and `titles` are indexed by rank too."""
    works: Array
    titles: Array
    """A hash of the title's words, without any series and subtitle."""
    vocabulary: Texts
    """Sorted, so that words with one prefix are adjacent."""
    postings: CsrMatrix
    """Words by ranks."""
    isbns: Lookup

    @classmethod
    def fit(cls, catalogue: Catalogue, index: CatalogueIndex, popularity: Popularity) -> Self:
        """Over every book that is not removed, including those that are not available."""
        rows = popularity.book_order[::-1]
        rows = rows[~index.removed_books[rows]]
        works = index.book_keys["work_id"][rows]
        unavailable = ~catalogue.books.available.to_numpy(bool)[rows]
        order = np.lexsort((unavailable, works, -popularity.log(works)))
        rows, works = rows[order], works[order]
        books = catalogue.books.iloc[rows]
        series = catalogue.works.series.fillna("").to_numpy()[works]
        texts = zip(books.title, series, books.authors, strict=True)
        matrix, vocabulary, _ = incidence(_words(" ".join([t, s, *a])) for t, s, a in texts)
        alphabetical = sorted(range(len(vocabulary)), key=vocabulary.__getitem__)
        postings = sparse.csr_array(matrix.T)[alphabetical]
        postings.sort_indices()
        bare_titles = books.title.str.replace(r"(?<=.)[(:].*", "", regex=True)
        with_isbn = np.flatnonzero(books.isbn.notna())
        return cls(
            books=rows,
            works=works,
            titles=text_hashes(" ".join(_words(title)) for title in bare_titles),
            vocabulary=Texts.of(sorted(vocabulary)),
            postings=CsrMatrix.of(postings),
            isbns=Lookup.of(books.isbn.iloc[with_isbn], with_isbn),
        )

    @classmethod
    def load(cls, release: Release) -> Self:
        if not release.model(FOLDER).exists():
            raise ModelUnavailableError("This release has no search index. Run `shelfwise build`.")
        return load(cls, release.model(FOLDER))

    def find(self, query: str, count: int) -> Array:
        """One edition of each work that has every word. The last word may be a prefix.

        Exact titles come first, then matches of whole words, each by how widely they are read.
        """
        if (rank := self.isbns.row(isbn13(query))) != NO_ROW:
            return self.books[[rank]]
        if not (terms := _words(query)):
            return self.books[:0]
        *whole, last = terms
        lists = sorted((self._ranks(word, word + "\0") for word in set(whole)), key=len)
        has_prefix = np.zeros(len(self.books), bool)
        has_prefix[self._ranks(last, last + "\U0010ffff")] = True
        ranks = lists[0][has_prefix[lists[0]]] if lists else np.flatnonzero(has_prefix)
        for others in lists[1:]:
            ranks = ranks[in_sorted(ranks, others)]
        only_prefix = ~in_sorted(ranks, self._ranks(last, last + "\0"))
        inexact = self.titles[ranks] != text_hashes([" ".join(terms)])[0]
        ranks = ranks[np.argsort(only_prefix + 2 * inexact.astype(np.uint8), kind="stable")]
        found: dict[int, int] = {}
        for rank in ranks:
            found.setdefault(self.works[rank], rank)
            if len(found) == count:
                break
        return self.books[list(found.values())]

    def _ranks(self, first: str, beyond: str) -> Array:
        """The books that have any word from `first` up to, but not including, `beyond`."""
        start, end = (bisect_left(self.vocabulary, word) for word in (first, beyond))
        return self.postings.indices[self.postings.indptr[start] : self.postings.indptr[end]]


def search_books(snapshot: Snapshot, query: str, count: int) -> dict[str, Any]:
    return {"items": snapshot.index.describe(snapshot.cached(SearchIndex.load).find(query, count))}
