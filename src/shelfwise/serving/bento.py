"""How Shelfwise's services differ from BentoML's defaults: errors, schemas and dispatch."""

import os
from functools import cached_property, partial
from typing import Any

import bentoml
from _bentoml_impl.server.app import ContextMiddleware, ServiceAppFactory
from bentoml._internal.configuration.containers import BentoMLContainer
from bentoml._internal.server.http.traffic import TimeoutMiddleware
from opentelemetry.instrumentation.asgi import OpenTelemetryMiddleware
from pydantic import ValidationError
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Scope

from shelfwise.serving import openapi, pages
from shelfwise.serving.executor import SPARE_THREADS
from shelfwise.serving.failures import RefusedError, error_response
from shelfwise.serving.middleware import RequestMiddleware
from shelfwise.serving.operations import Operation, OperationFinder, operations_of
from shelfwise.serving.schemas import input_error
from shelfwise.settings import load_settings

# BentoML reads this when it first has something to report, which is after it loads a service.
os.environ["BENTOML_DO_NOT_TRACK"] = "true"

_ALWAYS_ON = {OpenTelemetryMiddleware, TimeoutMiddleware, ContextMiddleware}
"""The middleware that BentoML has no setting to remove."""
_URL_ATTRIBUTES = ("http.route", "http.target", "http.url", "url.full", "url.path", "url.query")


def service_options() -> dict[str, Any]:
    """The arguments of `bentoml.service` for a ReleaseService."""
    return {
        "service_class": ShelfwiseService,
        "workers": load_settings().serving.workers,
        "threads": SPARE_THREADS,
        # Both record raw paths, which can name a reader. RequestMiddleware has its own.
        "metrics": {"enabled": False},
        "logging": {"access": {"enabled": False}},
    }


class ShelfwiseService(bentoml.Service[Any]):  # type: ignore[misc]
    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.mount_asgi_app(pages.app)

    @cached_property
    def operations(self) -> list[Operation]:
        return list(operations_of(self))

    @cached_property
    def openapi_spec(self) -> dict[str, Any]:
        """BentoML's own omits null from every type, and lists errors that these routes lack."""
        return openapi.document(self.operations)

    def schema(self) -> dict[str, Any]:
        """What BentoML's clients read, with unions and references left as they are.

        BentoML keeps only a union's first type. Its client would then fail on a null list, send a
        text as a list of letters, and drop a misspelt field of a book in silence.
        """
        schema: dict[str, Any] = super().schema()
        for route in schema["routes"]:
            api = self.apis[route["name"]]
            route["input"] = api.input_spec.model_json_schema()
            route["output"], route["doc"] = api.output_spec.model_json_schema(), api.doc
        return schema

    def to_asgi(self, is_main: bool = True) -> ASGIApp:
        self.inject_config()
        app: ASGIApp = _AppFactory(self, is_main=is_main)()
        return app


class _AppFactory(ServiceAppFactory):  # type: ignore[misc]
    @property
    def middlewares(self) -> list[Middleware]:
        """BentoML's own costs more than a prediction, so it is skipped unless any is in use."""
        *outer, innermost = stock = super().middlewares
        find = OperationFinder(self.service.operations)
        [telemetry] = (m for m in stock if m.cls is OpenTelemetryMiddleware)
        telemetry.kwargs["default_span_details"] = partial(_span_details, find)
        is_traced = bool(BentoMLContainer.tracing.exporter_type.get())
        is_needed = is_traced or not self.is_main or {m.cls for m in stock} - _ALWAYS_ON
        direct = load_settings().serving.direct_dispatch and not is_needed
        ours = Middleware(
            RequestMiddleware,
            lambda: self._service_instance,
            find,
            direct=direct,
            is_dependency=not self.is_main,
        )
        return [ours, *stock] if direct else [*outer, ours, innermost]

    async def api_endpoint_wrapper(self, name: str, request: Request) -> Any:
        """Errors go on to RequestMiddleware. BentoML would log their messages and reshape them."""
        try:
            return await self.api_endpoint(name, request)
        except ValidationError as error:
            if error.title != self.service.apis[name].input_spec.__name__:
                raise
            raise input_error(error) from None

    async def readyz(self, _: Request) -> Response:
        if release := self._service_instance.ready_release():
            return JSONResponse({"release": release.name})
        # Anybody may probe, so the reason goes to the log alone.
        message = "The service is not ready. Its log says why."
        return error_response(RefusedError(503, "not_ready", message))


def _span_details(find: OperationFinder, scope: Scope) -> tuple[str, dict[str, str]]:
    """A server span's name and attributes. The route replaces the URL, which can name a reader."""
    operation, _ = find(scope["path"])
    route = operation.path if operation else "other"
    return f"{scope['method']} {route}", dict.fromkeys(_URL_ATTRIBUTES, route)
