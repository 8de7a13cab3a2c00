"""Shared by the speed benchmarks: Redis and server processes, timed commands, and wrk."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import requests

from shelfwise import paths
from shelfwise.settings import Settings, child_environment
from shelfwise.store.private_redis import redis_program

HERE = Path(__file__).resolve().parent
BIN = Path(sys.executable).parent
CONNECTIONS = 4
# A child inherits its parent's peak RSS, so commands are started from this small process.
_PRINT_PEAK_RSS = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command: Sequence[Any], **options: Any) -> Iterator[psutil.Popen]:
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def with_redis(home: Path) -> Iterator[Settings]:
    """Settings for a home and an empty Redis on loopback TCP, as a deployment has."""
    port = free_port()
    with running([redis_program(), "--bind", "127.0.0.1", "--port", port, "--save", ""]):
        time.sleep(0.5)
        yield Settings(home=home, redis_url=f"redis://127.0.0.1:{port}", admin_key="benchmark")


def variables(settings: Settings) -> dict[str, str]:
    url = settings.redis_url.get_secret_value()
    return child_environment(settings, url) | {
        "BENTOML_DO_NOT_TRACK": "true",
        "PYTHONWARNINGS": "ignore",
    }


def timed(command: Sequence[Any], settings: Settings) -> dict[str, float]:
    """A command's wall time and peak memory."""
    started = time.perf_counter()
    measured = [sys.executable, "-c", _PRINT_PEAK_RSS, *map(str, command)]
    result = subprocess.run(measured, env=variables(settings), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return {"seconds": time.perf_counter() - started, "peak MB": int(result.stdout) // 1024}


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    start_up_seconds: float

    def post(self, path: str, body: Any) -> Any:
        response = requests.post(self.url + path, json=body, timeout=120)
        response.raise_for_status()
        return response.json()

    def load(self, path: str, bodies: Iterable[Any], seconds: int, pause_ms: float = 0) -> Any:
        """Run wrk. Returns `rate` in requests a second, and latencies `p50` and `p99` in ms."""
        with tempfile.NamedTemporaryFile("w") as file:
            file.writelines(json.dumps(body) + "\n" for body in bodies)
            file.flush()
            command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "30s"]
            command += ["-s", HERE / "load.lua", self.url + path, "--", file.name, str(pause_ms)]
            result = json.loads(subprocess.check_output(command).splitlines()[-1])
        assert not result.pop("errors"), f"Some requests to {path} failed"
        return result

    def worker_memory(self) -> list[Any]:
        workers = self.process.children()
        return [worker.memory_full_info() for worker in workers]


@contextmanager
def serving(service: str, folder: Path, settings: Settings) -> Iterator[Server]:
    """Stock `bentoml serve`, for Shelfwise and for the baselines alike."""
    port, started = free_port(), time.perf_counter()
    command = [BIN / "bentoml", "serve", service, "--working-dir", folder]
    command += ["--host", "127.0.0.1", "--port", port]
    with (
        tempfile.TemporaryDirectory() as home,
        running(command, env=variables(settings) | {"BENTOML_HOME": home}) as process,
    ):
        url = f"http://127.0.0.1:{port}"
        while not _ready(url):
            assert process.poll() is None, f"{service} stopped"
            time.sleep(0.1)
        yield Server(url, process, time.perf_counter() - started)


def serving_shelfwise(settings: Settings) -> AbstractContextManager[Server]:
    return serving("combined:Shelfwise", paths.ROOT / "services", settings)


def _ready(url: str) -> bool:
    with suppress(requests.RequestException):
        return requests.get(f"{url}/readyz", timeout=1).ok
    return False
