"""Handlers of requests, and the HTTP operations that a service's declarations give them.

A handler is a function of a snapshot and a validated request. Its docstring describes its route.
"""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import bentoml
import orjson
from bentoml.validators import ContentType
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from shelfwise.errors import ShelfwiseError
from shelfwise.serving.failures import error_response
from shelfwise.serving.schemas import Body
from shelfwise.store.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfwise.serving.service import ReleaseService

type Answer = dict[str, Any]
type Errors = Sequence[type[ShelfwiseError]]


@dataclass(frozen=True)
class Handler:
    function: Callable[[ReleaseService, Snapshot, Any], Answer]
    request: type[Body]
    """The JSON body of a POST; otherwise the query string and the path's parameters."""
    response: Any
    """The type of what `function` returns, once `release` is added."""
    errors: Errors
    """Those that it raises, beyond the ones that any route can give."""
    admin: bool
    writes: bool


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    method: str
    path: str
    """As OpenAPI writes it, such as "/v1/readers/{id}"."""
    handler: Handler


class OperationFinder:
    def __init__(self, operations: Sequence[Operation]) -> None:
        self._by_path = {o.path: o for o in operations if "{" not in o.path}
        # Unlike in Starlette's patterns, a parameter may hold any character, as an id may.
        patterns = {re.sub(r"\{(\w+)}", r"(?P<\1>.*)", o.path): o for o in operations}
        self._by_pattern = {re.compile(p, re.DOTALL): o for p, o in patterns.items() if p != o.path}

    def __call__(self, path: str) -> tuple[Operation | None, dict[str, str]]:
        """The operation at a path, and the path's parameters."""
        if operation := self._by_path.get(path):
            return operation, {}
        matches = ((o, pattern.fullmatch(path)) for pattern, o in self._by_pattern.items())
        return next(((o, match.groupdict()) for o, match in matches if match), (None, {}))


def api_method(
    response: Any, errors: Errors = (), *, admin: bool = False, writes: bool = False
) -> Callable[[Callable[[Any, Snapshot, Any], Answer]], Callable[..., Answer]]:
    """Give a handler the signature that `bentoml.api` calls: the request's fields as keywords."""

    def decorate(function: Callable[[Any, Snapshot, Any], Answer]) -> Callable[..., Answer]:
        handler = Handler(function, _request_type(function), response, errors, admin, writes)

        def method(self: ReleaseService, **fields: Any) -> Any:
            route = getattr(type(self), function.__name__).route
            return orjson.loads(self.answer(route, handler, fields))

        # With no content type, BentoML would build the JSON schema for each answer to find one.
        method.__annotations__ = {"return": Annotated[response, ContentType("application/json")]}
        return _declared(method, function, handler)

    return decorate


def endpoint(
    response: Any, errors: Errors = (), *, admin: bool = False, writes: bool = False
) -> Callable[[Callable[[Snapshot, Any], Answer]], Callable[[Request], Awaitable[Response]]]:
    """Make a handler a Starlette endpoint, for a route that is not a POST."""

    def decorate(function: Callable[[Snapshot, Any], Answer]) -> Any:
        def without_service(_: ReleaseService, snapshot: Snapshot, request: Any) -> Answer:
            return function(snapshot, request)

        handler = Handler(without_service, _request_type(function), response, errors, admin, writes)

        async def respond(request: Request) -> Response:
            try:
                body = await run_in_threadpool(request.state.answer)
            except Exception as error:
                return error_response(error)
            return Response(body, media_type="application/json")

        return _declared(respond, function, handler)

    return decorate


def operations_of(service: bentoml.Service[Any]) -> Iterator[Operation]:
    """Its `bentoml.api` methods, then the endpoints of its mounted applications."""
    declared: list[tuple[str, str, Any]] = [
        ("POST", a.route, a.func) for a in service.apis.values()
    ]
    for app, _, _ in service.mount_apps:
        routes = (r for r in app.routes if hasattr(getattr(r, "endpoint", None), "handler"))
        declared += [(m, r.path, r.endpoint) for r in routes for m in r.methods - {"HEAD"}]
    for method, path, function in declared:
        yield Operation(function.__name__, function.__doc__, method, path, function.handler)


def _request_type(function: Callable[..., Answer]) -> Any:
    return get_type_hints(function)["request"]


def _declared[F](wrapper: F, function: Callable[..., Answer], handler: Handler) -> F:
    """As `functools.wraps`, but BentoML must go on seeing the wrapper's own signature."""
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(wrapper, name, getattr(function, name))
    vars(wrapper)["handler"] = handler
    return wrapper
