"""A Redis of a command's own: no TCP port, no persistence, gone when the command ends."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shelfwise.errors import StoreUnavailableError
from shelfwise.settings import Settings

# The shell stops Redis and tidies up once its input closes, as it does even after a `kill -9`.
_SUPERVISE = '"$@" & read -r _; kill $! 2>/dev/null; wait; rm -rf "$0"'


def redis_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


@contextmanager
def redis_for(settings: Settings) -> Iterator[str | None]:
    """The URL of the configured Redis, else of a private one. None: there is only SQLite."""
    if settings.redis_url:
        yield settings.redis_url.get_secret_value()
    elif program := redis_program():
        with private_redis(program) as url:
            yield url
    else:
        yield None


@contextmanager
def private_redis(program: str) -> Iterator[str]:
    # A socket's path may be only about 100 bytes long, and TMPDIR is often longer.
    folder = tempfile.mkdtemp(prefix="shelfwise-", dir="/tmp")
    socket = Path(folder) / "redis.sock"
    options = ["--port", "0", "--unixsocket", str(socket), "--save", "", "--dir", folder]
    with subprocess.Popen(
        ["/bin/sh", "-c", _SUPERVISE, folder, program, *options],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must not stop Redis before those who use it
    ):
        deadline = time.monotonic() + 20
        while not socket.exists():
            if time.monotonic() > deadline:
                raise StoreUnavailableError(f"{program} did not start. Set SHELFWISE_REDIS_URL.")
            time.sleep(0.01)
        yield f"unix://{socket}"
