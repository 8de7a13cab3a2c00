"""Routes as a BentoML service, which stock `bentoml serve` and `bentoml build` accept."""

import gc
import os
from collections.abc import Callable, Sequence
from typing import Any

import bentoml
from starlette.types import Receive, Scope, Send

from shelfwise.processes import stop_with_parent
from shelfwise.serving.routes import Route
from shelfwise.serving.site import Site
from shelfwise.settings import load_settings
from shelfwise.store.snapshot import Snapshot

# BentoML reads this when it first has something to report, which is after it loads a service.
os.environ["BENTOML_DO_NOT_TRACK"] = "true"

_BENTOML_PATHS = ("/livez", "/healthz")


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
