"""The JSON routes, as a bare ASGI application: check, parse, run in a thread, answer."""

import asyncio
import logging
import time
import traceback
from collections.abc import Sequence
from functools import partial
from urllib.parse import parse_qsl

import orjson
from starlette.types import Receive, Scope, Send

from shelfwise.errors import ShelfwiseError
from shelfwise.serving import metrics
from shelfwise.serving.access import Headers, RefusedError, check_key, check_origin
from shelfwise.serving.executor import RequestExecutor
from shelfwise.serving.routes import Route
from shelfwise.serving.schemas import MAX_BODY_BYTES, parse
from shelfwise.serving.watcher import ReleaseWatcher
from shelfwise.settings import Settings
from shelfwise.store.interfaces import NotFilledError
from shelfwise.store.snapshot import Snapshot

logger = logging.getLogger("shelfwise")

_HEADERS = [
    (b"content-type", b"application/json"),
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
]
_STATUS_HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    408: [(b"connection", b"close")],
    429: [(b"retry-after", b"1")],
    503: [(b"retry-after", b"1")],
}


class Api:
    def __init__(
        self, routes: Sequence[Route], watcher: ReleaseWatcher, settings: Settings
    ) -> None:
        self._routes = {route.path.partition("{")[0]: route for route in routes}
        self._watcher, self._settings = watcher, settings
        self._executor = RequestExecutor()
        self._pending = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, route = time.perf_counter(), self._route(scope["path"])
        self._pending += 1
        try:
            status, body = 200, await self._answer(route, scope, receive)
        except Exception as error:
            status, body = failure(error)
        finally:
            self._pending -= 1
        await respond(send, status, body)
        metrics.count_request(
            route.path if route else "other", status, time.perf_counter() - started
        )

    def close(self) -> None:
        self._executor.close()

    def _route(self, path: str) -> Route | None:
        return self._routes.get(path) or next(
            (r for start, r in self._routes.items() if r.parameter and path.startswith(start)), None
        )

    async def _answer(self, route: Route | None, scope: Scope, receive: Receive) -> bytes:
        headers = dict(scope["headers"])
        check_origin(self._settings, (scope.get("client") or [None])[0], headers)
        check_key(self._settings, headers, admin=bool(route and route.admin))
        if route is None:
            raise RefusedError(404, "not_found", "There is no such route. /docs lists them.")
        if scope["method"] != route.method:
            raise RefusedError(405, "method_not_allowed", f"Use {route.method} for {route.path}.")
        if self._pending > self._settings.serving.max_pending_requests:
            raise RefusedError(429, "overloaded", "Too many requests at once. Try again shortly.")
        payload: bytes | dict[str, str]
        if route.method == "POST":
            payload = await _body(headers, receive, self._settings.serving.body_timeout_seconds)
        else:
            payload = _query(route, scope)
        try:
            snapshot = self._watcher.snapshot()
        except NotFilledError:  # Another worker may have seen the refill end, and said it is ready.
            snapshot = await asyncio.to_thread(self._watcher.recheck)
        work = partial(self._run, route, payload, snapshot)
        reads_redis = not self._settings.serving.feature_cache_mb
        return await self._executor.run(work, io_bound=route.writes or reads_redis)

    def _run(self, route: Route, payload: bytes | dict[str, str], snapshot: Snapshot) -> bytes:
        request = parse(route.request, payload)
        try:
            try:
                answer = route.handler(snapshot, request)
            except NotFilledError:  # The reader may have been erased during the request.
                answer = route.handler(snapshot, request)
        except Exception as error:
            if (newer := self._watcher.after_failure(snapshot, error)) is None:
                raise
            answer = route.handler(snapshot := newer, request)
        if answer.get("fallback"):
            metrics.fallbacks.labels(route.path).inc()
        answer = {**answer, "release": snapshot.release.name}
        return orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)


async def _body(headers: Headers, receive: Receive, timeout: float) -> bytes:
    # A page can post a form or plain text to any site, but JSON only with that site's consent.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise RefusedError(415, "not_json", "Send JSON, with `Content-Type: application/json`.")
    body, more = bytearray(), int(headers.get(b"content-length", 0)) <= MAX_BODY_BYTES
    try:
        async with asyncio.timeout(timeout):
            while more and len(body) <= MAX_BODY_BYTES:
                message = await receive()
                body += message.get("body", b"")
                if not (more := message.get("more_body", False)) and len(body) <= MAX_BODY_BYTES:
                    return bytes(body)
    except TimeoutError:
        raise RefusedError(408, "timeout", f"The body did not arrive in {timeout:g} s.") from None
    raise RefusedError(413, "too_large", f"A body may hold {MAX_BODY_BYTES:,} bytes. Split it.")


def _query(route: Route, scope: Scope) -> dict[str, str]:
    query = dict(parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True))
    if route.parameter:
        query[route.parameter] = scope["path"][route.path.index("{") :]
    return query


def failure(error: Exception) -> tuple[int, bytes]:
    if not isinstance(error, ShelfwiseError):
        logger.error("A request failed.\n%s", _stack(error))
        error = ShelfwiseError("The request failed unexpectedly. The service's log says where.")
    return error.status, orjson.dumps({"error": {"code": error.code, "message": str(error)}})


def _stack(error: BaseException) -> str:
    """The tracebacks of an error and its causes, without messages, which could quote a request."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    own = f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}"
    cause = error.__cause__ or error.__context__
    return f"{_stack(cause)}\n\nThat led to:\n{own}" if cause else own


async def respond(send: Send, status: int, body: bytes) -> None:
    headers = [*_HEADERS, *_STATUS_HEADERS.get(status, ()), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
