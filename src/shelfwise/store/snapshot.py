"""One release, online. A request takes a snapshot once, so it never mixes two releases."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.interactions import History
from shelfwise.home.folder import Home
from shelfwise.home.layout import READER_HISTORY
from shelfwise.home.release import SERVED_PARTS, Release
from shelfwise.log.entries import Entry, events_of, merge
from shelfwise.log.feedback_log import Erasure, FeedbackLog
from shelfwise.settings import Settings
from shelfwise.store.online import OnlineFeatures, backend_for
from shelfwise.store.ownership import delete_online
from shelfwise.store.private_redis import redis_for
from shelfwise.store.redis_client import RedisClient

T = TypeVar("T")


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
        self._loading = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.release, self._client, self.log, self.settings)

    def loaded(self, loader: Callable[[Release], T]) -> T:
        """`loader(release)`, called once."""
        if loader not in self._loaded:
            with self._loading:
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
        distinct = list(dict.fromkeys(reader_ids))
        erasures, log_entries = self.log.about(distinct, self.index.rating_scale)
        erased = self._void(erasures)
        logged: dict[str, list[Entry]] = defaultdict(list)
        for entry in log_entries:
            logged[entry.reader_id].append(entry)
        kept = [reader_id for reader_id in distinct if reader_id not in erased]
        stored = dict(zip(kept, self.features.values("reader", kept, READER_HISTORY), strict=True))
        rows = dict(zip(kept, self.index.readers.rows(kept).tolist(), strict=True))
        found = {
            reader_id: self._history(stored.get(reader_id), entries, rows.get(reader_id, NO_ROW))
            for reader_id in distinct
            if (entries := logged[reader_id]) or stored.get(reader_id)
        }
        return [found.get(reader_id) for reader_id in reader_ids]

    def erased(self, reader_ids: Sequence[str]) -> list[bool]:
        """Whether what the release knows of each reader is void."""
        erased = {"", *self._void(self.log.erasures(reader_ids))}
        return [reader_id in erased for reader_id in reader_ids]

    def delete_online(self, reader_ids: Collection[str]) -> None:
        """Delete erased readers' features from all the home's projects in this online store."""
        times = {reader: e.received for reader, e in self.log.erasures(list(reader_ids)).items()}
        delete_online(Home(self.settings.home), self._client, times)

    def _void(self, erasures: Mapping[str, Erasure]) -> set[str]:
        return {reader for reader, e in erasures.items() if self.release.predates(e.received)}

    def _history(self, stored: dict[str, Any] | None, entries: list[Entry], row: int) -> History:
        known = stored is not None and stored["book_ids"] is not None
        book_ids, ratings, times = (
            stored[name] if stored and known else () for name in READER_HISTORY
        )
        if entries:
            events = merge(events_of(book_ids, ratings, times), entries)
            book_ids, ratings, times = zip(*events, strict=True) if events else ((), (), ())
        return History.of(self.index.works_of(book_ids), ratings, times, row)


@contextmanager
def open_snapshot(settings: Settings) -> Iterator[Snapshot]:
    """The current release for a command or a program, with its online store filled."""
    from shelfwise.store.materialize import fill_if_empty  # It loads Arrow; services do not.

    release = Home(settings.home).current()
    release.require_intact(SERVED_PARTS)
    with ExitStack() as stack:
        url = stack.enter_context(redis_for(settings))
        client = stack.enter_context(RedisClient(url)) if url else None
        log = stack.enter_context(FeedbackLog(settings))
        fill_if_empty(settings, release, client)
        yield Snapshot(release, client, log, settings)
