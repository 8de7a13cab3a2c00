"""The recommendations service: what to read next, similar books, audiences and search."""

from contextlib import suppress
from typing import Any

from shelfwise.services import feedback

from shelfwise.errors import ModelUnavailableError
from shelfwise.recommend import answers
from shelfwise.search import search_books
from shelfwise.serving.bento import bento_service
from shelfwise.serving.routes import Route
from shelfwise.serving.schemas import (
    AudienceAnswer,
    AudienceRequest,
    RecommendAnswer,
    RecommendRequest,
    RerankAnswer,
    RerankRequest,
    SearchAnswer,
    SearchRequest,
    SimilarAnswer,
    SimilarRequest,
)
from shelfwise.store.snapshot import Snapshot


def recommend(snapshot: Snapshot, request: RecommendRequest) -> dict[str, Any]:
    """What a known reader, an anonymous history, or both together should read next.

    `model` names the model that answered. With nothing to go on it is `popular`, and `fallback`
    says why. Books of the history that the catalogue lacks are listed in `unknown_book_ids`.
    """
    return answers.recommend(snapshot, request.query(snapshot), request.options())


def similar(snapshot: Snapshot, request: SimilarRequest) -> dict[str, Any]:
    """Books like one book, which counts as read.

    With no `model`, shared readers and shared content are blended.
    """
    return answers.similar(snapshot, request.book_id, request.options())


def rerank(snapshot: Snapshot, request: RerankRequest) -> dict[str, Any]:
    """Your own list in the best order for a reader.

    Every id comes back. One that breaks a rule or a filter comes last, with a `flag`.
    """
    return answers.rerank(snapshot, request.query(snapshot), request.book_ids, request.options())


def audience(snapshot: Snapshot, request: AudienceRequest) -> dict[str, Any]:
    """The readers most likely to want a book. None of them has read any edition of it."""
    return answers.audience(snapshot, request.book_id, request.n)


def search(snapshot: Snapshot, request: SearchRequest) -> dict[str, Any]:
    """Find books, whatever the case and accents. The last word may be unfinished."""
    return search_books(snapshot, request.q, request.n)


def warm(snapshot: Snapshot) -> None:
    with suppress(ModelUnavailableError):
        answers.warm_up(snapshot)
        search_books(snapshot, "a", 1)


ROUTES = (
    Route("POST", "/v1/recommendations", recommend, RecommendRequest, RecommendAnswer),
    Route("POST", "/v1/similar", similar, SimilarRequest, SimilarAnswer),
    Route("POST", "/v1/rerank", rerank, RerankRequest, RerankAnswer),
    Route("POST", "/v1/audience", audience, AudienceRequest, AudienceAnswer, admin=True),
    Route("GET", "/v1/search", search, SearchRequest, SearchAnswer),
    *feedback.ROUTES,
)


@bento_service(ROUTES, warm)
class Recommendations:
    """Recommends books to readers and readers to books, and takes their feedback."""
