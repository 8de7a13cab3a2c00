"""The programs that a worker runs beside itself, so that it loads neither Arrow nor pandas."""

import logging
import math
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from typing import IO

from shelfwise.store.snapshot import Snapshot

logger = logging.getLogger("shelfwise")

_FIRST_WAIT, _GROWTH, _LONGEST_WAIT = 2.0, 4, 120.0
_STABLE_SECONDS = 300
"""A store that stayed filled for this long starts the backoff anew."""
_RESTART_SECONDS = 5


class Refills:
    """Fills an empty online store, with exponential backoff."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._running: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
        self._release_name, self._wait, self._ended_at = "", 0.0, -math.inf
        self.failure = ""
        """Why the store is still empty after the last refill, for the service's log."""

    def request(self, release_name: str) -> None:
        """Start a refill of the current release, unless one is running or it is too soon."""
        self.poll()
        if self._running:
            return
        idle = time.monotonic() - self._ended_at
        if release_name != self._release_name or idle > _STABLE_SECONDS:
            self._release_name, self._wait, self.failure = release_name, 0.0, ""
        if idle < self._wait:
            evicting = "Keys went missing just after a refill. Redis may be evicting them."
            self.failure = self.failure or evicting
            return
        self._wait = min(self._wait * _GROWTH or _FIRST_WAIT, _LONGEST_WAIT)
        output = tempfile.TemporaryFile()  # noqa: SIM115
        command = [sys.executable, "-m", "shelfwise.store.materialize"]
        self._running = subprocess.Popen(command, env=self._environment, stderr=output), output

    def poll(self) -> None:
        """Take note of a refill that has ended."""
        if not self._running or (status := self._running[0].poll()) is None:
            return
        with self._running[1] as output:
            output.seek(0)
            last_line = output.read().decode(errors="replace").strip().rpartition("\n")[2]
        self._running, self._ended_at, self.failure = None, time.monotonic(), ""
        if status:
            reason = last_line if status > 0 else f"it was ended by signal {-status}."
            self.failure = f"The refill failed: {reason} The next is in {self._wait:.0f} s."

    def close(self) -> None:
        if self._running:
            self._running[0].terminate()
            self._running[0].wait()
            self.poll()


class WriterProcess:
    """The streaming writer. Of all the workers on a store, the one with the lease runs it."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment, self._holder = environment, secrets.token_hex(8)
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at, self._is_needed = -math.inf, False

    def keep_running(self, snapshot: Snapshot) -> None:
        """Call it more often than the lease lasts, and `stop` before changing the release."""
        self._is_needed = self._is_needed or not snapshot.log.is_empty()
        if not (self._is_needed and snapshot.backend.hold_writer_lease(self._holder)):
            self.stop()
        elif self._process and (status := self._process.poll()) is not None:
            logger.error("The streaming writer stopped with status %d, and will restart.", status)
            self._process = None
        elif not self._process and time.monotonic() > self._started_at + _RESTART_SECONDS:
            command = [sys.executable, "-m", "shelfwise.pipeline.streaming", snapshot.release.name]
            self._process = subprocess.Popen(command, env=self._environment)
            self._started_at = time.monotonic()

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process, self._started_at = None, -math.inf
