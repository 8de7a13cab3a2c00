"""The answers of the services, the command line and the Python API, as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal, Self, cast

import numpy as np

from shelfwise.arrays import NO_ROW, Array, in_sorted, top_k
from shelfwise.books.scales import STARS
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.interactions import History
from shelfwise.errors import InputError, ModelUnavailableError
from shelfwise.recommend.base import Scorer
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.lists import Selection
from shelfwise.recommend.models.idf_user_knn import IdfUserKnn
from shelfwise.recommend.models.lightfm import LightFmFactors
from shelfwise.recommend.options import Filters, ListOptions
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.recommend.rules import CandidateFilter, with_implied_filters
from shelfwise.store.snapshot import Snapshot

Answer = dict[str, Any]
Flag = Literal[
    "already_read", "unavailable", "filtered_out", "later_volume", "other_edition", "unknown_book"
]


@dataclass(frozen=True)
class Query:
    """The reader of a list: a known one, a history sent with the request, or both."""

    history: History | None
    """None if nothing at all is known of them."""
    unknown_book_ids: Sequence[str] = ()
    books: Sequence[int] = ()
    """The rows of the editions that were sent, if they are the whole history."""

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        reader_id: str | None,
        books: Sequence[tuple[str, float | None]] = (),
    ) -> Self:
        """`books` holds book ids, oldest first, each with a rating or None."""
        stored = None if reader_id is None else snapshot.history(reader_id)
        if not books:
            return cls(stored)
        book_ids = [book_id for book_id, _ in books]
        works = snapshot.index.works_of(book_ids)
        sent = History.of(works, [_validated_rating(r, snapshot.index) for _, r in books])
        unknown = [book_ids[i] for i in np.flatnonzero(works == NO_ROW)]
        if stored:
            return cls(stored.followed_by(sent), unknown)
        return cls(sent, unknown, snapshot.index.books.rows(book_ids)[works != NO_ROW].tolist())


def _validated_rating(rating: float | None, index: CatalogueIndex) -> float | None:
    low, high = index.rating_scale or STARS
    if rating is None or low <= rating <= high:
        return rating
    if rating == 0:  # How exports and Book-Crossing say "read, but not rated".
        return None
    raise InputError(f"The rating {rating:g} is off the scale. Give {low:g} to {high:g}, or none.")


def recommend(snapshot: Snapshot, query: Query, options: ListOptions) -> Answer:
    recommenders = snapshot.cached(Recommenders.load)
    history = recommenders.weigh(query.history)
    name, scorer = recommenders.scorer(options.model, history, snapshot.features)
    answer = _list(recommenders, name, scorer, history, query.books, options)
    return answer | _query_fields(query, history)


def similar(snapshot: Snapshot, book_id: str, options: ListOptions) -> Answer:
    """The book counts as read, so a first volume is followed by the second."""
    recommenders = snapshot.cached(Recommenders.load)
    history = recommenders.weigh(History.of([snapshot.index.work_of_listed(book_id)]))
    scorer: Scorer = recommenders.similarity
    name = "blend" if recommenders.similarity.item_item else "content"
    if options.model is not None:
        name, scorer = recommenders.scorer(options.model, history, snapshot.features)
    books = [snapshot.index.listed_book(book_id)]
    return _list(recommenders, name, scorer.for_similar_works(), history, books, options)


def _list(
    recommenders: Recommenders,
    name: str,
    scorer: Scorer,
    history: WeightedHistory,
    books: Sequence[int],
    options: ListOptions,
) -> Answer:
    options = with_implied_filters(recommenders.items, options, history.liked, books)
    first_used, selected = recommenders.top_works(name, scorer, history, options)
    works = np.array([item.work for item in selected], np.int32)
    items = recommenders.index.describe(recommenders.filtered(options.filters).editions[works])
    reasons = recommenders.reasons(history)
    for item, scored in zip(items, selected, strict=True):
        item.update(score=round(scored.score, 6), reason=reasons.of(scored), model=scored.model)
    for field, values in scorer.item_fields(history, works).items() if first_used == name else ():
        for item, value in zip(items, values.tolist(), strict=True):
            item[field] = round(value, 4) if item["model"] == name else None
    return {"model": first_used, "items": items}


def rerank(
    snapshot: Snapshot, query: Query, book_ids: Sequence[str], options: ListOptions
) -> Answer:
    """Every distinct id, best first. Those that break a rule come last, with a flag."""
    recommenders, index = snapshot.cached(Recommenders.load), snapshot.index
    history = recommenders.weigh(query.history)
    name, scorer = recommenders.scorer(options.model, history, snapshot.features)
    ids = list(dict.fromkeys(book_ids))
    books = index.books.rows(ids)
    known = (books != NO_ROW) & ~index.removed_books[books]
    works = index.book_keys["work_id"][books[known]]
    scores = scorer.score(history, works)
    order = np.lexsort((-recommenders.models["popular"].score(history, works), -scores))
    books, works, scores = books[known][order], works[order], scores[order]

    allowed = recommenders.allowed(history, options)
    flags = _flags(recommenders, allowed, books, works)
    items: list[Answer] = [book | {"reason": None} for book in index.describe(books)]
    for item, score, flag in zip(items, scores.tolist(), flags, strict=True):
        item.update(score=round(score, 6), flag=flag)
    unflagged = np.array([flag is None for flag in flags], bool)
    left = dict(zip(works[unflagged].tolist(), compress(items, unflagged), strict=True))
    selection, reasons = Selection(history, allowed, options), recommenders.reasons(history)
    first = [
        left.pop(item.work) | {"score": round(item.score, 6), "reason": reasons.of(item)}
        for item in selection.add(works[unflagged], scores[unflagged], name)
    ]
    for work, item in left.items():
        item["flag"] = "other_edition" if work in selection.excluded else "later_volume"
    blank = {"work_id": None, "title": None, "authors": (), "reason": None, "score": None}
    unknown = [{"book_id": ids[i], **blank, "flag": "unknown_book"} for i in np.flatnonzero(~known)]
    flagged = [item for item in items if item["flag"]]
    return {"model": name, "items": first + flagged + unknown} | _query_fields(query, history)


def _flags(
    recommenders: Recommenders, allowed: CandidateFilter, books: Array, works: Array
) -> list[Flag | None]:
    """The rule that each book breaks. A later assignment below overrides an earlier one."""
    flags = np.full(len(books), None, object)
    flags[allowed.skips_ahead(works)] = "later_volume"
    flags[~allowed.catalogue.passing[books]] = "filtered_out"
    flags[~recommenders.filtered(Filters()).passing[books]] = "unavailable"
    flags[in_sorted(works, allowed.read)] = "already_read"
    unflagged = np.flatnonzero(~flags.astype(bool))
    first_editions = np.unique(works[unflagged], return_index=True)[1]
    flags[np.delete(unflagged, first_editions)] = "other_edition"
    return list(flags)


def _query_fields(query: Query, history: WeightedHistory) -> Answer:
    """The answer's fields that report an unknown reader or unknown books."""
    fallback = "unknown_reader" if query.history is None else "no_liked_books"
    return {
        "fallback": None if len(history.liked) else fallback,
        "unknown_book_ids": list(query.unknown_book_ids),
    }


