"""The recommendations service: what to read next, similar books, audiences and search."""

from contextlib import suppress

import bentoml
from shelfwise.services import console, feedback
from starlette.applications import Starlette
from starlette.routing import Route

from shelfwise.errors import ModelUnavailableError, UnknownBookError
from shelfwise.recommend import answers
from shelfwise.search import answers as searching
from shelfwise.serving.bento import service_options
from shelfwise.serving.operations import Answer, api_method, endpoint
from shelfwise.serving.schemas.lists import (
    AudienceRequest,
    AudienceResponse,
    RecommendRequest,
    RecommendResponse,
    RerankRequest,
    RerankResponse,
    SimilarRequest,
    SimilarResponse,
)
from shelfwise.serving.schemas.search import SearchRequest, SearchResponse
from shelfwise.serving.service import ReleaseService
from shelfwise.store.snapshot import Snapshot


@endpoint(SearchResponse, [ModelUnavailableError])
def search(snapshot: Snapshot, request: SearchRequest) -> Answer:
    """Find books by ISBN, title, series, author or topic.

    Typing errors are tolerated, and the last word may be unfinished. Repeat a parameter to give a
    filter several values.
    """
    return searching.search_books(snapshot, request.q, request.options(), request.reader_id)


app = Starlette(routes=[Route("/v1/search", search), *feedback.ROUTES, *console.ROUTES])


@bentoml.service(**service_options())
@bentoml.asgi_app(app)
class Recommendations(feedback.FeedbackMethods, console.ConsoleMethods, ReleaseService):  # type: ignore[misc]
    """Recommends books to readers and readers to books, and takes their feedback."""

    def load_models(self, snapshot: Snapshot) -> None:
        """One request of each kind loads its models and compiles their kernels."""
        super().load_models(snapshot)
        with suppress(ModelUnavailableError):
            answers.warm_up(snapshot)
            searching.warm_up(snapshot)

    @bentoml.api(route="/v1/recommendations", input_spec=RecommendRequest)
    @api_method(RecommendResponse, [ModelUnavailableError])
    def recommend(self, snapshot: Snapshot, request: RecommendRequest) -> Answer:
        """What a known reader, an anonymous history, or both together should read next.

        `model` names the model that answered. With nothing to go on it is `popular`, and
        `fallback` says why.
        """
        return answers.recommend(snapshot, request.query(snapshot), request.options())

    @bentoml.api(route="/v1/similar", input_spec=SimilarRequest)
    @api_method(SimilarResponse, [UnknownBookError, ModelUnavailableError])
    def similar(self, snapshot: Snapshot, request: SimilarRequest) -> Answer:
        """Books like one book, which counts as read.

        With no `model`, shared readers and shared content are blended.
        """
        return answers.similar(snapshot, request.book_id, request.options())

    @bentoml.api(route="/v1/rerank", input_spec=RerankRequest)
    @api_method(RerankResponse, [ModelUnavailableError])
    def rerank(self, snapshot: Snapshot, request: RerankRequest) -> Answer:
        """Your own list in the best order for a reader.

        Every id comes back. One that breaks a rule or a filter comes last, with a `flag`.
        """
        query = request.query(snapshot)
        return answers.rerank(snapshot, query, request.book_ids, request.options())

    @bentoml.api(route="/v1/audience", input_spec=AudienceRequest)
    @api_method(AudienceResponse, [UnknownBookError, ModelUnavailableError], admin=True)
    def audience(self, snapshot: Snapshot, request: AudienceRequest) -> Answer:
        """The readers most likely to want a book. None of them has read any edition of it."""
        return answers.audience(snapshot, request.book_id, request.n)
