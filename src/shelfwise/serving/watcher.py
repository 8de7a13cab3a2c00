"""Keeping a service on the current release, and its online store filled and up to date."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from shelfwise.errors import NoReleaseError, ShelfwiseError, StoreUnavailableError
from shelfwise.home.folder import Home
from shelfwise.home.release import SERVED_PARTS
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.serving.metrics import count_features
from shelfwise.serving.subprocesses import Refills, WriterProcess
from shelfwise.settings import Settings, child_environment
from shelfwise.store import ownership
from shelfwise.store.interfaces import NotFilledError
from shelfwise.store.private_redis import redis_for
from shelfwise.store.redis_client import RedisClient, RedisFullError
from shelfwise.store.snapshot import Snapshot

logger = logging.getLogger("shelfwise")

POLL_SECONDS = 0.5


class ReleaseWatcher:
    """Holds a worker's snapshot. A thread polls the `current` link and probes the stores."""

    def __init__(self, settings: Settings, warm: Callable[[Snapshot], None]) -> None:
        self._settings, self._warm = settings, warm
        self._home = Home(settings.home)
        self._stack = ExitStack()
        self._url = self._stack.enter_context(redis_for(settings))
        self._client: RedisClient | None = None
        if self._url:
            timeout = settings.serving.timeout_seconds
            self._client = self._stack.enter_context(RedisClient(self._url, timeout))
        self._snapshot: Snapshot | None = None
        self._log: FeedbackLog | None = None
        self._error: ShelfwiseError | None = NoReleaseError("The service is starting.")
        self._probe_deadline = math.inf
        self._last_message = ""
        environment = child_environment(settings, self._url)
        self._refills, self._writer = Refills(environment), WriterProcess(environment)
        self._deleted: set[str] = set()
        self._checking = threading.Lock()
        self._closed = threading.Event()
        self._check()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def snapshot(self) -> Snapshot:
        """What to answer from. It never blocks: while a store is down it raises at once."""
        if error := self._error:
            raise error.with_traceback(None)
        # A frozen database keeps its connections open, and not every driver can time that out.
        if time.monotonic() > self._probe_deadline:
            raise StoreUnavailableError("A store has stopped answering. Try again in a moment.")
        assert self._snapshot is not None
        return self._snapshot

    def recheck(self) -> Snapshot:
        """As `snapshot`, after looking at the stores again. It blocks, and may load a release."""
        self._check(wait=self._settings.serving.timeout_seconds)
        return self.snapshot()

    def after_failure(self, failed: Snapshot, error: Exception) -> Snapshot | None:
        """A newer snapshot to try, if `failed` was pruned under a request.

        If keys were evicted, the store is marked as empty, so that the next check refills it.
        """
        if self._home.current_name() != failed.release.name:
            self._check()
            return self._snapshot if self._snapshot is not failed else None
        if isinstance(error, NotFilledError):
            failed.backend.mark_filled(False)
        return None

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._refills.close()
        self._writer.stop()
        self._end_lease()
        self._stack.close()

    def _watch(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            self._check()

    def _check(self, wait: float = -1) -> None:
        """`wait` bounds the seconds spent waiting for a check that another thread is making."""
        if not self._checking.acquire(timeout=wait):
            return
        try:
            self._refills.poll()
            load_error = self._error_of(self._load_current)
            # If a new release cannot be loaded yet, the previous one goes on being served.
            self._error = self._error_of(self._probe) if self._snapshot else load_error
            message = str(self._error or load_error or "")
            if filling := isinstance(self._error or load_error, NotFilledError):
                message = self._refills.failure or message
            if message and message != self._last_message:
                expected = filling and not (
                    self._refills.failure or (self._snapshot and self._error)
                )
                logger.log(logging.INFO if expected else logging.ERROR, message)
            self._last_message = message
        finally:
            self._checking.release()

    def _error_of(self, check: Callable[[], None]) -> ShelfwiseError | None:
        try:
            check()
        except ShelfwiseError as error:
            return error
        except Exception as error:  # The thread must survive, say, a half-copied release.
            return NoReleaseError(f"The current release cannot be loaded: {error!r}.")
        return None

    def _load_current(self) -> None:
        name = self._home.current_name()
        if self._snapshot and name and self._snapshot.release.project == self._home.project(name):
            return
        release = self._home.current()
        release.require_intact(SERVED_PARTS)
        if self._log is None:
            timeout = self._settings.serving.timeout_seconds
            self._log = self._stack.enter_context(FeedbackLog(self._settings, timeout))
        snapshot = Snapshot(release, self._client, self._log, self._settings, count_features)
        self._require_filled(snapshot)
        self._warm(snapshot)
        self._writer.stop()
        self._end_lease()
        self._snapshot, self._deleted = snapshot, set()

    def _probe(self) -> None:
        snapshot = self._snapshot
        assert snapshot is not None
        self._probe_deadline = time.monotonic() + 2 * self._settings.serving.timeout_seconds
        try:
            self._require_filled(snapshot)
            snapshot.features.refresh()
            with suppress(RedisFullError):  # The release's own values can still be served.
                self._writer.keep_running(snapshot)
            erased = set(snapshot.log.erased_from(snapshot.release)) - self._deleted
        finally:
            self._probe_deadline = math.inf
        # This worker's store may be a private one, which no other process can reach.
        if erased and not self._error_of(lambda: snapshot.delete_online(erased)):
            self._deleted |= erased

    def _require_filled(self, snapshot: Snapshot) -> None:
        if self._client:
            ownership.renew_lease(self._client, snapshot.release.project)
        if not snapshot.backend.is_filled():
            self._refills.request(self._home.current_name() or "")
            raise NotFilledError

    def _end_lease(self) -> None:
        if self._client and self._snapshot:
            ownership.end_lease(self._client, self._snapshot.release.project)
