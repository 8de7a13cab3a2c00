"""Following the log: which readers' entries have changed since the last look."""

import time
from collections import deque

from shelfwise.home.release import Release
from shelfwise.log.feedback_log import FeedbackLog

LATE_COMMIT_SECONDS = 5
"""Each range of positions is read again this much later, as transactions commit out of order."""


class LogFollower:
    def __init__(self, log: FeedbackLog, release: Release) -> None:
        self._log, self._release = log, release
        self._last_positions: dict[str, int] = {}
        self._position, self._erasure_count = 0, 0
        self._ranges: deque[tuple[float, int, int]] = deque()
        """When each range of positions was first read, with its bounds."""

    def changed_readers(self) -> set[str]:
        """At first, all who have entries or were erased from the release. It may repeat some."""
        changed = self._newly_erased()
        while self._ranges and self._ranges[0][0] < time.monotonic() - LATE_COMMIT_SECONDS:
            changed |= self._read(*self._ranges.popleft()[1:]).keys()
        if found := self._read(self._position):
            self._ranges.append((time.monotonic(), self._position, max(found.values())))
            self._position = max(found.values())
        return changed | found.keys()

    def _read(self, after: int, until: int | None = None) -> dict[str, int]:
        found = self._log.last_positions(after, until)
        self._last_positions |= {
            r: max(p, self._last_positions.get(r, 0)) for r, p in found.items()
        }
        return found

    def _newly_erased(self) -> set[str]:
        if (count := self._log.erasure_count()) == self._erasure_count:
            return set()
        self._erasure_count, erased = count, self._log.erasures(list(self._last_positions))
        # SQLite uses the highest positions again once their rows are deleted.
        self._position = max(
            (p for r, p in self._last_positions.items() if r not in erased), default=0
        )
        return {*erased, *self._log.erased_from(self._release)}
