"""Routes as a BentoML service, which stock `bentoml serve` and `bentoml build` accept."""

import gc
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import bentoml
import orjson
from starlette.responses import FileResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from shelfwise import paths
from shelfwise.errors import ShelfwiseError
from shelfwise.processes import stop_with_parent
from shelfwise.serving import metrics
from shelfwise.serving.access import check_key, check_origin
from shelfwise.serving.dispatch import Api, failure, respond
from shelfwise.serving.routes import Route, document
from shelfwise.serving.watcher import ReleaseWatcher
from shelfwise.settings import Settings, load_settings
from shelfwise.store.snapshot import Snapshot

# BentoML reads this when it first has something to report, which is after it loads a service.
os.environ["BENTOML_DO_NOT_TRACK"] = "true"

_BENTOML_PATHS = ("/livez", "/healthz")
_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def bento_service(
    routes: Sequence[Route], warm: Callable[[Snapshot], None]
) -> Callable[[type], bentoml.Service[Any]]:
    """A class decorator. `warm` loads what the routes need, before a release takes requests."""

    class LeanService(bentoml.Service[Any]):  # type: ignore[misc]
        """BentoML runs the workers and their lifespan; requests skip its middleware.

        That middleware cannot be switched off, and costs more than a whole prediction.
        """

        def to_asgi(self, is_main: bool = True) -> Any:
            stock = super().to_asgi(is_main)
            sites: list[Site] = []

            async def app(scope: Scope, receive: Receive, send: Send) -> None:
                if scope["type"] == "lifespan":
                    if bentoml.server_context.worker_index is not None:
                        stop_with_parent()
                    gc.freeze()  # Or each full collection would pause to walk every library.
                    sites.append(Site(routes, warm, load_settings()))
                    try:
                        await stock(scope, receive, send)
                    finally:
                        sites.pop().close()
                elif scope["type"] != "http" or scope["path"] in _BENTOML_PATHS:
                    await stock(scope, receive, send)
                else:
                    await sites[0](scope, receive, send)

            return app

    decorate: Callable[[type], bentoml.Service[Any]] = bentoml.service(
        service_class=LeanService,
        workers=load_settings().serving.workers,
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
    )
    return decorate


class Site:
    def __init__(
        self, routes: Sequence[Route], warm: Callable[[Snapshot], None], settings: Settings
    ) -> None:
        self._settings = settings
        self._watcher = ReleaseWatcher(settings, warm)
        self._api = Api(routes, self._watcher, settings)
        self._schema = orjson.dumps(document(routes))
        self._files = _console_files()
        self._pages = {"/readyz", "/metrics", "/openapi.json", *self._files}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in self._pages or scope["method"] not in ("GET", "HEAD"):
            return await self._api(scope, receive, send)
        try:
            page = self._page(scope)
        except ShelfwiseError as error:
            return await respond(send, *failure(error))
        return await page(scope, receive, send)

    def close(self) -> None:
        self._api.close()
        self._watcher.close()

    def _page(self, scope: Scope) -> ASGIApp:
        path, headers = scope["path"], dict(scope["headers"])
        if path == "/readyz":
            if release := self._served():
                return Response(
                    orjson.dumps({"release": release[0]}), media_type="application/json"
                )
            # Anybody may probe, so the reason goes to the log alone.
            raise NotReadyError("The service is not ready. Its log says why.")
        check_origin(self._settings, (scope.get("client") or [None])[0], headers)
        if path == "/metrics":
            check_key(self._settings, headers, admin=False)
            release = self._served()
            text = metrics.exposition(release[1] if release else None)
            return Response(text, media_type="text/plain; version=0.0.4")
        if path == "/openapi.json":
            return Response(self._schema, media_type="application/json")
        return FileResponse(self._files[path], headers=_PAGE_HEADERS)

    def _served(self) -> tuple[str, float] | None:
        """The name and age of the release, if it can be served."""
        try:
            release = self._watcher.snapshot().release
        except ShelfwiseError:
            return None
        return release.name, time.time() - release.as_of.timestamp()


class NotReadyError(ShelfwiseError):
    code = "not_ready"
    status = 503


def _console_files() -> dict[str, Path]:
    """Only the files listed here are ever sent, so no request can name another path."""
    folder = paths.ROOT / "services/console_files"
    files = {f"/static/{file.relative_to(folder).as_posix()}": file for file in folder.rglob("*")}
    swagger = Path(bentoml.__file__).parent / "_internal/server/static_content"
    files |= {f"/static/swagger/{file.name}": file for file in swagger.glob("swagger-ui*")}
    files |= {"/": folder / "index.html", "/docs": folder / "docs.html"}
    return {path: file for path, file in files.items() if file.is_file()}
