"""The stock `feast` and `bentoml` commands, as the docs describe them."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest
from feast import FeatureStore, RepoConfig

from route_calls import call
from running import command, copy_of, eventually, free_port, served, site_client, variables
from shelfwise import paths
from shelfwise.pipeline.publish import roll_back
from shelfwise.pipeline.streaming import StreamingWriter
from shelfwise.store.private_redis import private_redis, redis_program
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.snapshot import open_snapshot

BIN = Path(sys.executable).parent
FEAST = [BIN / "feast", "-c", paths.ROOT / "feature_repo"]


def emma(pages):
    return [{"book_id": "emma", "title": "Emma", "authors": "Jane Austen", "pages": pages}]


def feast(settings, *arguments):
    result = subprocess.run([*FEAST, *arguments], env=variables(settings), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()[-3000:]


def now():
    return datetime.now(UTC).isoformat()


@pytest.fixture
def url():
    with private_redis(redis_program()) as url:
        yield url


def stock_client(settings, url):
    """A Feast client with no Shelfwise plugins."""
    address = f"127.0.0.1:1,unix_socket_path={url.removeprefix('unix://')}"
    config = RepoConfig(
        project="shelfwise",
        provider="local",
        registry=str(settings.home / "feast" / "registry.db"),
        online_store={"type": "redis", "connection_string": address},
        entity_key_serialization_version=3,
    )
    return FeatureStore(config=config)


@pytest.mark.slow
def test_a_stock_client_follows_the_stable_project_and_never_sees_a_rolled_back_build(
    build_home, url
):
    def pages():
        response = client.get_online_features(["book:pages"], {"book_id": ["emma", "dune"]})
        return response.to_dict()["pages"]

    settings = build_home(emma(100), redis_url=url)
    feast(settings, "apply")
    feast(settings, "materialize-incremental", now())
    client = stock_client(settings, url)
    assert pages() == [100, None]

    build_home(
        [*emma(200), {"book_id": "dune", "title": "Dune", "pages": 600}], redis_url=url, train=False
    )
    feast(settings, "materialize-incremental", now())
    assert pages() == [200, 600]

    roll_back(settings)
    assert pages() == [100, None]
    feast(settings, "materialize", "1970-01-02", now())
    assert pages() == [100, None]
    with open_snapshot(settings) as snapshot:
        assert snapshot.values("book", ["emma"])[0]["pages"] == 100


@pytest.mark.slow
def test_feedback_reaches_the_stable_project(build_home, url):
    def readers_today():
        rows = {"work_id": [work_id]}
        answer = client.get_online_features(["work_activity:readers_1d"], rows).to_dict()
        return answer["readers_1d"]

    settings = build_home(emma(100), redis_url=url)
    feast(settings, "apply")
    feast(settings, "materialize-incremental", now())
    client = stock_client(settings, url)
    with open_snapshot(settings) as snapshot, RedisClient(url) as redis:
        [work_id] = snapshot.index.works.all()
        assert readers_today() == [None]
        call("feedback", snapshot, events=[{"reader_id": r, "book_id": "emma"} for r in "aab"])
        StreamingWriter(settings, snapshot.release, redis, snapshot.log).step()
    assert readers_today() == [2]


@pytest.mark.slow
def test_a_stock_client_loses_an_erased_reader_and_a_staging_copy_changes_nothing(
    build_home, url, tmp_path
):
    def books():
        response = client.get_online_features(["reader:book_ids"], {"reader_id": ["r1", "r2"]})
        return response.to_dict()["book_ids"]

    ratings = [{"reader_id": reader, "book_id": "emma"} for reader in ("r1", "r2")]
    settings = build_home(emma(100), ratings, redis_url=url, admin_key="admin")
    feast(settings, "apply")
    feast(settings, "materialize-incremental", now())
    client, staging = (
        stock_client(settings, url),
        copy_of(settings, tmp_path / "copy", redis_url=url),
    )

    with site_client(settings) as service:
        service.delete("/v1/readers/r1", headers={"authorization": "Bearer admin"})
        assert books() == [None, ["emma"]]
        feast(settings, "materialize", "1970-01-02", now())
        assert books() == [None, ["emma"]]

        assert command(staging, "erase", "r2").exit_code == 0
        feast(staging, "apply")
        with pytest.raises(AssertionError, match="which is being served"):
            feast(staging, "materialize", "1970-01-02", now())
        assert books() == [None, ["emma"]]


@contextmanager
def feast_server(settings, command, probe):
    port = free_port()
    arguments = [*FEAST, command, "--host", "127.0.0.1", "--port", str(port)]
    process = psutil.Popen(arguments, env=variables(settings))

    def responds():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return client.get(probe).status_code == 200
        return False

    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            eventually(responds, seconds=120)
            yield client
    finally:
        for member in [process, *process.children(recursive=True)]:
            member.kill()
        process.wait()


@pytest.mark.slow
def test_feast_serve_and_ui(build_home, url):
    settings = build_home(emma(100), redis_url=url)
    feast(settings, "apply")
    feast(settings, "materialize", "1970-01-02", now())
    with feast_server(settings, "serve", "/health") as client:
        request = {"features": ["book:pages"], "entities": {"book_id": ["emma"]}}
        assert client.post("/get-online-features", json=request).json()["results"][1]["values"] == [
            100
        ]
    with feast_server(settings, "ui", "/") as client:
        assert "shelfwise" in client.get("/projects-list.json").text


def test_stock_bentoml_serves_one_service_and_checks_the_host_header(sample_settings, tmp_path):
    command = [BIN / "bentoml", "serve", "ratings:Ratings", "--host", "127.0.0.1"]
    command += ["--working-dir", paths.ROOT / "services"]
    environment = variables(sample_settings) | {"BENTOML_HOME": str(tmp_path)}
    request = {"books": [{"book_id": "dune"}]}
    with served(sample_settings, command=command, env=environment) as server:
        response = server.client.post("/v1/ratings/predict", json=request)
        wrong_host = server.client.post(
            "/v1/ratings/predict", json=request, headers={"host": "a.b"}
        )
        assert server.client.get("/livez").status_code == 200
        assert "shelfwise_requests_total" in server.client.get("/metrics").text
    assert 1 < response.json()["predictions"][0]["predicted_rating"] < 5
    assert wrong_host.status_code == 403
