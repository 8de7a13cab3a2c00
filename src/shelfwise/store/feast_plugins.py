"""The Feast plugins named in `feature_store.yaml`: a bulk writer, and a Redis store set by URL."""

from pathlib import Path
from typing import Any, Literal

import redis.asyncio
from feast import FeatureView
from feast.infra.common.materialization_job import MaterializationJobStatus, MaterializationTask
from feast.infra.compute_engines.local.compute import LocalComputeEngine
from feast.infra.compute_engines.local.job import LocalMaterializationJob
from feast.infra.online_stores.redis import RedisOnlineStore, RedisOnlineStoreConfig
from feast.infra.registry.base_registry import BaseRegistry
from feast.repo_config import FeastConfigBaseModel

from shelfwise.home.folder import Home
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.settings import load_settings
from shelfwise.store import history, ownership
from shelfwise.store.definitions import COMPUTED, view_layout
from shelfwise.store.materialize import write_stable
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient, normalised_url


class RedisUrlOnlineStoreConfig(RedisOnlineStoreConfig):
    type: Literal["shelfwise.store.feast_plugins.RedisUrlOnlineStore"]  # type: ignore[assignment]
    skip_dedup: bool = True
    """Always overwrite: after a rollback, the correct rows are older than those in Redis."""


class RedisUrlOnlineStore(RedisOnlineStore):
    """Feast's Redis store with a URL as its connection string, which Feast cannot parse."""

    def _get_client(self, online_store_config: RedisOnlineStoreConfig) -> Any:
        if not self._client:
            self._client = RedisClient(online_store_config.connection_string).redis_py
        return self._client

    async def _get_client_async(self, online_store_config: RedisOnlineStoreConfig) -> Any:
        if not self._client_async:
            clustered = isinstance(self._get_client(online_store_config), redis.RedisCluster)
            client_class = redis.asyncio.RedisCluster if clustered else redis.asyncio.Redis
            self._client_async = client_class.from_url(
                normalised_url(online_store_config.connection_string.split()[0])
            )
        return self._client_async


class ArrowEngineConfig(FeastConfigBaseModel):
    type: Literal["shelfwise.store.feast_plugins.ArrowEngine"]


class ArrowEngine(LocalComputeEngine):
    """Streams a CatalogueView from its history to Redis. Other views use Feast's local engine."""

    def _materialize_one(
        self, registry: BaseRegistry, task: MaterializationTask, **kwargs: Any
    ) -> LocalMaterializationJob:
        feast_view, store = task.feature_view, self.online_store
        if not (
            isinstance(feast_view, FeatureView)
            and COMPUTED.items() <= feast_view.tags.items()
            and isinstance(store, RedisUrlOnlineStore)
            and not task.disable_event_timestamp
        ):
            return super()._materialize_one(registry, task, **kwargs)
        view = view_layout(feast_view, feast_view.join_keys[0])
        folder = Path(feast_view.batch_source.path)  # type: ignore[union-attr]
        settings = load_settings(home=folder.parents[2])  # It is HOME/current/history/VIEW.
        home, url = Home(settings.home), self.repo_config.online_store.connection_string
        with RedisClient(url) as client, FeedbackLog(settings) as log:
            ownership.claim_stable(client, task.project, home)
            backend = RedisBackend(client, task.project)
            # The start time is ignored: a row's timestamp is the start of its build, which can be
            # before the last incremental run, so filtering by start time could skip it permanently.
            rows = history.latest(folder, view, task.end_time)
            write_stable(backend, view, rows, log, home.current())
            backend.mark_filled(True)
        return LocalMaterializationJob(view.name, MaterializationJobStatus.SUCCEEDED)
