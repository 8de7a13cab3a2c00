"""Known-item search: the works whose title, series and authors have every word of a query."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from tantivy import Occur, Query

from shelfwise.arrays import Array
from shelfwise.fulltext import FullTextIndex, best_of
from shelfwise.search.index import Editions, SearchIndex
from shelfwise.search.matching import PREFIX_COST, Match, match
from shelfwise.search.query import ParsedQuery, Term
from shelfwise.search.selection import Selection

_SPARE_CANDIDATES = 15
_CORRECTION_MARGIN = 3.0
"""A correction is dropped if its best match is this far below the best of all."""
# In retrieval, having every word as it was typed scores 1, and the work's prior multiplies that.
_SCORE_PER_COST, _KEY_SCORE, _NEAR_KEY_SCORE = 0.7, 20.0, 0.6


class KnownItem(NamedTuple):
    work: int
    book: int
    score: float
    """The match's score plus the work's prior."""
    match: Match


def find_known_items(
    index: SearchIndex, query: ParsedQuery, selection: Selection, count: int
) -> list[KnownItem]:
    """Best first. Tantivy retrieves candidates, and `match` ranks them."""
    works, _ = selection.top(index.works, _retrieval(index.works, query), count + _SPARE_CANDIDATES)
    if not len(works) and (widened := query.widened()):
        query = widened
        works, _ = selection.top(index.works, _retrieval(index.works, query), count)
    items = sorted(_items(index.editions, query, selection, works), key=lambda item: -item.score)
    lowest = items[0].score - _CORRECTION_MARGIN if items else 0
    likely = {item.match.correction for item in items if item.score >= lowest}
    return [item for item in items if not item.match.is_edited or item.match.correction in likely]


def _retrieval(index: FullTextIndex, query: ParsedQuery) -> Query:
    """Whole names, and works that have every required word."""

    def any_spelling(term: Term) -> Query:
        costs = [(index.term("words", spelling.word), spelling.cost) for spelling in term.spellings]
        if term.is_prefix:
            costs.append((index.prefix("words", term.word), PREFIX_COST))
        return best_of((part, _SCORE_PER_COST**cost / len(query.terms)) for part, cost in costs)

    every_word = Query.boolean_query(
        [
            (Occur.Should if term.is_optional else Occur.Must, any_spelling(term))
            for term in query.terms
        ]
    )
    keys = [(index.term("keys", key), _KEY_SCORE) for key in {query.joined, query.key}]
    if query.key_edits:
        keys.append((index.fuzzy("keys", query.joined, query.key_edits), _NEAR_KEY_SCORE))
    return every_word.or_should_match(best_of(keys))


def _items(
    editions: Editions, query: ParsedQuery, selection: Selection, works: Array
) -> Iterator[KnownItem]:
    """A work scores as its best edition, and is shown in a selected one that matches as cheaply."""
    owners, positions = editions.of_works(works)
    books, texts = editions.books[positions], editions.names.take(positions)
    matches = {text: match(query, text) for text in set(texts)}
    rows = zip(owners.tolist(), books.tolist(), map(matches.get, texts), strict=True)
    for work, group in groupby((row for row in rows if row[2]), key=lambda row: row[0]):
        found = [(book, m) for _, book, m in group if m]
        best = max((m for _, m in found), key=lambda m: (m.is_exact_title, m.score))
        shown = (book for book, m in found if m.cost <= best.cost and selection.passing[book])
        book = next(shown, int(selection.editions[work]))
        yield KnownItem(work, book, best.score + float(editions.priors[work]), best)
