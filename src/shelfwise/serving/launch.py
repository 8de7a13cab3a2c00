"""`shelfwise serve`: stock `bentoml serve`, with a Redis and a temporary BENTOML_HOME."""

import ipaddress
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import requests

from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.home.release import SERVED_PARTS
from shelfwise.processes import supervised, temporary_folder
from shelfwise.progress import say
from shelfwise.settings import Settings, child_environment
from shelfwise.store.private_redis import redis_for

SERVICES = {
    None: "combined:Shelfwise",
    "ratings": "ratings:Ratings",
    "recommendations": "recommendations:Recommendations",
}


def serve(
    settings: Settings,
    *,
    host: str = "127.0.0.1",
    port: int = 3000,
    workers: int | None = None,
    service: str | None = None,
    on_ready: Callable[[str], None] = lambda url: say(f"Serving on {url}"),
) -> None:
    """Blocks until it is interrupted or terminated."""
    Home(settings.home).current().require_intact(SERVED_PARTS)
    address = _free_address(host, port, settings)
    if workers:
        serving = settings.serving.model_copy(update={"workers": workers})
        settings = settings.model_copy(update={"serving": serving})
    command = [sys.executable, "-m", "bentoml", "serve", f"shelfwise.services.{SERVICES[service]}"]
    command += ["--quiet", "--host", str(address), "--port", str(port)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with redis_for(settings) as url:
        if url is None:
            say("No redis-server or valkey-server is on PATH, so online features come from SQLite.")
        bento_home = temporary_folder()  # Each server wipes the metrics in its home as it starts.
        command += ["--working-dir", str(bento_home)]  # BentoML puts it first on sys.path.
        variables = {"BENTOML_HOME": str(bento_home), "BENTOML_DO_NOT_TRACK": "true"}
        with (
            supervised(command, bento_home, child_environment(settings, url) | variables) as server,
            suppress(KeyboardInterrupt),
        ):
            if _await_ready(server, local_url := _url(address, port)):
                on_ready(local_url)
            if server.wait():
                raise ShelfwiseError("The server stopped with an error. Its log is above.")


def _free_address(
    host: str, port: int, settings: Settings
) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        family, *_, socket_address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server((str(socket_address[0]), port), family=family).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    address = ipaddress.ip_address(socket_address[0])
    if not address.is_loopback and not settings.api_key:
        say("SHELFWISE_API_KEY is not set, so requests from other machines will get 403.")
    return address


def _url(address: ipaddress.IPv4Address | ipaddress.IPv6Address, port: int) -> str:
    if address.version == 6:
        return f"http://[{'::1' if address.is_unspecified else address}]:{port}"
    return f"http://{'127.0.0.1' if address.is_unspecified else address}:{port}"


def _await_ready(server: subprocess.Popen[bytes], url: str) -> bool:
    with requests.Session() as session:
        session.trust_env = False  # a proxy has no way to this machine's loopback
        while server.poll() is None:
            try:
                if session.get(f"{url}/readyz", timeout=1).ok:
                    return True
            except requests.RequestException:
                pass
            time.sleep(0.1)
    return False
