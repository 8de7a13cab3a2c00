"""The base class of the services: it follows a release, and runs handlers on its snapshot."""

import gc
from collections.abc import Mapping
from typing import Any

import bentoml
import orjson
from bentoml._internal.configuration.containers import BentoMLContainer
from bentoml.models import BentoModel

from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.home.release import Release
from shelfwise.processes import stop_with_parent
from shelfwise.serving import metrics
from shelfwise.serving.executor import RequestExecutor
from shelfwise.serving.operations import Handler
from shelfwise.serving.schemas import parse
from shelfwise.serving.watcher import ReleaseWatcher
from shelfwise.settings import Settings, load_settings
from shelfwise.store.interfaces import NotFilledError
from shelfwise.store.snapshot import Snapshot

MODEL_ARGUMENT = "shelfwise_model"


def _exported_model() -> BentoModel | None:
    """The model that `--arg shelfwise_model=TAG` names, if any."""
    arguments = BentoMLContainer.bento_arguments.get()
    if not (tag := arguments.get(MODEL_ARGUMENT)):
        return None
    # A bento stores its arguments, and "latest" would move to the next model that is exported.
    arguments[MODEL_ARGUMENT] = str(bentoml.models.get(tag).tag)
    return BentoModel(arguments[MODEL_ARGUMENT])


class ReleaseService:
    exported_model = _exported_model()
    """If set, it is packed into the bento, and served in place of a home's current release."""

    def __init__(self) -> None:
        if bentoml.server_context.worker_index is not None:
            stop_with_parent()
            gc.freeze()  # Or each full collection would pause to walk every library.
        self.settings = _served_settings()
        self.executor = RequestExecutor()
        self.watcher = ReleaseWatcher(self.settings, self.load_models)

    @bentoml.on_deployment
    @staticmethod
    def check_settings() -> None:
        """BentoML runs it before any worker starts, so a bad setting stops the server."""
        _served_settings()

    @bentoml.on_shutdown
    def close(self) -> None:
        self.executor.close()
        self.watcher.close()

    def load_models(self, snapshot: Snapshot) -> None:
        """Called for each release before it takes requests."""

    def ready_release(self) -> Release | None:
        """The release being served, or None if there is none or a store is down."""
        try:
            return self.watcher.snapshot().release
        except ShelfwiseError:
            return None

    def answer(self, route: str, handler: Handler, payload: bytes | Mapping[str, Any]) -> bytes:
        """Validate a request, and answer it in JSON from one release."""
        request, snapshot = parse(handler.request, payload), self.watcher.snapshot()
        try:
            try:
                answer = handler.function(self, snapshot, request)
            except NotFilledError:  # The reader may have been erased during the request.
                answer = handler.function(self, snapshot, request)
        except Exception as error:
            if (newer := self.watcher.after_failure(snapshot, error)) is None:
                raise
            answer = handler.function(self, snapshot := newer, request)
        if answer.get("fallback"):
            metrics.fallbacks.labels(route).inc()
        answer = {**answer, "release": snapshot.release.name}
        return orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)


def _served_settings() -> Settings:
    if ReleaseService.exported_model is None:
        return load_settings()
    settings = load_settings(home=ReleaseService.exported_model.resolve().path)
    if not (settings.redis_url and settings.database_url):
        raise InputError(
            "An exported model needs SHELFWISE_REDIS_URL, and SHELFWISE_DATABASE_URL for the "
            "feedback log of the home that it came from, which holds the erasures."
        )
    return settings
