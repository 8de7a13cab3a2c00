"""Packaging: the wheel, and installation from it and from a git URL."""

import json
import os
import shlex
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import httpx
import pytest

from running import ROOT, UV, run


def repository_files(*folders):
    """Files that are tracked, or untracked and not ignored."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *folders]
    return {name for name in run(*listing, cwd=ROOT).splitlines() if (ROOT / name).exists()}


@contextmanager
def demo(shelfwise, folder, port, **variables):
    """Run the demo until it has printed its curl line, and yield its output so far."""
    with subprocess.Popen(
        [shelfwise, "demo", "--port", str(port)],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            output = ""
            while "\ncurl " not in output:
                output += (line := process.stdout.readline())
                assert line, output
            yield output
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.communicate(timeout=60)
            finally:
                process.kill()
    assert process.returncode == 0


def run_printed_curl(output):
    response = json.loads(run(*shlex.split(output.splitlines()[-1]), "--noproxy", "*"))
    assert len(response["items"]) == 3
    return response


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_contains_exactly_the_source_files(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    metadata = {name for name in names if ".dist-info/" in name}
    expected = repository_files("src", "feature_repo", "services", "training")
    assert names - metadata == {f"shelfwise/{n.removeprefix('src/shelfwise/')}" for n in expected}
    assert any(name.endswith("/LICENSE") for name in metadata)


def test_the_lock_file_pins_versions_and_has_no_urls():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    assert lines
    assert all("==" in line and "/" not in line for line in lines)


@pytest.mark.slow
def test_the_demo_ignores_user_settings_and_builds_once(wheel, tmp_path, free_tcp_port):
    site, folder = tmp_path / "site", tmp_path / "user"
    run(UV, "pip", "install", "--no-deps", "--python", sys.executable, "--target", site, wheel)
    folder.mkdir()
    (folder / "shelfwise.toml").write_text('home = "mine"\n[source]\nno_such_setting = 1\n')
    variables = {
        "PYTHONPATH": str(site),  # shadows the checkout, and reuses the installed dependencies
        "SHELFWISE_HOME": str(folder / "mine"),
        "SHELFWISE_REDIS_URL": f"unix://{folder}/users-redis.sock",
        "SHELFWISE_API_KEY": "the user's key",
    }
    responses = []
    for _ in range(2):
        with demo(site / "bin/shelfwise", folder, free_tcp_port, **variables) as output:
            assert "simulated" in output
            responses.append(run_printed_curl(output))
    assert responses[0] == responses[1]  # including the release name, so there was no second build
    assert {path.name for path in folder.iterdir()} == {"shelfwise.toml", ".shelfwise-demo"}


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_serves_from_an_installation(origin, wheel, tmp_path, free_tcp_port):
    venv = tmp_path / "venv"
    run(UV, "venv", "--python", sys.executable, venv)
    package = wheel if origin == "wheel" else f"shelfwise @ git+{ROOT.as_uri()}"
    run(UV, "pip", "install", "--compile-bytecode", "--python", venv, package, cwd=tmp_path)

    responses = []
    for path, uses_sqlite in ((os.environ["PATH"], False), (str(venv / "bin"), True)):
        with demo(venv / "bin/shelfwise", tmp_path, free_tcp_port, PATH=path) as output:
            assert ("SQLite" in output) == uses_sqlite
            responses.append(run_printed_curl(output))
            console = httpx.get(f"http://127.0.0.1:{free_tcp_port}/static/app.js", trust_env=False)
            assert console.status_code == 200
    assert responses[0] == responses[1]
