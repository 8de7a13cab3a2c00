"""Built bentos: of the code alone, and pinned to an exported model."""

import json
import shutil
import stat
import subprocess

import pytest
import yaml

from running import (
    ROOT,
    build,
    copy_of,
    free_port,
    libraries_environment,
    redis_keys,
    run,
    served,
    shelfwise,
    variables,
)
from shelfwise.errors import ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.settings import Settings
from shelfwise.store import wire
from stock_clients import BENTOML, CALLS, KEY, assert_stock_clients_work, http_answers


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("BENTOML_HOME", str(tmp_path / "store"))
    monkeypatch.setenv("BENTOML_DO_NOT_TRACK", "true")
    return tmp_path / "store"


def test_bentoml_builds_a_bento_of_the_code_alone(store):
    run(*BENTOML, "build", cwd=ROOT)
    [code] = store.glob("bentos/*/*/src")
    assert (code / "services/console_files/index.html").exists()
    assert {path.name for path in code.iterdir() if path.is_dir()} == {
        "shelfwise", "feature_repo", "services"
    }  # fmt: skip
    routes = json.loads((code.parent / "apis/schema.json").read_text())["routes"]
    assert {route["name"] for route in routes} >= CALLS.keys()
    assert "/v1/search" in yaml.safe_load((code.parent / "apis/openapi.yaml").read_text())["paths"]
    assert not list(store.glob("models/*"))


@pytest.mark.slow
def test_only_export_model_writes_to_the_store_and_a_model_needs_its_log(
    sample_settings, tmp_path, store
):
    settings = copy_of(sample_settings, tmp_path / "home")
    shelfwise(settings, "build", "--no-train")
    assert not store.exists()

    tag = shelfwise(settings, "export-model").stdout.strip()

    model = json.loads(run(*BENTOML, "models", "get", tag, "--output", "json"))
    release = Home(settings.home).current()
    assert model["metadata"]["release"] == release.name
    metrics = {name: metric["value"] for name, metric in model["metadata"]["metrics"].items()}
    assert metrics == {name: metric.value for name, metric in release.manifest.metrics.items()}
    folder = store / "models" / tag.replace(":", "/")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    with_new_log = Settings(home=folder, database_url=f"sqlite:///{tmp_path}/new.db")
    with FeedbackLog(with_new_log) as log, pytest.raises(ShelfwiseError, match="no feedback log"):
        log.erasure_count()


@pytest.mark.slow
def test_a_pinned_bento_answers_as_its_deleted_home_did(
    sample_settings, tmp_path, store, own_redis
):
    def fallback(reader_id):
        answer = bento.client.post("/v1/recommendations", json={"reader_id": reader_id})
        return answer.raise_for_status().json()["fallback"]

    def is_online(reader_id):
        [key_start] = wire.entity_keys("reader_id", [reader_id], "shelfwise_")
        return any(key.startswith(key_start) for key in redis_keys(own_redis.url, "*"))

    log = f"sqlite:///{tmp_path}/log.db"
    options = {"redis_url": own_redis.url, "database_url": log, "api_key": KEY}
    settings = copy_of(sample_settings, tmp_path / "home", admin_key="admin", **options)
    with served(settings) as home:
        home.client.headers["authorization"] = "Bearer admin"
        home.client.delete("/v1/readers/sim-1234").raise_for_status()
        expected = http_answers(home)
    tag = shelfwise(settings, "export-model").stdout.strip()
    model_files = [file for file in store.glob("models/**/*") if file.is_file()]
    assert any(b"sim-1235" in file.read_bytes() for file in model_files)
    assert not any(b"sim-1234" in file.read_bytes() for file in model_files)
    run(*BENTOML, "build", "--arg", "shelfwise_model=shelfwise:latest", cwd=ROOT)
    build(settings, train=False)
    assert shelfwise(settings, "export-model").stdout.strip() != tag
    shelfwise(settings, "erase", "sim-2")

    # Another machine: it has the libraries and the bento's archive, and nothing else.
    run(*BENTOML, "export", "shelfwise:latest", archive := tmp_path / "pinned.bento")
    shutil.rmtree(settings.home)
    shutil.rmtree(store)
    own_redis.client.flushall()
    run(*BENTOML, "import", archive)
    python = libraries_environment(tmp_path / "venv") / "bin/python"
    command = (python, "-m", "bentoml", "serve", "shelfwise:latest", "--host", "127.0.0.1")

    without_log = {k: v for k, v in variables(settings).items() if k != "SHELFWISE_DATABASE_URL"}
    refused = subprocess.run(
        [*command, "--port", str(free_port())], env=without_log, capture_output=True, text=True
    )
    assert refused.returncode
    assert "needs SHELFWISE_REDIS_URL, and SHELFWISE_DATABASE_URL" in refused.stderr

    with served(settings, command=command, cwd=tmp_path) as bento:
        assert http_answers(bento) == expected
        assert_stock_clients_work(bento)
        bento.client.headers["authorization"] = "Bearer admin"
        assert (fallback("sim-2"), is_online("sim-2")) == ("unknown_reader", False)
        assert (fallback("sim-3"), is_online("sim-3")) == (None, True)
        bento.client.delete("/v1/readers/sim-3").raise_for_status()
        assert (fallback("sim-3"), is_online("sim-3")) == ("unknown_reader", False)
        assert bento.client.get("/v1/search?q=tolkein").json()["did_you_mean"] == "tolkien"
        assert bento.client.get("/v1/console/status").status_code == 200
    assert not settings.home.exists()
