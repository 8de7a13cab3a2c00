"""What the routes and the command line answer, as plain values."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.reader import Reader
from shelfwise.recommend.blends import BoughtTogether, Likeness
from shelfwise.recommend.filters import Filters, Wishes
from shelfwise.recommend.histories import Asker
from shelfwise.recommend.lists import Pick, in_reading_order
from shelfwise.recommend.model import Model
from shelfwise.recommend.reasons import Reasons
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.recommend.search import Search
from shelfwise.recommend.shelf import among
from shelfwise.recommend.taste import Taste
from shelfwise.serving.snapshot import Snapshot

Answer = dict[str, Any]
Flag = Literal[
    "already_read", "unavailable", "filtered_out", "later_volume", "other_edition", "unknown_book"
]


def recommend(snapshot: Snapshot, asker: Asker, wishes: Wishes) -> Answer:
    recommenders = snapshot.loaded(Recommenders.load)
    taste = recommenders.taste(asker.reader)
    name, model = recommenders.model(wishes.model, taste, snapshot.features)
    return listed(recommenders, name, model, taste, wishes) | _reception(asker, taste)


def similar(snapshot: Snapshot, book_id: str, wishes: Wishes) -> Answer:
    """The book counts as read, so a first volume leads on to the second."""
    recommenders = snapshot.loaded(Recommenders.load)
    models = recommenders.models
    taste = recommenders.taste(Reader.of([recommenders.work_of(book_id)]))
    name, model = recommenders.model(wishes.model, taste, snapshot.features)
    if wishes.model is None:
        name, model = "blend" if models.item_item else "content", Likeness(models)
    elif name == "lightfm" and models.lightfm:
        model = BoughtTogether(models.lightfm)
    return listed(recommenders, name, model, taste, wishes)


def listed(
    recommenders: Recommenders, name: str, model: Model, taste: Taste, wishes: Wishes
) -> Answer:
    """Any model's list, under the rules and with its reasons."""
    name, picks = recommenders.picks(name, model, taste, wishes)
    works = np.array([pick.work for pick in picks], np.int32)
    items = _books(recommenders.index, recommenders.stock(wishes.filters).editions[works])
    reasons = Reasons(recommenders.models, taste)
    for item, pick in zip(items, picks, strict=True):
        item.update(score=round(pick.score, 6), reason=reasons.of(pick), model=pick.model)
    if name == "user-knn" and (knn := recommenders.models.user_knn) and knn.scale:
        for item, rating in zip(items, knn.predicted_ratings(taste, works).tolist(), strict=True):
            item["predicted_rating"] = round(rating, 4) if item["model"] == name else None
    return {"model": name, "items": items}


def rerank(snapshot: Snapshot, asker: Asker, book_ids: Sequence[str], wishes: Wishes) -> Answer:
    """Every distinct id, best first. Those that break a rule come last, and say which."""
    recommenders, index = snapshot.loaded(Recommenders.load), snapshot.index
    taste = recommenders.taste(asker.reader)
    name, model = recommenders.model(wishes.model, taste, snapshot.features)
    ids = list(dict.fromkeys(book_ids))
    books = index.books.rows(ids)
    known = (books != NO_ROW) & ~index.removed_books[books]
    works = index.book_keys["work_id"][books[known]]
    scores = model.score(taste, works)
    order = np.lexsort((-recommenders.models.popular.scores[works], -scores))
    books, works, scores = books[known][order], works[order], scores[order]

    flags = _flags(recommenders, taste, books, works, wishes)
    items: list[Answer] = [book | {"reason": None} for book in _books(index, books)]
    for item, score, flag in zip(items, scores.tolist(), flags, strict=True):
        item.update(score=round(score, 6), flag=flag)
    sound = {w: item for w, item in zip(works.tolist(), items, strict=True) if not item["flag"]}
    picks = [Pick(work, item["score"], name) for work, item in sound.items()]
    reasons = Reasons(recommenders.models, taste)
    first = [
        sound[pick.work] | {"score": pick.score, "reason": reasons.of(pick)}
        for pick in in_reading_order(recommenders.models.shelf, picks)
    ]
    blank = {"work_id": None, "title": None, "authors": (), "reason": None, "score": None}
    unknown = [
        {"book_id": ids[at], **blank, "flag": "unknown_book"} for at in np.flatnonzero(~known)
    ]
    last = [item for item in items if item["flag"]]
    return {"model": name, "items": first + last + unknown} | _reception(asker, taste)


def _flags(
    recommenders: Recommenders, taste: Taste, books: Array, works: Array, wishes: Wishes
) -> list[Flag | None]:
    """The rule that each book breaks. Of two, the one that is written later here is named."""
    offer = recommenders.offer(taste.reader, wishes)
    flags = np.full(len(books), None, object)
    flags[offer.skips_ahead(works)] = "later_volume"
    flags[~offer.stock.passing[books]] = "filtered_out"
    flags[~recommenders.stock(Filters()).passing[books]] = "unavailable"
    flags[among(works, offer.read)] = "already_read"
    sound = np.flatnonzero(~flags.astype(bool))
    flags[np.delete(sound, np.unique(works[sound], return_index=True)[1])] = "other_edition"
    return list(flags)


def search(snapshot: Snapshot, query: str, count: int) -> Answer:
    return {"items": _books(snapshot.index, snapshot.loaded(Search.of_release).find(query, count))}


def warm(snapshot: Snapshot) -> None:
    """Load the models and compile the kernels, so that the first request need not."""
    most_read = snapshot.loaded(Recommenders.load).models.popular.order[:2]
    for model in (None, "content"):
        recommend(snapshot, Asker(Reader.of(most_read)), Wishes(model=model))
    search(snapshot, "a", 1)


def _books(index: CatalogueIndex, books: Array) -> list[Answer]:
    work_ids = index.works.take(index.book_keys["work_id"][books])
    columns = index.books.take(books), work_ids, index.titles.take(books), books.tolist()
    return [
        {"book_id": book_id, "work_id": work_id, "title": title, "authors": index.authors(book)}
        for book_id, work_id, title, book in zip(*columns, strict=True)
    ]


def _reception(asker: Asker, taste: Taste) -> Answer:
    """What of the request could not be used."""
    impersonal = "unknown_reader" if asker.reader is None else "no_liked_books"
    return {
        "fallback": None if len(taste.liked) else impersonal,
        "unknown_book_ids": list(asker.unknown_book_ids),
    }
