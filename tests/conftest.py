"""Real parts for the tests: a Redis, built homes, and the services on one of them."""

import os
import signal
import subprocess
import tempfile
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


def pytest_configure(config):
    """The developer's own home, Redis and keys are none of the tests' business."""
    for name in list(os.environ):
        if name.startswith("SHELFWISE_") and name != "SHELFWISE_TEST_DATA":
            del os.environ[name]
    os.environ["SHELFWISE_TEXT__MODEL"] = "none"  # Tests of text features name the model.
    bentoml_home = tempfile.TemporaryDirectory(prefix="bentoml-")
    config.add_cleanup(bentoml_home.cleanup)
    os.environ["BENTOML_HOME"] = bentoml_home.name
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # as the command does
    # A shell's background job ignores SIGINT, and the servers that tests interrupt would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)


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
    from running import build

    settings = Settings(home=tmp_path_factory.mktemp("home"), redis_url=redis_url)
    build(settings, [str(sample_source)])
    return settings


@pytest.fixture(scope="session")
def snapshot(sample_settings):
    from shelfwise.store.snapshot import open_snapshot

    with open_snapshot(sample_settings) as snapshot:
        yield snapshot


@pytest.fixture(scope="session", params=["direct", "bentoml"])
def direct_dispatch(request):
    """The tests that use it run through both ways of dispatching a request."""
    return request.param == "direct"


@pytest.fixture(scope="session")
def client(sample_settings, direct_dispatch):
    from running import site_client, with_serving

    with site_client(with_serving(sample_settings, direct_dispatch=direct_dispatch)) as client:
        yield client


@pytest.fixture
def build_home(tmp_path, redis_url):
    """Writes rows (dicts) as plain files and builds them. Each call rebuilds the same home."""
    from running import build, write_rows

    def build_home(books, ratings=(), readers=(), train=True, force=True, **overrides):
        source = tmp_path / "source"
        source.mkdir(exist_ok=True)
        for name, rows in {"books": books, "ratings": ratings, "readers": readers}.items():
            (path := source / f"{name}.csv").unlink(missing_ok=True)
            if rows:
                write_rows(path, rows)
        settings = Settings(**{"home": tmp_path / "home", "redis_url": redis_url, **overrides})
        build(settings, [str(source)], train, force=force)
        return settings

    return build_home


@pytest.fixture
def own_redis(tmp_path):
    from clusters import KillableRedis

    server = KillableRedis(tmp_path)
    server.start()
    yield server
    server.kill()


@pytest.fixture
def read_only(tmp_path):
    """`tmp_path`, mounted again read-only."""
    (view := tmp_path / "view").mkdir()
    if subprocess.run(["mount", "-o", "bind,ro", tmp_path, view], capture_output=True).returncode:
        pytest.skip("Only root on Linux can mount a folder read-only")
    yield view
    subprocess.run(["umount", "--lazy", view], check=True)


@pytest.fixture(scope="session")
def postgresql():
    from databases import running_postgresql

    with running_postgresql() as database:
        yield database


@pytest.fixture(scope="session")
def pgbouncer(postgresql):
    from databases import running_pgbouncer

    with running_pgbouncer(postgresql) as database:
        yield database


@pytest.fixture(scope="session")
def mariadb():
    from databases import running_mariadb

    with running_mariadb() as database:
        yield database


@pytest.fixture(scope="session")
def mysql():
    from databases import running_mysql

    with running_mysql() as database:
        yield database


@pytest.fixture
def log_database(request):
    """The database server that the parameter names, with no feedback log before or after."""
    from databases import execute

    database = request.getfixturevalue(request.param)
    yield database
    execute(database.engine, "DROP TABLE IF EXISTS shelfwise_feedback, shelfwise_erasures")
