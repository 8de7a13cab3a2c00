"""The answer to a search, as plain values, for the service and the Python API."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from shelfwise.arrays import NO_ROW
from shelfwise.books.isbn import isbn13
from shelfwise.catalogue.interactions import History
from shelfwise.features.embeddings import TextEmbeddings
from shelfwise.home.release import Release
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.options import Filters
from shelfwise.recommend.recommenders import FOLDER as RECOMMENDERS_FOLDER
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.recommend.rules import passes_filters
from shelfwise.search.index import SearchIndex
from shelfwise.search.known_items import KnownItem, find_known_items
from shelfwise.search.query import ParsedQuery
from shelfwise.search.selection import Selection
from shelfwise.search.topics import Topic, find_by_topic
from shelfwise.storage import load
from shelfwise.store.snapshot import Snapshot

MatchKind = Literal["isbn", "name", "topic"]

# In the units of the priors.
_TOPIC_COST, _TAG_COST = 3.0, -1.0
_READER_WEIGHT = 3.0
_MIN_DESCRIPTIVE_WORDS = 3
_MIN_PERSONALISED_CANDIDATES = 30


@dataclass(frozen=True)
class SearchOptions:
    n: int = 10
    filters: Filters = field(default_factory=Filters)
    only_available: bool = False


class Hit(NamedTuple):
    work: int
    book: int
    score: float
    kind: MatchKind
    is_exact_name: bool = False
    is_exact_title: bool = False
    correction: str | None = None


class Searcher:
    """A release's index and embeddings, and the selections of its latest filters."""

    def __init__(self, release: Release) -> None:
        self.index = SearchIndex.load(release)
        self._embeddings = TextEmbeddings.load(release.artifacts)
        self._catalogue = release.index
        self._items = load(ItemMetadata, release.model(RECOMMENDERS_FOLDER) / "items")
        self._selection: Callable[[Filters, bool], Selection] = lru_cache(8)(self._select)

    def find(self, text: str, options: SearchOptions, count: int) -> list[Hit]:
        """The best `count` or more works, in no order."""
        selection = self._selection(options.filters, options.only_available)
        if (isbn := isbn13(text)) and (by_isbn := self._by_isbn(isbn, selection)):
            return by_isbn
        query = ParsedQuery.of(text, self.index.dictionary)
        if not query.terms:
            return []
        known = find_known_items(self.index, query, selection, count)
        by_topic = [] if isbn else self._by_topic(query, known, selection, count)
        hits = {hit.work: hit for hit in by_topic}
        for work, book, name_score, match in known:
            score = max(name_score, hits[work].score) if work in hits else name_score
            flags = match.is_exact_name, match.is_exact_title, match.correction
            hits[work] = Hit(work, book, score, "name", *flags)
        return list(hits.values())

    def warm_up(self) -> None:
        if self._embeddings:
            [vector] = self._embeddings.encoder.encode(["a"])
            self._embeddings.works.cosines(vector, self._embeddings.works.nearest(vector, 1)[0])

    def _select(self, filters: Filters, only_available: bool) -> Selection:
        passing = passes_filters(self._items, self._catalogue, filters)
        if only_available:
            passing &= self.index.editions.available
        return Selection.of(self.index.editions, self._catalogue, passing)

    def _by_isbn(self, isbn: str, selection: Selection) -> list[Hit]:
        """That edition or, if the filters refuse it, another of its work."""
        if (book := self.index.editions.isbns.row(isbn)) == NO_ROW:
            return []
        work = int(self._catalogue.book_keys["work_id"][book])
        book = book if selection.passing[book] else int(selection.editions[work])
        return [] if book == NO_ROW else [Hit(work, book, 0, "isbn")]

    def _by_topic(
        self, query: ParsedQuery, known: list[KnownItem], selection: Selection, count: int
    ) -> list[Hit]:
        """Where the query reads as a name, a work needs every word, and nothing is embedded."""
        topic = Topic.of(query, self.index.works, self._embeddings)
        is_name = bool(known) and (
            known[0].match.is_whole_name
            or known[0].match.is_unfinished
            or len(topic.stems) < _MIN_DESCRIPTIVE_WORDS
        )
        if is_name and topic.correction not in (None, known[0].match.correction):
            return []
        embeddings = None if is_name else self._embeddings
        works, scores = find_by_topic(
            self.index, topic, selection, count, every_word=is_name, embeddings=embeddings
        )
        books = selection.editions[works]
        cost = _TAG_COST if topic.tag else _TOPIC_COST
        cost += known[0].match.cost if is_name and topic.correction else 0
        rows = zip(works.tolist(), books.tolist(), (scores - cost).tolist(), strict=True)
        return [Hit(*row, "topic", correction=topic.correction) for row in rows]


def search_books(
    snapshot: Snapshot,
    text: str,
    options: SearchOptions,
    reader_id: str | None = None,
) -> dict[str, Any]:
    searcher = snapshot.cached(Searcher)
    history = None if reader_id is None else snapshot.history(reader_id)
    count = max(options.n, _MIN_PERSONALISED_CANDIDATES) if history else options.n
    hits = searcher.find(text, options, count)
    if history and len(hits) > 1:
        hits = _personalised(snapshot, history, hits)
    hits = _ranked(hits)[: options.n]
    books = np.array([hit.book for hit in hits], np.int32)
    items = snapshot.index.describe(books)
    available = searcher.index.editions.available[books].tolist()
    for item, hit, is_available in zip(items, hits, available, strict=True):
        item.update(available=is_available, match=hit.kind)
    answer = {"items": items, "did_you_mean": hits[0].correction if hits else None}
    return answer if reader_id is None else answer | {"known_reader": history is not None}


def _personalised(snapshot: Snapshot, history: History, hits: list[Hit]) -> list[Hit]:
    """With a bounded bonus from the default recommender, which reorders only close matches."""
    recommenders = snapshot.cached(Recommenders.load)
    weighted = recommenders.weigh(history)
    if not len(weighted.liked):
        return hits
    _, scorer = recommenders.scorer(None, weighted, snapshot.features)
    scores = scorer.score(weighted, np.array([hit.work for hit in hits], np.int32))
    shares = (scores - scores.min()) / (np.ptp(scores) or 1)
    # An exact title gains at least as much as any other hit, so it never loses its place.
    bonuses = _READER_WEIGHT * (shares + [hit.is_exact_title for hit in hits])
    return [h._replace(score=h.score + b) for h, b in zip(hits, bonuses.tolist(), strict=True)]


def _ranked(hits: list[Hit]) -> list[Hit]:
    """By score, except that only another whole name, as typed, can come before an exact title."""
    hits = sorted(hits, key=lambda hit: -hit.score)
    leading = next((n for n, hit in enumerate(hits) if not hit.is_exact_name), len(hits))
    return hits[:leading] + sorted(hits[leading:], key=lambda hit: not hit.is_exact_title)


def warm_up(snapshot: Snapshot) -> None:
    """Load the index and the encoder, so that the first request need not."""
    snapshot.cached(Searcher).warm_up()
    search_books(snapshot, "the end", SearchOptions())
