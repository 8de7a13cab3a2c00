"""The books and works that a search may return."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from tantivy import Query

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.fulltext import FullTextIndex
from shelfwise.search.index import Editions


@dataclass(frozen=True)
class Selection:
    passing: Array
    """For each book, whether it passes the filters."""
    editions: Array
    """For each work, the first of its editions that passes, or NO_ROW."""
    works: Array
    """Those that have such an edition."""

    @classmethod
    def of(cls, editions: Editions, index: CatalogueIndex, passing: Array) -> Self:
        books = editions.books[passing[editions.books]][::-1]
        first = np.full(len(index.works), NO_ROW, np.int32)
        first[index.book_keys["work_id"][books]] = books  # The last assignment stays.
        return cls(passing, first, np.flatnonzero(first != NO_ROW).astype(np.int32))

    def top(
        self, index: FullTextIndex, query: Query, count: int, *, weighted: bool = True
    ) -> tuple[Array, Array]:
        """As `FullTextIndex.top`, among the selected works."""
        depth = count
        while True:
            works, scores = index.top(query, depth, weighted=weighted)
            kept = np.flatnonzero(self.editions[works] != NO_ROW)[:count]
            if len(kept) == count or len(works) < depth:
                return works[kept], scores[kept]
            depth = min(16 * depth, len(self.editions) + 1)
