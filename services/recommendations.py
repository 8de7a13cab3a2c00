"""The recommendations service: what to read next, similar books, audiences and search."""

from contextlib import suppress
from dataclasses import fields
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

import feedback_routes
from shelfwise.errors import ModelUnavailableError
from shelfwise.recommend import answers
from shelfwise.recommend.audience import find_audience
from shelfwise.recommend.filters import Filters, Wishes
from shelfwise.recommend.histories import Asker
from shelfwise.serving.bento import bento_service
from shelfwise.serving.limits import MAX_BATCH, MAX_FILTER_BOOKS, MAX_HISTORY, MAX_N, MAX_TEXT
from shelfwise.serving.routes import Body, Id, Route
from shelfwise.serving.snapshot import Snapshot

Text = Annotated[str, Field(max_length=MAX_TEXT)]
Labels = Annotated[tuple[Text, ...], Field(max_length=200)]
BookIds = Annotated[tuple[Id, ...], Field(max_length=MAX_FILTER_BOOKS)]
Count = Annotated[int, Field(ge=1, le=MAX_N)]
Year = Annotated[int, Field(ge=-9999, le=9999)]
ModelName = Literal["ranker", "popular", "user-knn", "item-item", "lightfm", "content"]


class Filtered(Body):
    model: ModelName | None = None
    languages: Labels = ()
    """Codes or names, such as "en" or "French". A book needs one of them."""
    formats: Labels = ()
    audiences: Labels = ()
    authors: Labels = ()
    exclude_authors: Labels = ()
    tags: Labels = ()
    """Subjects, people, places or times. A book needs all of them."""
    exclude_tags: Labels = ()
    min_year: Year | None = None
    max_year: Year | None = None
    only_book_ids: BookIds | None = None
    """Offer no other editions than these, such as the stock on the shelf."""
    exclude_book_ids: BookIds = ()
    """Leave out these editions. Another edition of the work may take their place."""
    exclude_work_ids: BookIds = ()
    series_in_order: bool = True
    """False offers any volume of a series that the reader has not started."""

    def wishes(self) -> Wishes:
        given = vars(self)
        filters = Filters(**{field.name: given[field.name] for field in fields(Filters)})
        options = {field.name: given[field.name] for field in fields(Wishes) if field.name in given}
        return Wishes(**options, filters=filters)


class Listed(Filtered):
    n: Count = 10
    max_per_author: Count | None = None
    max_per_series: Count | None = None
    novelty: float = Field(0, ge=0, le=1)
    """From 0, the model's own order, to 1, the least read of its good candidates first."""


@with_config(Body.model_config)
class Read(TypedDict):
    book_id: Id
    rating: NotRequired[float | None]
    """On the readers' scale, or from 1 to 5 where the catalogue has none."""


class Personal(Body):
    reader_id: Id | None = None
    history: list[Read] = Field([], max_length=MAX_HISTORY)
    """Books read, oldest first. With `reader_id`, they add to that reader's for this request."""

    def asker(self, snapshot: Snapshot) -> Asker:
        history = [(read["book_id"], read.get("rating")) for read in self.history]
        return Asker.of(snapshot, self.reader_id, history)


class RecommendRequest(Listed, Personal):
    pass


class SimilarRequest(Listed):
    book_id: Id


class RerankRequest(Filtered, Personal):
    book_ids: list[Id] = Field(max_length=MAX_BATCH)


class AudienceRequest(Body):
    book_id: Id
    n: Count = 100


class SearchRequest(Body):
    q: Text
    """Words of a title, series or author, or an ISBN."""
    n: Count = 10


class Book(TypedDict):
    book_id: str
    work_id: str
    title: str
    authors: list[str]


class Item(Book):
    score: float
    reason: str
    model: str
    predicted_rating: NotRequired[float | None]


class Reranked(TypedDict):
    book_id: str
    work_id: str | None
    title: str | None
    authors: list[str]
    score: float | None
    reason: str | None
    flag: answers.Flag | None


class Reception(TypedDict):
    model: str
    fallback: Literal["unknown_reader", "no_liked_books"] | None
    unknown_book_ids: list[str]


class RecommendAnswer(Reception):
    items: list[Item]


class RerankAnswer(Reception):
    items: list[Reranked]


class SimilarAnswer(TypedDict):
    model: str
    items: list[Item]


class Prospect(TypedDict):
    reader_id: str
    score: float


class AudienceAnswer(TypedDict):
    readers: list[Prospect]


class SearchAnswer(TypedDict):
    items: list[Book]


def recommend(snapshot: Snapshot, request: RecommendRequest) -> dict[str, Any]:
    """What a known reader, an anonymous history, or both together should read next.

    `model` names the model that answered. With nothing to go on it is `popular`, and `fallback`
    says why. Books of the history that the catalogue lacks are listed in `unknown_book_ids`.
    """
    return answers.recommend(snapshot, request.asker(snapshot), request.wishes())


def similar(snapshot: Snapshot, request: SimilarRequest) -> dict[str, Any]:
    """Books like one book, which counts as read.

    With no `model`, shared readers and shared content are blended.
    """
    return answers.similar(snapshot, request.book_id, request.wishes())


def rerank(snapshot: Snapshot, request: RerankRequest) -> dict[str, Any]:
    """Your own list in the best order for a reader.

    Every id comes back. One that breaks a rule or a filter comes last, with a `flag`.
    """
    return answers.rerank(snapshot, request.asker(snapshot), request.book_ids, request.wishes())


def audience(snapshot: Snapshot, request: AudienceRequest) -> dict[str, Any]:
    """The readers most likely to want a book. None of them has read any edition of it."""
    return {"readers": find_audience(snapshot, request.book_id, request.n)}


def search(snapshot: Snapshot, request: SearchRequest) -> dict[str, Any]:
    """Find books, whatever the case and accents. The last word may be unfinished."""
    return answers.search(snapshot, request.q, request.n)


def warm(snapshot: Snapshot) -> None:
    with suppress(ModelUnavailableError):
        answers.warm(snapshot)


ROUTES = (
    Route("POST", "/v1/recommendations", recommend, RecommendRequest, RecommendAnswer),
    Route("POST", "/v1/similar", similar, SimilarRequest, SimilarAnswer),
    Route("POST", "/v1/rerank", rerank, RerankRequest, RerankAnswer),
    Route("POST", "/v1/audience", audience, AudienceRequest, AudienceAnswer, admin=True),
    Route("GET", "/v1/search", search, SearchRequest, SearchAnswer),
    *feedback_routes.ROUTES,
)


@bento_service(ROUTES, warm)
class Recommendations:
    """Recommends books to readers and readers to books, and takes their feedback."""
