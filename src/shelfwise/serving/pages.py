"""What every service serves beside its API: metrics, the OpenAPI document and the console."""

import time
from pathlib import Path

import bentoml
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from shelfwise import paths
from shelfwise.serving import metrics

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def _static_files() -> dict[str, Path]:
    """By URL path. Only these are ever sent, so no request can name another file."""
    folder = paths.ROOT / "services/console_files"
    files = {f"/static/{file.relative_to(folder).as_posix()}": file for file in folder.rglob("*")}
    swagger = Path(bentoml.__file__).parent / "_internal/server/static_content"
    files |= {f"/static/swagger/{file.name}": file for file in swagger.glob("swagger-ui*")}
    files |= {"/": folder / "index.html", "/docs": folder / "docs.html"}
    return {path: file for path, file in files.items() if file.is_file()}


_FILES = _static_files()


async def _file(request: Request) -> Response:
    return FileResponse(_FILES[request.scope["path"]], headers=_HEADERS)


def _metrics(request: Request) -> Response:
    release = request.state.service.ready_release()
    text = metrics.exposition(time.time() - release.as_of.timestamp() if release else None)
    return Response(text, media_type="text/plain; version=0.0.4")


def _openapi(request: Request) -> Response:
    return JSONResponse(request.state.service.bento_service.openapi_spec)


app = Starlette(
    routes=[
        Route("/metrics", _metrics),
        *(Route(path, _openapi) for path in ("/openapi.json", "/docs.json")),
        *(Route(path, _file) for path in ("/", "/docs", "/static/{file:path}")),
    ]
)
PROBES = ("/livez", "/healthz", "/readyz")
PATHS = frozenset({*PROBES, "/metrics", "/schema.json", "/openapi.json", "/docs.json", *_FILES})
"""These, with BentoML's own probes and schema, are all that is served outside the API."""
