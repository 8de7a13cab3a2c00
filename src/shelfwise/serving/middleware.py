"""What surrounds every route: access rules, limits, error bodies, request ids, metrics, the log."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from bentoml._internal.configuration.containers import BentoMLContainer
from bentoml._internal.context import trace_context
from opentelemetry.trace import get_current_span
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shelfwise import tracing
from shelfwise.errors import InputError
from shelfwise.serving import metrics, pages
from shelfwise.serving.access import Headers, check_key, check_origin
from shelfwise.serving.failures import RefusedError, error_response, request_id
from shelfwise.serving.operations import Operation, OperationFinder
from shelfwise.serving.schemas import MAX_BODY_BYTES
from shelfwise.settings import Settings
from shelfwise.store.interfaces import NotFilledError

if TYPE_CHECKING:
    from shelfwise.serving.service import ReleaseService

type Payload = bytes | dict[str, str | list[str]]
"""A POST's body, or else the query string and the path's parameters. A repeated one is a list."""

_API_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_JSON, _PICKLE = b"application/json", b"application/vnd.bentoml+pickle"
_LOG_FLUSH_SECONDS = 0.1


class RequestMiddleware:
    def __init__(
        self,
        app: ASGIApp,
        instance: Callable[[], ReleaseService],
        find: OperationFinder,
        *,
        direct: bool,
        is_dependency: bool,
    ) -> None:
        """With `direct`, it calls an operation's handler itself, and `app` serves only pages."""
        self._app, self._instance, self._find = app, instance, find
        self._direct, self._is_dependency = direct, is_dependency
        self._pending, self._access_log = 0, AccessLog()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            self._access_log.flush()  # The lifespan has ended.
        elif scope["path"] in pages.PATHS and scope["method"] in ("GET", "HEAD"):
            await self._serve_page(scope, receive, send)
        else:
            await self._serve_api(scope, receive, send)

    async def _serve_api(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, service = time.perf_counter(), 500, self._instance()
        operation, parameters = self._find(scope["path"])
        if self._direct:
            trace_context.request_id = random.getrandbits(64)
        elif get_current_span().is_recording():
            tracing.tracer.set(BentoMLContainer.tracer_provider.get().get_tracer("shelfwise"))
        id_header = request_id().encode()

        def send_with_headers(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                added = *_API_HEADERS, (b"x-bentoml-request-id", id_header)
                status, message["headers"] = message["status"], [*message["headers"], *added]
            return send(message)

        self._pending += 1
        try:
            operation = self._authorized(service.settings, operation, scope)
            payload = await self._payload(service.settings, parameters, scope, receive)
            await self._dispatch(service, operation, payload, scope, send_with_headers)
        except Exception as error:
            await error_response(error)(scope, receive, send_with_headers)
        finally:
            self._pending -= 1
        route, seconds = operation.path if operation else "other", time.perf_counter() - started
        metrics.count_request(route, status, seconds)
        if status >= 400 or service.settings.serving.access_log:
            self._access_log.record(id_header, route, status, seconds)

    async def _serve_page(self, scope: Scope, receive: Receive, send: Send) -> None:
        service, headers = self._instance(), dict(scope["headers"])
        try:
            if scope["path"] not in pages.PROBES:
                check_origin(service.settings, _peer(scope), headers)
            if scope["path"] == "/metrics":
                check_key(service.settings, headers, admin=False)
        except RefusedError as error:
            return await error_response(error)(scope, receive, send)
        scope.setdefault("state", {})["service"] = service
        return await self._app(scope, receive, send)

    def _is_internal(self, scope: Scope) -> bool:
        """Within one bento, BentoML calls a dependency over a Unix socket in a private folder."""
        return self._is_dependency and _peer(scope) is None

    def _authorized(
        self, settings: Settings, operation: Operation | None, scope: Scope
    ) -> Operation:
        """The operation, if it exists and the caller may use it now."""
        headers = dict(scope["headers"])
        if not self._is_internal(scope):
            check_origin(settings, _peer(scope), headers)
        check_key(settings, headers, admin=bool(operation and operation.handler.admin))
        if operation is None:
            raise RefusedError(404, "not_found", "There is no such route. /docs lists them.")
        if scope["method"] != (method := operation.method):
            fix = f"Use {method} for {operation.path}."
            raise RefusedError(405, "method_not_allowed", fix, {"Allow": method})
        if self._pending > settings.serving.max_pending_requests:
            raise RefusedError(429, "overloaded", "Too many requests at once. Try again shortly.")
        return operation

    async def _payload(
        self, settings: Settings, parameters: dict[str, str], scope: Scope, receive: Receive
    ) -> Payload:
        if scope["method"] != "POST":
            query = parse_qs(scope["query_string"].decode(errors="replace"), keep_blank_values=True)
            given = {name: v[0] if len(v) == 1 else v for name, v in query.items()}
            return {**given, **parameters}
        headers = dict(scope["headers"])
        # A page can post a form or plain text to any site, but JSON only with that site's consent.
        media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if media_type != _JSON and not (media_type == _PICKLE and self._is_internal(scope)):
            raise RefusedError(415, "not_json", "Send JSON, with `Content-Type: application/json`.")
        return await _read_body(headers, receive, settings.serving.body_timeout_seconds)

    async def _dispatch(
        self,
        service: ReleaseService,
        operation: Operation,
        payload: Payload,
        scope: Scope,
        send: Send,
    ) -> None:
        try:  # Checked here too, so that a request does not queue for a store that is down.
            service.watcher.snapshot()
        except NotFilledError:  # Another worker may have seen the refill end, and said it is ready.
            await asyncio.to_thread(service.watcher.recheck)
        answer = partial(service.answer, operation.path, operation.handler, payload)
        if not self._direct:
            # BentoML parses a POST's body for its method. A mounted endpoint calls `answer`.
            routed = {**scope, "path": operation.path, "state": {"answer": answer}}
            return await self._app(routed, partial(_received, payload), send)
        io_bound = operation.handler.writes or not service.settings.serving.feature_cache_mb
        body = await service.executor.run(answer, io_bound=io_bound)
        headers = [(b"content-type", _JSON), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})


class AccessLog:
    """A line for each request on standard output, where BentoML's log goes.

    Lines are written in batches: through `logging`, each would add 15% to a prediction's time.
    """

    def __init__(self) -> None:
        self._requests: list[tuple[bytes, str, int, float]] = []

    def record(self, request_id: bytes, route: str, status: int, seconds: float) -> None:
        if not self._requests:
            asyncio.get_running_loop().call_later(_LOG_FLUSH_SECONDS, self.flush)
        self._requests.append((request_id, route, status, seconds))

    def flush(self) -> None:
        requests, self._requests, now = self._requests, [], time.strftime("%Y-%m-%dT%H:%M:%S%z")
        lines = (
            f"{now} request {request_id.decode()} {route} {status} {1000 * seconds:.1f} ms\n"
            for request_id, route, status, seconds in requests
        )
        print("".join(lines), end="", flush=True)


def _peer(scope: Scope) -> str | None:
    """The client's address. A Unix socket has none."""
    return scope["client"][0] if scope.get("client") else None


async def _read_body(headers: Headers, receive: Receive, timeout: float) -> bytes:
    body, more = bytearray(), int(headers.get(b"content-length", 0)) <= MAX_BODY_BYTES
    try:
        async with asyncio.timeout(timeout):
            while more and len(body) <= MAX_BODY_BYTES:
                message = await receive()
                body += message.get("body", b"")
                if not (more := message.get("more_body", False)) and len(body) <= MAX_BODY_BYTES:
                    if not body:
                        raise InputError("The body is empty. Send a JSON object.")
                    return bytes(body)
    except TimeoutError:
        raise RefusedError(408, "timeout", f"The body did not arrive in {timeout:g} s.") from None
    raise RefusedError(413, "too_large", f"A body may hold {MAX_BODY_BYTES:,} bytes. Split it.")


async def _received(body: object) -> Message:
    return {"type": "http.request", "body": body}
