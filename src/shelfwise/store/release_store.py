"""A stock `feast.FeatureStore` on one release."""

import weakref
from contextlib import ExitStack
from typing import Any

from feast import FeatureStore

from shelfwise.errors import NoReleaseError
from shelfwise.home.folder import Home
from shelfwise.home.release import HISTORY_PARTS, Release
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.settings import Settings
from shelfwise.store.materialize import fill_if_empty
from shelfwise.store.online import backend_for
from shelfwise.store.private_redis import redis_for, redis_program
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.registry import open_store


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
