"""A private Redis for one command: on a Unix socket, without persistence, stopped on exit."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from shelfwise.errors import StoreUnavailableError
from shelfwise.processes import supervised, temporary_folder
from shelfwise.settings import Settings


def redis_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


@contextmanager
def redis_for(settings: Settings) -> Iterator[str | None]:
    """The URL of the configured Redis, else of a private one, else None (use SQLite)."""
    if settings.redis_url:
        yield settings.redis_url.get_secret_value()
    elif program := redis_program():
        with private_redis(program) as url:
            yield url
    else:
        yield None


@contextmanager
def private_redis(program: str) -> Iterator[str]:
    folder = temporary_folder()
    socket = folder / "redis.sock"
    options = ["--port", "0", "--unixsocket", str(socket), "--save", "", "--dir", str(folder)]
    # A hash with a longer value, as an embedding is, would take twice the memory.
    options += ["--hash-max-ziplist-value", "512"]
    with supervised([program, *options], folder, stdout=subprocess.DEVNULL):
        deadline = time.monotonic() + 20
        while not socket.exists():
            if time.monotonic() > deadline:
                raise StoreUnavailableError(f"{program} did not start. Set SHELFWISE_REDIS_URL.")
            time.sleep(0.01)
        yield f"unix://{socket}"
