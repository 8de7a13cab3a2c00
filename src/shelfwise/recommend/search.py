"""Finding a book by words of its title or authors, or by its ISBN."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, Lookup, Texts, text_hashes
from shelfwise.books.isbn import isbn13
from shelfwise.errors import ModelUnavailableError
from shelfwise.recommend.links import Links
from shelfwise.recommend.shelf import among
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.words import words
from shelfwise.releases.release import Release

FOLDER = "search"


@dataclass(frozen=True)
class Search(Stored):
    """Books are known by rank, most read first, so matches come out in a useful order."""

    books: Array
    works: Array
    titles: Array
    """A hash of the title's words, less any series and subtitle."""
    vocabulary: Texts
    """Sorted, so that words with one beginning lie together."""
    postings: Links
    isbns: Lookup

    @classmethod
    def of_release(cls, release: Release) -> Self:
        if not release.model(FOLDER).exists():
            raise ModelUnavailableError("This release has no search index. Run `shelfwise build`.")
        return cls.load(release.model(FOLDER))

    def find(self, query: str, count: int) -> Array:
        """One edition of each work that has every word. The last word may be unfinished.

        Exact titles come first, then matches of whole words, each by how widely they are read.
        """
        if (rank := self.isbns.row(isbn13(query))) != NO_ROW:
            return self.books[[rank]]
        if not (wanted := words(query)):
            return self.books[:0]
        *whole, last = wanted
        lists = sorted((self._ranks(word, word + "\0") for word in set(whole)), key=len)
        started = np.zeros(len(self.books), bool)
        started[self._ranks(last, last + "\U0010ffff")] = True
        ranks = lists[0][started[lists[0]]] if lists else np.flatnonzero(started)
        for others in lists[1:]:
            ranks = ranks[among(ranks, others)]
        unfinished = ~among(ranks, self._ranks(last, last + "\0"))
        inexact = self.titles[ranks] != text_hashes([" ".join(wanted)])[0]
        ranks = ranks[np.argsort(unfinished + 2 * inexact.astype(np.uint8), kind="stable")]
        found: dict[int, int] = {}
        for rank in ranks:
            found.setdefault(self.works[rank], rank)
            if len(found) == count:
                break
        return self.books[list(found.values())]

    def _ranks(self, first: str, beyond: str) -> Array:
        """The books that have any word from `first` up to, but not including, `beyond`."""
        start, end = (bisect_left(self.vocabulary, word) for word in (first, beyond))
        return self.postings.targets[self.postings.starts[start] : self.postings.starts[end]]
