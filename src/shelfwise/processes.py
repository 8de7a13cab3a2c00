"""Child processes that end when their parent does, even if it is killed with SIGKILL."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

# The shell sends the command SIGTERM when its stdin closes, which happens however the parent
# exits. It then removes the folder, and exits with the command's status.
_SUPERVISOR_SCRIPT = """
exec 3<&0
"$@" & command=$!
{ read -r _ <&3; kill $command; } 2>/dev/null & watchdog=$!
wait $command; status=$?
kill $watchdog 2>/dev/null; rm -rf "$0"; exit $status
"""


def temporary_folder() -> Path:
    """A private folder for `supervised`. Its path is short enough to hold a Unix socket."""
    return Path(tempfile.mkdtemp(prefix="shelfwise-", dir="/tmp"))


@contextmanager
def supervised(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str] | None = None,
    stdout: int | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a command until the block or this process ends, and then delete `folder`."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _SUPERVISOR_SCRIPT, str(folder), *command],
        stdin=subprocess.PIPE,
        stdout=stdout,
        env=environment,
        start_new_session=True,  # Ctrl-C reaches only the parent, which stops children in order.
    ) as process:
        yield process


def stop_with_parent() -> None:
    """Send this process SIGTERM once its parent has ended."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
