"""A release's search index, in which each document is a work."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from shelfwise.arrays import Array, Lookup, Texts
from shelfwise.errors import ModelUnavailableError
from shelfwise.fulltext import FullTextIndex
from shelfwise.home.release import Release
from shelfwise.spelling import Dictionary
from shelfwise.storage import load

FOLDER = "search"

TOPIC_ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stopword("english"))
    .filter(Filter.stemmer("english"))
    .build()
)
FIELDS = {
    "words": None,  # every word of the editions' `Names`
    "keys": None,  # their whole titles, series and authors, as one term each
    "tags": None,  # the key of each tag
    "topic": TOPIC_ANALYZER,  # title, authors, tags and description
}


@dataclass(frozen=True)
class Editions:
    """The books that are not removed. Those of work w are at `starts[w] : starts[w + 1]`."""

    starts: Array
    books: Array
    """Their book rows. Within a work, the available ones come first, and then the most read."""
    names: Texts
    """Their encoded `Names`."""
    isbns: Lookup
    """From an ISBN to its book row."""
    available: Array
    """By book row."""
    priors: Array
    """By work, the log of how often it is the one meant, up to a constant. At least 0."""

    def of_works(self, works: Array) -> tuple[Array, Array]:
        """All editions of these works, work by work: each one's work, and its position."""
        starts = self.starts[works]
        counts = self.starts[works + 1] - starts
        offsets = np.repeat(starts - counts.cumsum() + counts, counts)
        return np.repeat(works, counts), offsets + np.arange(len(offsets))


@dataclass(frozen=True)
class SearchIndex:
    works: FullTextIndex
    editions: Editions
    dictionary: Dictionary
    """The words of names and tags."""

    @classmethod
    def load(cls, release: Release) -> Self:
        if not (folder := release.model(FOLDER)).exists():
            raise ModelUnavailableError("This release has no search index. Run `shelfwise build`.")
        editions = load(Editions, folder / "editions")
        return cls(FullTextIndex(folder / "works"), editions, Dictionary(folder / "dictionary"))
