"""What surrounds every route: access rules, limits, error bodies, request ids, metrics, the log."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from bentoml._internal.configuration.containers import BentoMLContainer
from bentoml._internal.context import trace_context
from opentelemetry.trace import get_current_span
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shelfwise import tracing
from shelfwise.errors import InputError
from shelfwise.serving import metrics, pages
from shelfwise.serving.access import Headers, check_key, check_origin
from shelfwise.serving.failures import RefusedError, error_response, request_id
from shelfwise.serving.operations import Operation, OperationFinder
from shelfwise.serving.schemas import MAX_BODY_BYTES
from shelfwise.store.interfaces import NotFilledError

if TYPE_CHECKING:
    from shelfwise.serving.service import ReleaseService

_API_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_JSON, _PICKLE = b"application/json", b"application/vnd.bentoml+pickle"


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
        self._pending = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if scope["path"] in pages.PATHS and scope["method"] in ("GET", "HEAD"):
            return await self._serve_page(scope, receive, send)
        started, status = time.perf_counter(), 500
        operation, parameters = self._find(scope["path"])
        route = operation.path if operation else "other"
        if self._direct:
            trace_context.request_id = random.getrandbits(64)
        elif get_current_span().is_recording():
            tracing.tracer.set(BentoMLContainer.tracer_provider.get().get_tracer("shelfwise"))
        headers = [*_API_HEADERS, (b"x-bentoml-request-id", request_id().encode())]

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *headers]
            await send(message)

        self._pending += 1
        try:
            await self._serve_operation(operation, parameters, scope, receive, send_with_headers)
        except Exception as error:
            await error_response(error)(scope, receive, send_with_headers)
        finally:
            self._pending -= 1
        seconds = time.perf_counter() - started
        metrics.count_request(route, status, seconds)
        if status >= 400 or self._instance().settings.serving.access_log:
            _log_request(route, status, seconds)
        return None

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

    async def _serve_operation(
        self,
        operation: Operation | None,
        parameters: dict[str, str],
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        service, headers = self._instance(), dict(scope["headers"])
        limits = service.settings.serving
        # Within one bento, BentoML calls a dependency in pickle, over a Unix socket in a folder
        # that only the bento's own user can open.
        is_internal = self._is_dependency and _peer(scope) is None
        if not is_internal:
            check_origin(service.settings, _peer(scope), headers)
        check_key(service.settings, headers, admin=bool(operation and operation.handler.admin))
        if operation is None:
            raise RefusedError(404, "not_found", "There is no such route. /docs lists them.")
        if scope["method"] != (method := operation.method):
            fix = f"Use {method} for {operation.path}."
            raise RefusedError(405, "method_not_allowed", fix, {"Allow": method})
        if self._pending > limits.max_pending_requests:
            raise RefusedError(429, "overloaded", "Too many requests at once. Try again shortly.")
        payload: bytes | dict[str, str]
        if method == "POST":
            _check_media_type(headers, (_JSON, _PICKLE) if is_internal else (_JSON,))
            payload = await _read_body(headers, receive, limits.body_timeout_seconds)
        else:
            query = scope["query_string"].decode(errors="replace")
            payload = dict(parse_qsl(query, keep_blank_values=True)) | parameters
        try:  # Checked here too, so that a request does not queue for a store that is down.
            service.watcher.snapshot()
        except NotFilledError:  # Another worker may have seen the refill end, and said it is ready.
            await asyncio.to_thread(service.watcher.recheck)

        answer = partial(service.answer, operation.path, operation.handler, payload)
        if self._direct:
            io_bound = operation.handler.writes or not limits.feature_cache_mb
            body = await service.executor.run(answer, io_bound=io_bound)
            await Response(body, media_type="application/json")(scope, receive, send)
        else:
            # BentoML parses a POST's body for its method. A mounted endpoint calls `answer`.
            routed = {**scope, "path": operation.path, "state": {"answer": answer}}
            await self._app(routed, partial(_received, payload), send)


def _log_request(route: str, status: int, seconds: float) -> None:
    """A line on standard output, with BentoML's log. `logging` would add 15% to a prediction."""
    now = time.strftime("%Y-%m-%dT%H:%M:%S%z")
    with suppress(OSError):  # A full disk or a closed pipe must not fail requests.
        print(f"{now} request {request_id()} {route} {status} {1000 * seconds:.1f} ms", flush=True)


def _peer(scope: Scope) -> str | None:
    """The client's address. A Unix socket has none."""
    return scope["client"][0] if scope.get("client") else None


def _check_media_type(headers: Headers, accepted: Sequence[bytes]) -> None:
    # A page can post a form or plain text to any site, but JSON only with that site's consent.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() not in accepted:
        raise RefusedError(415, "not_json", "Send JSON, with `Content-Type: application/json`.")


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
