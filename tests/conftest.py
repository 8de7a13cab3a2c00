"""Real parts for the tests: a Redis, built homes, and the services on one of them."""

import csv
import os
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from clusters import redis_cluster
from shelfwise.settings import Settings
from shelfwise.store.private_redis import private_redis, redis_program

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="share a Redis Cluster, not one Redis")


def pytest_configure():
    """The developer's own home, Redis and keys are none of the tests' business."""
    for name in list(os.environ):
        if name.startswith("SHELFWISE_") and name != "SHELFWISE_TEST_DATA":
            del os.environ[name]
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # as the command does


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("SHELFWISE_TEST_DATA")):
        pytest.skip("SHELFWISE_TEST_DATA does not name the folder of real data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def redis_url(pytestconfig, tmp_path_factory):
    program = redis_program()
    assert program, "No redis-server is on PATH. `make test` installs one."
    if pytestconfig.getoption("cluster"):
        with redis_cluster(tmp_path_factory.mktemp("cluster")) as nodes:
            yield nodes[0].url
    else:
        with private_redis(program) as url:
            yield url


@pytest.fixture(scope="session")
def sample_source(tmp_path_factory):
    from shelfwise.sample import write_sample

    return write_sample(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="session")
def sample_settings(tmp_path_factory, sample_source, redis_url):
    """A home with the sample published. Tests must leave it as it is."""
    from shelfwise.releases.build import build

    settings = Settings(home=tmp_path_factory.mktemp("home"), redis_url=redis_url)
    build(settings, [str(sample_source)])
    return settings


@pytest.fixture(scope="session")
def snapshot(sample_settings):
    from shelfwise.serving.live import open_snapshot

    with open_snapshot(sample_settings) as snapshot:
        yield snapshot


@pytest.fixture(scope="session")
def client(sample_settings):
    from running import site_client

    with site_client(sample_settings) as client:
        yield client


@pytest.fixture
def build_home(tmp_path, redis_url):
    """Writes rows (dicts) as plain files and builds them. Each call rebuilds the same home."""
    from shelfwise.releases.build import build

    def build_home(books, ratings=(), readers=(), train=True, force=True, **overrides):
        source = tmp_path / "source"
        source.mkdir(exist_ok=True)
        for name, rows in {"books": books, "ratings": ratings, "readers": readers}.items():
            (path := source / f"{name}.csv").unlink(missing_ok=True)
            if rows:
                with path.open("w", newline="", encoding="utf-8") as file:
                    writer = csv.DictWriter(file, list({key: 0 for row in rows for key in row}))
                    writer.writeheader()
                    writer.writerows(rows)
        settings = Settings(**{"home": tmp_path / "home", "redis_url": redis_url, **overrides})
        build(settings, [str(source)], train, force=force)
        return settings

    return build_home
