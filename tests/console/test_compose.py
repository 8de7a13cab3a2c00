"""docker-compose.yml: its rules, and its services run as local processes, with the console."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from running import ROOT, UV, Server, eventually, free_port, run
from shelfwise.store.private_redis import redis_program

PYTHON = Path(sys.executable).resolve()
KEYS = {"SHELFWISE_API_KEY": "one", "SHELFWISE_ADMIN_KEY": "two"}

pytestmark = pytest.mark.skipif(
    not shutil.which("docker-compose"), reason="docker-compose is not on PATH"
)


def compose_services(folder, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "BOOKS": str(folder)}
    command = ["docker-compose", "config", "--format", "json"]
    return json.loads(run(*command, cwd=ROOT, env=environment | KEYS | variables))["services"]


def test_compose_needs_both_keys_hides_redis_and_runs_nothing_as_root(tmp_path):
    for missing in KEYS:
        with pytest.raises(AssertionError, match=missing):
            compose_services(tmp_path, **{missing: ""})

    services = compose_services(tmp_path)
    assert services.keys() == {"redis", "build", "ratings", "recommendations"}
    assert "ports" not in services["redis"]
    assert all(service["user"] not in ("root", "0") for service in services.values())
    assert all("healthcheck" in services[name] for name in services.keys() - {"build"})


class LocalCompose:
    """Runs each service's command as the image's user, with local folders, ports and addresses."""

    def __init__(self, folder, books):
        self.services = compose_services(books)
        self.ports = {name: free_port() for name in self.services}
        self.venv, self.state = folder / "venv", folder / "state"
        run(UV, "venv", "--python", PYTHON, self.venv)
        install = ("pip", "install", "--compile-bytecode", "--python", self.venv)
        run(UV, *install, "--constraints", ROOT / "requirements.lock", ROOT)
        self.user = int(self.services["build"]["user"]) if os.getuid() == 0 else None
        self.state.mkdir()
        shutil.chown(self.state, self.user or os.getuid())
        self.local = {
            "/opt/shelfwise": str(self.venv),
            "/var/lib/shelfwise": str(self.state),
            "/data": str(books),
            "redis:6379": f"127.0.0.1:{self.ports['redis']}",
            "0.0.0.0": "127.0.0.1",
            "$PATH": os.defpath,
        }

    def localised(self, text):
        return re.sub("|".join(map(re.escape, self.local)), lambda m: self.local[m[0]], text)

    def process_options(self, name):
        dockerfile = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
        image = dict(
            pair.split("=") for pair in re.search("^ENV (.*)", dockerfile, re.M)[1].split()
        )
        variables = (
            image | {"HOME": "/var/lib/shelfwise"} | self.services[name].get("environment", {})
        )
        environment = {key: self.localised(value) for key, value in variables.items()}
        user = {"user": self.user, "group": self.user, "extra_groups": [] if self.user else None}
        return {"env": environment, "cwd": self.state, **user}

    def command(self, name):
        words, port = map(self.localised, self.services[name]["command"]), str(self.ports[name])
        if name == "redis":
            return [redis_program(), *[*words][1:], "--bind", "127.0.0.1", "--port", port]
        return ["shelfwise", *words, *(["--port", port] if "ports" in self.services[name] else [])]

    def is_healthy(self, name):
        _, *check = self.services[name]["healthcheck"]["test"]
        check = [word.replace(":3000", f":{self.ports[name]}") for word in check]
        return not subprocess.run(
            check, capture_output=True, **self.process_options(name)
        ).returncode

    @contextmanager
    def started(self, name):
        with subprocess.Popen(self.command(name), **self.process_options(name)) as process:
            try:
                yield process
            finally:
                process.terminate()


@pytest.fixture
def public_folder():
    """Unlike pytest's own folders, other users can enter it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.mark.slow
def test_the_console_works_on_the_services_that_compose_starts(visit, public_folder, sample_source):
    compose = LocalCompose(public_folder, shutil.copytree(sample_source, public_folder / "books"))
    (public_folder / "books").chmod(0o755)
    may_run = ["test", "-x", PYTHON, "-a", "-x", redis_program()]
    if subprocess.run(may_run, **compose.process_options("build")).returncode:
        pytest.skip("Another user may not run this Python or this Redis")

    with ExitStack() as stack:
        stack.enter_context(compose.started("redis"))
        run(*compose.command("build"), **compose.process_options("build"))
        servers = {}
        for name in ("recommendations", "ratings"):
            process = stack.enter_context(compose.started(name))
            eventually(lambda: process.poll() is not None or compose.is_healthy(name), 180)  # noqa: B023
            client = httpx.Client(
                base_url=f"http://127.0.0.1:{compose.ports[name]}", trust_env=False
            )
            servers[name] = Server(process, stack.enter_context(client))
        assert (compose.state / "home/feedback.db").stat().st_uid != 0

        body, key = {"books": [{"book_id": "dune"}]}, {"authorization": "Bearer one"}
        statuses = [
            server.client.post("/v1/ratings/predict", json=body, headers=key).status_code
            for server in servers.values()
        ]
        assert statuses == [404, 200]

        with visit(servers["recommendations"], expected=[401]) as page:
            page.get_by_label("Key").fill("one")
            page.keyboard.press("Enter")
            expect(page.locator("ol.books li").first).to_be_visible()
            page.goto("/#/predict")
            expect(page.locator(".call")).to_contain_text("/v1/console/predict")
            for view in ("book", "tag-map", "insights", "status"):
                page.goto(f"/#/{view}")
                expect(page.locator("h1")).to_be_visible()
                expect(page.locator("[aria-busy=true]")).to_have_count(0)
                expect(page.get_by_role("alert")).to_have_count(0)

        with visit(servers["ratings"], expected=[401, 404]) as page:
            page.get_by_label("Key").fill("one")
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text("on the recommendations service")
