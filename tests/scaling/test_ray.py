"""Each command that can run on Ray gives the same result as on one machine."""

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


def ray_environment(cluster, settings):
    ray = RAY_ON_LOOPBACK | {"SHELFWISE_RAY_ADDRESS": cluster.address}
    return variables(settings) | ray


def run_and_kill_a_worker(cluster, settings, *arguments):
    def kill_one():
        assert command.poll() is None, "The command ended before any worker ran"
        for worker in cluster.busy_workers():
            with suppress(psutil.NoSuchProcess):
                worker.kill()
                return True
        return False

    eventually(lambda: not cluster.busy_workers())
    with subprocess.Popen(
        [*SHELFWISE, *arguments], env=ray_environment(cluster, settings)
    ) as command:
        eventually(kill_one)
    assert command.returncode == 0


def redis_hashes(settings):
    """The hashes of the current release, by their keys without the project's name."""
    project = Home(settings.home).current().project.encode()
    redis = RedisClient(settings.redis_url.get_secret_value()).redis_py
    keys = redis.scan_iter(b"*" + project, _type="hash")
    return {key.removesuffix(project): redis.hgetall(key) for key in keys}


def test_materializing(cluster, sample_settings, tmp_path):
    with private_redis(redis_program()) as local_url, private_redis(redis_program()) as ray_url:
        local = copy_of(sample_settings, tmp_path / "local", redis_url=local_url)
        shelfwise(local, "materialize")
        settings = copy_of(sample_settings, tmp_path / "ray", redis_url=ray_url)
        run_and_kill_a_worker(cluster, settings, "materialize")
        assert redis_hashes(settings) == redis_hashes(local)
        assert len(redis_hashes(local)) > 1000


def test_historical_retrieval(cluster, sample_settings, snapshot, tmp_path):
    rows, local, on_ray = (tmp_path / f"{name}.parquet" for name in ("rows", "local", "ray"))
    events = snapshot.release.catalogue().events[["reader_id", "book_id"]]
    pd.concat([events, pd.DataFrame({"book_id": ["unheard-of", None]})]).to_parquet(rows)
    command = ["training-set", "ranker", "work:series", "--rows", rows, "-o"]
    shelfwise(sample_settings, *command, local)
    run_and_kill_a_worker(cluster, sample_settings, *command, on_ray)
    pd.testing.assert_frame_equal(pd.read_parquet(on_ray), pd.read_parquet(local))
    assert len(pd.read_parquet(on_ray)) == len(events) + 2


def test_recommending_for_all_readers(cluster, sample_settings, tmp_path):
    shelfwise(sample_settings, "recommend", "--all", "-o", local := tmp_path / "local.csv")
    on_ray = tmp_path / "ray.csv"
    run_and_kill_a_worker(cluster, sample_settings, "recommend", "--all", "-o", on_ray)
    assert on_ray.read_text() == local.read_text()
    assert len(local.read_text().splitlines()) > 1000


def test_a_workers_error_reaches_the_user_as_one_line(cluster, sample_settings):
    command = [*SHELFWISE, "recommend", "--all", "--model", "astrology"]
    result = subprocess.run(
        command, env=ray_environment(cluster, sample_settings), capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Error: There is no model 'astrology'.")
    assert "Traceback" not in result.stderr
