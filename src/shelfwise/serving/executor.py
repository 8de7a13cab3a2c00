"""The threads that answer requests: one for as long as it keeps moving, and more when it stalls.

Threads that run Python side by side fight over the interpreter, and together answer about half as
many requests as one does. Yet a large batch or a slow Redis must not hold up the rest.
"""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

PATIENCE = 0.01
"""Seconds for which one request may keep others waiting."""
_SPARE_THREADS = 8


class RequestExecutor:
    def __init__(self) -> None:
        self._main = ThreadPoolExecutor(1, "request")
        self._spare = ThreadPoolExecutor(_SPARE_THREADS, "spare")
        self._stalls_at = math.inf

    async def run(self, work: Callable[[], bytes], *, waits: bool = False) -> bytes:
        """`waits` marks work that mostly waits for a store, and so gains from company."""
        loop = asyncio.get_running_loop()
        if not waits and not self._is_stalled():
            job = self._main.submit(self._watched, work)
            timer: asyncio.TimerHandle

            def look() -> None:
                nonlocal timer
                if self._is_stalled():
                    job.cancel()  # which does nothing to the job that is running
                else:
                    timer = loop.call_later(PATIENCE, look)

            timer = loop.call_later(PATIENCE, look)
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

    def _watched(self, work: Callable[[], bytes]) -> bytes:
        self._stalls_at = time.monotonic() + PATIENCE
        try:
            return work()
        finally:
            self._stalls_at = math.inf
