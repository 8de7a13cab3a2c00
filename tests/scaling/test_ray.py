"""Each command that Ray can spread gives what it gives on one machine."""

import subprocess
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from clusters import RAY_ON_LOOPBACK, ray_cluster
from running import SHELFWISE, copy_of, eventually, shelfwise, variables
from shelfwise.home.folder import Home
from shelfwise.store.private_redis import private_redis, redis_program
from shelfwise.store.redis_client import RedisClient

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ray_cluster(tmp_path_factory.mktemp("ray")) as cluster:
        yield cluster


def on_ray(cluster, settings):
    ray = RAY_ON_LOOPBACK | {"SHELFWISE_RAY_ADDRESS": cluster.address}
    return variables(settings) | ray


def despite_a_killed_worker(cluster, settings, *arguments):
    def kill_one():
        assert command.poll() is None, "The command ended before any worker ran"
        for worker in cluster.busy_workers():
            with suppress(psutil.NoSuchProcess):
                worker.kill()
                return True
        return False

    eventually(lambda: not cluster.busy_workers())
    with subprocess.Popen([*SHELFWISE, *arguments], env=on_ray(cluster, settings)) as command:
        eventually(kill_one)
    assert command.returncode == 0


def contents(settings):
    """The hashes of the current release, by their keys without the project's name."""
    project = Home(settings.home).current().project.encode()
    redis = RedisClient(settings.redis_url.get_secret_value()).stock
    keys = redis.scan_iter(b"*" + project, _type="hash")
    return {key.removesuffix(project): redis.hgetall(key) for key in keys}


def test_materializing(cluster, sample_settings, tmp_path):
    with private_redis(redis_program()) as here, private_redis(redis_program()) as on_cluster:
        shelfwise(
            local := copy_of(sample_settings, tmp_path / "here", redis_url=here), "materialize"
        )
        settings = copy_of(sample_settings, tmp_path / "spread", redis_url=on_cluster)
        despite_a_killed_worker(cluster, settings, "materialize")
        assert contents(settings) == contents(local)
        assert len(contents(local)) > 1000


def test_historical_retrieval(cluster, sample_settings, snapshot, tmp_path):
    rows, here, on_cluster = (tmp_path / f"{name}.parquet" for name in ("rows", "here", "spread"))
    events = snapshot.release.catalogue().events[["reader_id", "book_id"]]
    pd.concat([events, pd.DataFrame({"book_id": ["unheard-of", None]})]).to_parquet(rows)
    command = ["training-set", "ranker", "work:series", "--rows", rows, "-o"]
    shelfwise(sample_settings, *command, here)
    despite_a_killed_worker(cluster, sample_settings, *command, on_cluster)
    pd.testing.assert_frame_equal(pd.read_parquet(on_cluster), pd.read_parquet(here))
    assert len(pd.read_parquet(on_cluster)) == len(events) + 2


def test_every_readers_list(cluster, sample_settings, tmp_path):
    shelfwise(sample_settings, "recommend", "--all", "-o", here := tmp_path / "here.csv")
    on_cluster = tmp_path / "spread.csv"
    despite_a_killed_worker(cluster, sample_settings, "recommend", "--all", "-o", on_cluster)
    assert on_cluster.read_text() == here.read_text()
    assert len(here.read_text().splitlines()) > 1000


def test_a_workers_error_reaches_the_user_as_one_line(cluster, sample_settings):
    command = [*SHELFWISE, "recommend", "--all", "--model", "astrology"]
    done = subprocess.run(
        command, env=on_ray(cluster, sample_settings), capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: There is no model 'astrology'.")
    assert "Traceback" not in done.stderr