def audience(snapshot: Snapshot, book_id: str, count: int) -> Answer:
    """The readers most likely to want a book. None has read any edition of it, or is erased."""
    models, work = snapshot.cached(Recommenders.load).models, snapshot.index.work_of_listed(book_id)
    if "lightfm" not in models:
        raise ModelUnavailableError("An audience needs readers. Add a ratings file to the source.")
    rows, scores = cast(LightFmFactors, models["lightfm"]).audience(work)
    by_work = cast(IdfUserKnn, models["idf-user-knn"]).by_work
    unread = np.flatnonzero(~np.isin(rows, by_work.row_indices(work)[by_work.row_data(work) > 0]))
    found: list[Answer] = []
    # Feedback and erasures since the build are known only online, so each reader is looked up.
    for start in range(0, len(unread), count + 10):
        batch = unread[start : start + count + 10]
        ids = snapshot.index.readers.take(rows[batch])
        states = zip(ids, scores[batch], snapshot.histories(ids), snapshot.erased(ids), strict=True)
        found += [
            {"reader_id": reader_id, "score": round(float(score), 6)}
            for reader_id, score, history, erased in states
            if history and not erased and history.row != NO_ROW and work not in history.works
        ]
        if len(found) >= count:
            break
    return {"readers": found[:count]}


def warm_up(snapshot: Snapshot) -> None:
    """Load the models and compile the numba kernels, so that the first request need not."""
    most_read = top_k(snapshot.cached(Recommenders.load).items.popularity.readers, 2)
    for model in (None, "content"):
        recommend(snapshot, Query(History.of(most_read)), ListOptions(model=model))
