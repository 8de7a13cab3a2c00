"""The request thread pool: one thread, and more only while a request is slow.

Several threads that run Python contend for the GIL, and together answer about half as many
requests as one does. Yet a large batch or a slow Redis must not delay the other requests.
"""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

STALL_SECONDS = 0.01
"""Seconds for which one request may keep others waiting."""
SPARE_THREADS = 8


class RequestExecutor:
    def __init__(self) -> None:
        self._main = ThreadPoolExecutor(1, "request")
        self._spare = ThreadPoolExecutor(SPARE_THREADS, "spare")
        self._stalls_at = math.inf

    async def run(self, work: Callable[[], bytes], *, io_bound: bool = False) -> bytes:
        """`io_bound` work mostly waits for a store, so it always goes to the spare threads."""
        loop = asyncio.get_running_loop()
        if not io_bound and not self._is_stalled():
            job = self._main.submit(self._timed, work)
            timer: asyncio.TimerHandle

            def cancel_if_stalled() -> None:
                nonlocal timer
                if self._is_stalled():
                    job.cancel()  # Only a queued job is cancelled. It then runs on a spare thread.
                else:
                    timer = loop.call_later(STALL_SECONDS, cancel_if_stalled)

            timer = loop.call_later(STALL_SECONDS, cancel_if_stalled)
            try:
                return await asyncio.wrap_future(job)
            except asyncio.CancelledError:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
            finally:
                timer.cancel()
        return await loop.run_in_executor(self._spare, work)

    def close(self) -> None:
        self._main.shutdown()
        self._spare.shutdown()

    def _is_stalled(self) -> bool:
        return time.monotonic() > self._stalls_at

    def _timed(self, work: Callable[[], bytes]) -> bytes:
        self._stalls_at = time.monotonic() + STALL_SECONDS
        try:
            return work()
        finally:
            self._stalls_at = math.inf
