"""Running Shelfwise as its users do: in this process, or as commands and servers."""

import csv
import os
import shutil
import signal
import site
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import httpx
import psutil
from starlette.testclient import TestClient
from typer.testing import CliRunner

from shelfwise.api import programs
from shelfwise.cli import app
from shelfwise.settings import Settings, child_environment
from shelfwise.store.redis_client import RedisClient

ROOT = Path(__file__).parents[1]
UV = ROOT / "scripts/uv"
SHELFWISE = [sys.executable, "-m", "shelfwise"]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def libraries_environment(venv):
    """A virtual environment with this one's libraries, but without its editable Shelfwise."""
    run(UV, "venv", "--python", sys.executable, venv)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    return venv


def build(settings, *arguments, **options):
    from shelfwise.pipeline.build import build_release

    return build_release(settings, programs(), *arguments, **options)


def definitions(settings):
    return programs().definitions(settings)


@contextmanager
def site_client(settings, peer="127.0.0.1", ready=True, is_main=True):
    """A client of the combined service, which BentoML starts and stops in this process."""
    from shelfwise.services.combined import Shelfwise

    with ExitStack() as stack:
        with patch.dict(os.environ, variables(settings), clear=True):
            app = Shelfwise.to_asgi(is_main)
            client = TestClient(app, base_url="http://127.0.0.1:3000", client=(peer, 50000))
            stack.enter_context(client)
        eventually(lambda: not ready or client.get("/readyz").status_code == 200)
        yield client


def with_serving(settings, **changes):
    return settings.model_copy(update={"serving": settings.serving.model_copy(update=changes)})


def copy_of(settings, folder, **overrides):
    """A home that a test may change. By default it has no Redis of the session's."""
    shutil.copytree(settings.home, folder, symlinks=True)
    return Settings(home=folder, **overrides)


def write_rows(path, rows):
    """Dicts as a CSV file. Returns its path, as a source."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({key: 0 for row in rows for key in row}))
        writer.writeheader()
        writer.writerows(rows)
    return str(path)


def command(settings, *arguments):
    """A `shelfwise` command in this process, which is quicker. The result has its `exception`."""
    absent = {name: None for name in os.environ if name.startswith("SHELFWISE_")}
    return CliRunner().invoke(app, list(map(str, arguments)), env=absent | variables(settings))


def variables(settings):
    return child_environment(settings, settings.redis_url and settings.redis_url.get_secret_value())


def shelfwise(settings, *arguments, check=True, **options):
    words = [*SHELFWISE, *map(str, arguments)]
    done = subprocess.run(words, env=variables(settings), capture_output=True, text=True, **options)
    assert not check or done.returncode == 0, done.stderr
    return done


@dataclass
class Server:
    process: psutil.Popen
    client: httpx.Client

    def kill(self):
        """`kill -9` of the command and every process under it."""
        for process in [self.process, *self.process.children(recursive=True)]:
            process.kill()
        self.process.wait()


@contextmanager
def served(settings, *arguments, command=(*SHELFWISE, "serve"), **options):
    """A real server on a free port, ready for requests."""
    port = free_port()
    command = [*command, "--port", str(port), *map(str, arguments)]
    process = psutil.Popen(command, **{"env": variables(settings), **options})
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False)

    def ready():
        assert process.poll() is None, "The server stopped"
        try:
            return client.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False

    try:
        eventually(ready, seconds=120)
        yield Server(process, client)
    finally:
        client.close()
        if process.poll() is None:
            process.send_signal(signal.SIGTERM)
            process.wait(60)


def redis_keys(url, pattern):
    with RedisClient(url) as client:
        return [key for keys in client.scan(pattern) for key in keys]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never came true"
        time.sleep(0.05)
    return value
