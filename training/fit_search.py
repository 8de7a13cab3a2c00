"""The search index."""

import numpy as np
from scipy import sparse

from fit_catalogue import books_by_readers, incidence
from shelfwise.arrays import Lookup, Texts, text_hashes
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.tables import Catalogue
from shelfwise.recommend.links import Links
from shelfwise.recommend.popular import Popular
from shelfwise.recommend.search import Search
from shelfwise.recommend.words import words


def fit_search(catalogue: Catalogue, index: CatalogueIndex, popular: Popular) -> Search:
    """Over every book that is not removed: one that is out on loan can still be looked up."""
    rows = books_by_readers(catalogue, index)[::-1]
    rows = rows[~index.removed_books[rows]]
    works = index.book_keys["work_id"][rows]
    unavailable = ~catalogue.books.available.to_numpy(bool)[rows]
    order = np.lexsort((unavailable, works, -popular.fame(works)))
    rows, works = rows[order], works[order]
    books = catalogue.books.iloc[rows]
    series = catalogue.works.series.fillna("").to_numpy()[works]
    texts = zip(books.title, series, books.authors, strict=True)
    matrix, vocabulary, _ = incidence(words(" ".join([t, s, *a])) for t, s, a in texts)
    alphabetical = sorted(range(len(vocabulary)), key=vocabulary.__getitem__)
    postings = sparse.csr_array(matrix.T)[alphabetical]
    postings.sort_indices()
    bare_titles = books.title.str.replace(r"(?<=.)[(:].*", "", regex=True)
    with_isbn = np.flatnonzero(books.isbn.notna())
    return Search(
        books=rows,
        works=works,
        titles=text_hashes(" ".join(words(title)) for title in bare_titles),
        vocabulary=Texts.of(sorted(vocabulary)),
        postings=Links.of(postings),
        isbns=Lookup.of(books.isbn.iloc[with_isbn], with_isbn),
    )
