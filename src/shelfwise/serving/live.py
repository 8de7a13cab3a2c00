"""Keeping a service on the current release, and its online store filled."""

import logging
import math
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from shelfwise.errors import NoReleaseError, ShelfwiseError, StoreUnavailableError
from shelfwise.feedback.log import FeedbackLog
from shelfwise.releases.home import Home
from shelfwise.serving.environment import environment
from shelfwise.serving.snapshot import Snapshot
from shelfwise.settings import Settings
from shelfwise.store.backend import NotFilledError
from shelfwise.store.online import backend_for
from shelfwise.store.private_redis import redis_for
from shelfwise.store.redis_client import RedisClient

logger = logging.getLogger("shelfwise")

POLL_SECONDS = 0.5


@contextmanager
def open_snapshot(settings: Settings) -> Iterator[Snapshot]:
    """The current release for a command or a program, with its online store filled."""
    from shelfwise.releases.materialize import fill_if_empty  # services leave it to a subprocess

    release = Home(settings.home).current()
    with ExitStack() as stack:
        url = stack.enter_context(redis_for(settings))
        client = stack.enter_context(RedisClient(url)) if url else None
        log = stack.enter_context(FeedbackLog(settings))
        fill_if_empty(settings, release, client)
        yield Snapshot(release, backend_for(release, client), log, settings)


class Live:
    """A worker's view of the home. A thread follows the pointer and watches the stores."""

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
        self._fault: ShelfwiseError | None = NoReleaseError("The service is starting.")
        self._probe_deadline = math.inf
        self._last_complaint = ""
        self._filler: subprocess.Popen[bytes] | None = None
        self._checking = threading.Lock()
        self._closed = threading.Event()
        self._check()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def snapshot(self) -> Snapshot:
        """What to answer from. While a store is down this raises at once, with no waiting."""
        if isinstance(self._fault, NotFilledError):
            self._check()  # Another worker may have seen the filling end, and said it is ready.
        if fault := self._fault:
            raise fault.with_traceback(None)
        # A frozen database keeps its connections open, and not every driver can time that out.
        if time.monotonic() > self._probe_deadline:
            raise StoreUnavailableError("A store has stopped answering. Try again in a moment.")
        assert self._snapshot is not None
        return self._snapshot

    def after_failure(self, failed: Snapshot, error: Exception) -> Snapshot | None:
        """A newer snapshot to try, if `failed` was pruned under a request. Notices eviction too."""
        if self._home.current_name() != failed.release.name:
            self._check()
            return self._snapshot if self._snapshot is not failed else None
        if isinstance(error, NotFilledError):
            failed.backend.mark_filled(False)
        return None

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()
        if self._filler:
            self._filler.terminate()
            self._filler.wait()
        self._stack.close()

    def _watch(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            self._check()

    def _check(self) -> None:
        with self._checking:
            obstacle = self._fault_of(self._follow)
            # A release that cannot be taken up yet is no reason to stop serving the last.
            self._fault = self._fault_of(self._probe) if self._snapshot else obstacle
            complaint = str(self._fault or obstacle or "")
            if complaint and complaint != self._last_complaint:
                starting = self._snapshot is None and isinstance(obstacle, NotFilledError)
                logger.log(logging.INFO if starting else logging.ERROR, complaint)
            self._last_complaint = complaint

    def _fault_of(self, check: Callable[[], None]) -> ShelfwiseError | None:
        try:
            check()
        except ShelfwiseError as error:
            return error
        except Exception as error:  # the watcher must outlive, say, a half-copied release
            return NoReleaseError(f"The current release cannot be loaded: {error!r}.")
        return None

    def _follow(self) -> None:
        if self._snapshot and self._snapshot.release.name == self._home.current_name():
            return
        release = self._home.current()
        self._log = self._log or self._stack.enter_context(FeedbackLog(self._settings))
        snapshot = Snapshot(release, backend_for(release, self._client), self._log, self._settings)
        self._require_filled(snapshot)
        self._warm(snapshot)
        self._snapshot = snapshot

    def _probe(self) -> None:
        assert self._snapshot is not None
        self._probe_deadline = time.monotonic() + 2 * self._settings.serving.timeout_seconds
        try:
            self._require_filled(self._snapshot)
            self._snapshot.log.check()
        finally:
            self._probe_deadline = math.inf

    def _require_filled(self, snapshot: Snapshot) -> None:
        if snapshot.backend.is_filled():
            return
        if self._filler is None or self._filler.poll() is not None:
            # In a process of its own: it would bring Arrow and DuckDB into this one for good.
            command = [sys.executable, "-m", "shelfwise.releases.refill"]
            self._filler = subprocess.Popen(command, env=environment(self._settings, self._url))
        raise NotFilledError
