"""Shelfwise as a newcomer gets it: a wheel, a git URL, a bento, and the demo from each."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]
UV = ROOT / "scripts/uv"
PROGRAMS = Path(sys.executable).parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sources(*folders):
    """The files that git has, or would add."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *folders]
    return {name for name in run(*listing, cwd=ROOT).splitlines() if (ROOT / name).exists()}


@contextmanager
def demo(shelfwise, folder, port, **variables):
    """Run the demo until it has printed its curl line, and give all that it printed."""
    with subprocess.Popen(
        [shelfwise, "demo", "--port", str(port)],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            printed = ""
            while "\ncurl " not in printed:
                printed += (line := process.stdout.readline())
                assert line, printed
            yield printed
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.communicate(timeout=60)
            finally:
                process.kill()
    assert process.returncode == 0


def follow_curl_line(printed):
    answer = json.loads(run(*shlex.split(printed.splitlines()[-1]), "--noproxy", "*"))
    assert len(answer["items"]) == 3
    return answer


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_package_the_three_folders_and_nothing_else(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    metadata = {name for name in names if ".dist-info/" in name}
    expected = sources("src", "feature_repo", "services", "training")
    assert names - metadata == {f"shelfwise/{n.removeprefix('src/shelfwise/')}" for n in expected}
    assert any(name.endswith("/LICENSE") for name in metadata)


def test_the_lock_pins_versions_and_names_no_server():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    assert lines
    assert all("==" in line and "/" not in line for line in lines)


@pytest.mark.slow
def test_the_wheels_demo_keeps_to_its_own_home_and_builds_once(wheel, tmp_path, free_tcp_port):
    site, folder = tmp_path / "site", tmp_path / "user"
    run(UV, "pip", "install", "--no-deps", "--python", sys.executable, "--target", site, wheel)
    folder.mkdir()
    (folder / "shelfwise.toml").write_text('home = "mine"\n[source]\nno_such_setting = 1\n')
    variables = {
        "PYTHONPATH": str(site),  # ahead of the checkout, with the libraries that are here already
        "SHELFWISE_HOME": str(folder / "mine"),
        "SHELFWISE_REDIS_URL": f"unix://{folder}/users-redis.sock",
        "SHELFWISE_API_KEY": "the user's key",
    }
    answers = []
    for _ in range(2):
        with demo(site / "bin/shelfwise", folder, free_tcp_port, **variables) as printed:
            assert "simulated" in printed
            answers.append(follow_curl_line(printed))
    assert answers[0] == answers[1]  # which names the release
    assert {path.name for path in folder.iterdir()} == {"shelfwise.toml", ".shelfwise-demo"}


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_serves_from_an_installation(origin, wheel, tmp_path, free_tcp_port):
    venv = tmp_path / "venv"
    run(UV, "venv", "--python", sys.executable, venv)
    package = wheel if origin == "wheel" else f"shelfwise @ git+{ROOT.as_uri()}"
    run(UV, "pip", "install", "--compile-bytecode", "--python", venv, package, cwd=tmp_path)

    answers = []
    for path, uses_sqlite in ((os.environ["PATH"], False), (str(venv / "bin"), True)):
        with demo(venv / "bin/shelfwise", tmp_path, free_tcp_port, PATH=path) as printed:
            assert ("SQLite" in printed) == uses_sqlite
            answers.append(follow_curl_line(printed))
            console = httpx.get(f"http://127.0.0.1:{free_tcp_port}/static/app.js", trust_env=False)
            assert console.status_code == 200
    assert answers[0] == answers[1]


def test_bentoml_builds_a_bento_of_the_code_alone(tmp_path):
    variables = os.environ | {"BENTOML_HOME": str(tmp_path), "BENTOML_DO_NOT_TRACK": "true"}
    run(PROGRAMS / "bentoml", "build", cwd=ROOT, env=variables)
    [code] = tmp_path.glob("bentos/*/*/src")
    assert (code / "services/console_files/index.html").exists()
    assert {path.name for path in code.iterdir() if path.is_dir()} == {
        "shelfwise", "feature_repo", "services"
    }  # fmt: skip


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not on PATH")
def test_compose_needs_both_keys_hides_redis_and_runs_nothing_as_root(tmp_path):
    def config(**variables):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "BOOKS": str(tmp_path)}
        command = ["docker-compose", "config", "--format", "json"]
        return run(*command, cwd=ROOT, env=environment | variables)

    keys = {"SHELFWISE_API_KEY": "one", "SHELFWISE_ADMIN_KEY": "two"}
    for missing in keys:
        with pytest.raises(AssertionError, match=missing):
            config(**keys | {missing: ""})

    services = json.loads(config(**keys))["services"]
    assert services.keys() == {"redis", "build", "ratings", "recommendations"}
    assert "ports" not in services["redis"]
    assert all(service["user"] not in ("root", "0") for service in services.values())
    assert all("healthcheck" in services[name] for name in services.keys() - {"build"})
