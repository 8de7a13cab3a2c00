"""A release's Feast registry, and the `feast.FeatureStore`s that read it."""

import shutil
import tempfile
import warnings
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from feast import FeatureStore, RepoConfig
from feast.infra.registry.registry import Registry
from feast.protos.feast.core.Registry_pb2 import Registry as RegistryProto
from feast.repo_config import RegistryConfig

from shelfwise.errors import NoReleaseError
from shelfwise.home.folder import Home
from shelfwise.home.layout import STABLE_PROJECT, TIMESTAMP
from shelfwise.home.release import HISTORY_PARTS, Release
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.settings import Settings
from shelfwise.store.definitions import Definitions
from shelfwise.store.materialize import fill_if_empty
from shelfwise.store.online import backend_for
from shelfwise.store.private_redis import redis_for, redis_program
from shelfwise.store.redis_client import RedisClient

# Feast enables deprecation warnings globally, and ibis and pandas then emit their own.
warnings.filterwarnings("ignore", category=DeprecationWarning, module="ibis|pandas")


def write_registry(release: Release, definitions: Definitions) -> None:
    release.registry.unlink(missing_ok=True)
    registry = Registry(STABLE_PROJECT, RegistryConfig(path=str(release.registry)), release.path)
    for entity in definitions.entities:
        registry.apply_entity(entity, STABLE_PROJECT, commit=False)
    for view in definitions.views:
        registry.apply_feature_view(view, STABLE_PROJECT, commit=False)
    for service in definitions.services:
        registry.apply_feature_service(service, STABLE_PROJECT, commit=False)
    registry.commit()


def open_store[Store: FeatureStore](
    release: Release, store_class: type[Store], online_store: dict[str, Any] | None = None
) -> Store:
    """A store on a temporary copy of the registry, with sources set to the release's current path.

    This lets a home be moved or mounted read-only, and keeps Feast from altering a release.
    """
    registry = RegistryProto.FromString(release.registry.read_bytes())
    # An SQLite store is copied with its release, so only Redis needs the release's own project.
    in_redis = online_store is not None and online_store["type"] != "sqlite"
    name = release.project if in_redis else STABLE_PROJECT
    for item in (*registry.entities, *registry.feature_views, *registry.feature_services):
        item.spec.project = name
    for project in registry.projects:
        project.spec.name = name
    for view in registry.feature_views:
        source = view.spec.batch_source
        source.file_options.uri = str(release.history / view.spec.name)
        source.timestamp_field, source.created_timestamp_column = TIMESTAMP, ""
        source.field_mapping.clear()
        if not view.spec.entity_columns:
            join_key = release.layout.views[view.spec.name].join_key
            view.spec.entity_columns.add(name=join_key, value_type="STRING")
    folder = Path(tempfile.mkdtemp(prefix="shelfwise-"))
    (folder / "registry.db").write_bytes(registry.SerializeToString())
    config = RepoConfig(
        project=name,
        provider="local",
        registry=str(folder / "registry.db"),
        offline_store={"type": "duckdb"},
        online_store=online_store or {"type": "sqlite", "path": str(folder / "unused.db")},
        entity_key_serialization_version=3,
        repo_path=folder,
    )
    store = store_class(config=config)
    weakref.finalize(store, shutil.rmtree, folder, ignore_errors=True)
    return store


class ReleaseStore(FeatureStore):
    """Raises if the release was pruned and fills an empty store, where Feast would return nulls."""

    release: Release
    settings: Settings
    log: FeedbackLog
    _redis: RedisClient | None = None
    _deleted_readers: frozenset[str] = frozenset()

    def get_historical_features(self, *args: Any, **kwargs: Any) -> Any:
        self._require_release()
        return super().get_historical_features(*args, **kwargs)

    def get_online_features(self, *args: Any, **kwargs: Any) -> Any:
        self._require_online()
        return super().get_online_features(*args, **kwargs)

    async def get_online_features_async(self, *args: Any, **kwargs: Any) -> Any:
        self._require_online()
        return await super().get_online_features_async(*args, **kwargs)

    def _require_release(self) -> None:
        if not self.release.path.exists():
            raise NoReleaseError(
                f"Release {self.release.name} was pruned. Call shelfwise.feature_store() again."
            )

    def _require_online(self) -> None:
        """Start any private Redis on first use, fill the store, and delete newly erased readers."""
        self._require_release()
        if self._redis is None and self.config.online_store.type != "sqlite":
            stack = ExitStack()
            weakref.finalize(self, stack.close)
            url = stack.enter_context(redis_for(self.settings))
            self.config.online_store.connection_string = url
            self._redis = RedisClient(str(url))
        fill_if_empty(self.settings, self.release, self._redis)
        # Other processes cannot delete erased readers from this process's private Redis.
        erased = set(self.log.erased_from(self.release)) - self._deleted_readers
        backend_for(self.release, self._redis).delete_entities("reader_id", list(erased))
        self._deleted_readers |= erased


def release_store(settings: Settings) -> ReleaseStore:
    release = Home(settings.home).current()
    release.require_intact(HISTORY_PARTS)
    online = {"type": "sqlite", "path": str(release.path / "online.db")}
    if settings.redis_url or redis_program():
        online = {"type": "shelfwise.store.feast_plugins.RedisUrlOnlineStore"}
    store = open_store(release, ReleaseStore, online)
    store.release, store.settings, store.log = release, settings, FeedbackLog(settings)
    return store
