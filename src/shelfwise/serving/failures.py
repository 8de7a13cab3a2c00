"""The errors of HTTP itself, and the one shape in which every error is sent."""

import logging
import traceback
from collections.abc import Mapping

import orjson
from bentoml._internal.context import trace_context
from starlette.responses import Response

from shelfwise.errors import ShelfwiseError

logger = logging.getLogger("shelfwise")

_STATUS_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class RefusedError(ShelfwiseError):
    """A request that is turned away before any handler sees it."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers


def request_id() -> str:
    """The current request's id, as BentoML writes it. In a trace it is the server span's id."""
    return f"{trace_context.request_id:016x}"


def error_response(error: Exception) -> Response:
    if not isinstance(error, ShelfwiseError):
        logger.error("Request %s failed.\n%s", request_id(), _stack(error))
        error = ShelfwiseError(
            f"Request {request_id()} failed unexpectedly. The service's log says where."
        )
    body = orjson.dumps({"error": {"code": error.code, "message": str(error)}})
    headers = getattr(error, "headers", None) or _STATUS_HEADERS.get(error.status)
    return Response(body, error.status, headers, "application/json")


def _stack(error: BaseException) -> str:
    """The tracebacks of an error and its causes, without messages, which could quote a request."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    own = f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}"
    cause = error.__cause__ or error.__context__
    return f"{_stack(cause)}\n\nThat led to:\n{own}" if cause else own
