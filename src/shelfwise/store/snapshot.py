"""A release with its online store and log. Each request uses one, so it never mixes releases."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.interactions import History
from shelfwise.home.folder import Home
from shelfwise.home.layout import READER_HISTORY
from shelfwise.home.release import SERVED_PARTS, Release
from shelfwise.log.entries import Entry, events_of, merge
from shelfwise.log.feedback_log import FeedbackLog, erased_after_import
from shelfwise.settings import Settings
from shelfwise.store.online import OnlineFeatures, backend_for
from shelfwise.store.ownership import delete_online
from shelfwise.store.private_redis import redis_for
from shelfwise.store.redis_client import RedisClient


class Snapshot:
    def __init__(
        self,
        release: Release,
        client: RedisClient | None,
        log: FeedbackLog,
        settings: Settings,
        observe: Callable[[Array], None] = lambda matrix: None,
    ) -> None:
        """`observe` is called with each feature matrix that a model is given."""
        self.release = release
        self.index = release.index
        self._client, self.backend = client, backend_for(release, client)
        self.features = OnlineFeatures(
            release, self.backend, settings.serving.feature_cache_mb, observe
        )
        self.log = log
        self.settings = settings
        self._loaded: dict[Any, Any] = {}
        self._load_lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.release, self._client, self.log, self.settings)

    def cached[T](self, loader: Callable[[Release], T]) -> T:
        """`loader(release)`, cached by loader. Thread-safe."""
        if loader not in self._loaded:
            with self._load_lock:
                if loader not in self._loaded:
                    self._loaded[loader] = loader(self.release)
        model: T = self._loaded[loader]
        return model

    def values(self, view: str, ids: Sequence[str]) -> list[dict[str, Any] | None]:
        """Each entity's online features in a view; None for an id that the release lacks."""
        return self.features.values(view, ids)

    def history(self, reader_id: str) -> History | None:
        return self.histories([reader_id])[0]

    def histories(self, reader_ids: Sequence[str]) -> list[History | None]:
        """Each reader's history with their feedback merged in. None: unknown, or erased."""
        distinct_ids = list(dict.fromkeys(reader_ids))
        erasures, entries = self.log.erasures_and_entries(distinct_ids, self.index.rating_scale)
        erased = erased_after_import(self.release, erasures)
        feedback: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            feedback[entry.reader_id].append(entry)
        ids = [reader_id for reader_id in distinct_ids if reader_id not in erased]
        features = dict(zip(ids, self.features.values("reader", ids, READER_HISTORY), strict=True))
        rows = dict(zip(ids, self.index.readers.rows(ids).tolist(), strict=True))
        histories = {
            reader: self._history(features.get(reader), feedback[reader], rows.get(reader, NO_ROW))
            for reader in distinct_ids
            if feedback[reader] or features.get(reader)
        }
        return [histories.get(reader_id) for reader_id in reader_ids]

    def erased(self, reader_ids: Sequence[str]) -> list[bool]:
        """Whether each reader was erased after the import. A purged reader's id is ""."""
        erased = {"", *erased_after_import(self.release, self.log.erasures(reader_ids))}
        return [reader_id in erased for reader_id in reader_ids]

    def delete_online(self, reader_ids: Collection[str]) -> None:
        """Delete erased readers' features from all the home's projects in this online store."""
        times = {reader: e.received_at for reader, e in self.log.erasures(list(reader_ids)).items()}
        delete_online(Home(self.settings.home), self._client, times)

    def _history(self, features: dict[str, Any] | None, entries: list[Entry], row: int) -> History:
        book_ids, ratings, times = (
            features[name] if features and features["book_ids"] is not None else ()
            for name in READER_HISTORY
        )
        if entries:
            events = merge(events_of(book_ids, ratings, times), entries)
            book_ids, ratings, times = zip(*events, strict=True) if events else ((), (), ())
        return History.of(self.index.works_of(book_ids), ratings, times, row)


@contextmanager
def open_snapshot(settings: Settings) -> Iterator[Snapshot]:
    """The current release for a command or a program, with its online store filled."""
    from shelfwise.store.materialize import fill_if_empty  # Lazy: services avoid loading Arrow.

    release = Home(settings.home).current()
    release.require_intact(SERVED_PARTS)
    with ExitStack() as stack:
        url = stack.enter_context(redis_for(settings))
        client = stack.enter_context(RedisClient(url)) if url else None
        log = stack.enter_context(FeedbackLog(settings))
        fill_if_empty(settings, release, client)
        snapshot = Snapshot(release, client, log, settings)
        snapshot.features.refresh()
        yield snapshot
