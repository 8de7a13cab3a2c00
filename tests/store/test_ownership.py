"""Homes that share a Redis, and a Redis that is short of memory."""

import logging
import shutil
import subprocess
import time

import pytest

from running import build, command, copy_of, eventually, redis_keys, site_client
from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.store.materialize import drop_unused
from shelfwise.store.redis_client import RedisClient

BOOKS = [{"book_id": "emma", "title": "Emma"}, {"book_id": "dune", "title": "Dune"}]
RATINGS = [{"reader_id": "r1", "book_id": "emma", "rating": 4}]


def test_a_copy_of_a_home_never_touches_the_keys_of_the_original(build_home, own_redis, tmp_path):
    production = build_home(BOOKS, RATINGS, redis_url=own_redis.url)
    project = Home(production.home).current().project
    keys = set(redis_keys(own_redis.url, f"*{project}"))
    staging = copy_of(production, tmp_path / "staging", redis_url=own_redis.url)

    assert command(staging, "erase", "r1").exit_code == 0
    for _ in range(2):
        build(staging, train=False)
    assert set(redis_keys(own_redis.url, f"*{project}")) == keys

    with site_client(staging) as client:
        for _ in range(2):
            build(production, train=False)
        assert client.post("/v1/recommendations", json={"reader_id": "r1"}).status_code == 200
        assert command(staging, "doctor").exit_code == 0


def test_a_release_stays_in_redis_while_a_service_serves_it(build_home, own_redis):
    settings = build_home(BOOKS, RATINGS, redis_url=own_redis.url)
    served = Home(settings.home).current()
    with site_client(settings), RedisClient(own_redis.url) as redis:
        keys = set(redis_keys(own_redis.url, f"*{served.project}"))
        # As a build would in a disk snapshot of this home, once it has pruned the release.
        drop_unused(Home(settings.home), redis, keep=[])
        assert set(redis_keys(own_redis.url, f"*{served.project}")) == keys


def test_a_restored_home_clears_the_keys_of_the_one_it_replaces(build_home, own_redis, tmp_path):
    settings = build_home(BOOKS, RATINGS, redis_url=own_redis.url)
    build(settings, train=False)
    keys = own_redis.client.dbsize()
    shutil.copytree(settings.home, tmp_path / "backup", symlinks=True)
    shutil.rmtree(settings.home)
    (tmp_path / "backup").rename(settings.home)

    for _ in range(2):
        build(settings, train=False)

    assert own_redis.client.dbsize() == keys


@pytest.fixture
def home_with_capacity(sample_settings, own_redis, tmp_path):
    """Returns a built home whose Redis has enough `maxmemory` for the given number of releases."""

    def home_with_capacity(releases):
        def used_memory():
            return own_redis.client.info("memory")["used_memory"]

        settings = copy_of(sample_settings, tmp_path / "home", redis_url=own_redis.url)
        empty = used_memory()
        assert command(settings, "materialize").exit_code == 0
        first = used_memory()
        build(settings, train=False)
        size = used_memory() - first
        own_redis.client.config_set("maxmemory", int(empty + releases * size) + 400_000)
        return settings

    return home_with_capacity


def test_the_keys_of_a_killed_build_are_deleted_before_the_next_fill(
    home_with_capacity, own_redis, monkeypatch
):
    def killed(*_):
        raise KeyboardInterrupt

    settings, filled = home_with_capacity(3.5), len(own_redis.client.keys("filled:*"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Home, "add_release", killed)
        build(settings, train=False)
    assert len(own_redis.client.keys("filled:*")) == filled + 1
    assert "next build deletes" in command(settings, "doctor").stdout

    build(settings, train=False)

    assert len(own_redis.client.keys("filled:*")) == 2


def test_a_redis_with_no_room_fails_the_build_cleanly_and_doctor_says_so(
    home_with_capacity, own_redis
):
    settings, keys = home_with_capacity(2.1), own_redis.client.dbsize()
    with pytest.raises(ShelfwiseError, match="Redis is out of memory"):
        build(settings, train=False)
    assert own_redis.client.dbsize() == keys
    assert "no room for three releases" in command(settings, "doctor").stdout


def test_the_keys_of_an_idle_copy_are_deleted_when_redis_is_full(
    home_with_capacity, own_redis, tmp_path
):
    moved = copy_of(home_with_capacity(2.1), tmp_path / "elsewhere", redis_url=own_redis.url)
    build(moved, train=False)
    assert own_redis.client.keys("filled:*") == [
        f"filled:{Home(moved.home).current().project}".encode()
    ]


@pytest.mark.slow
def test_a_refill_that_fails_backs_off_and_the_log_says_why(
    sample_settings, own_redis, tmp_path, caplog, monkeypatch
):
    def recording_popen(arguments, **options):
        starts.append(time.monotonic())
        return popen(arguments, **options)

    settings = copy_of(sample_settings, tmp_path / "home", redis_url=own_redis.url)
    starts, popen = [], subprocess.Popen
    with site_client(settings) as client, caplog.at_level(logging.ERROR, "shelfwise"):
        monkeypatch.setattr(subprocess, "Popen", recording_popen)
        own_redis.client.flushall()
        own_redis.client.config_set("maxmemory", 1)

        eventually(lambda: "Redis is out of memory" in caplog.text, seconds=30)
        assert "The next is in 8 s" in caplog.text
        own_redis.client.config_set("maxmemory", 0)
        eventually(lambda: client.get("/readyz").status_code == 200)
    assert len(starts) == 2
    assert starts[1] - starts[0] >= 8


@pytest.mark.parametrize("option", ["ssl=false", "decode_responses=True"])
def test_a_redis_url_may_have_options_meant_for_other_applications(build_home, own_redis, option):
    settings = build_home(BOOKS, RATINGS, redis_url=f"{own_redis.url}?{option}")
    for _ in range(2):
        build(settings, train=False)
    assert command(settings, "doctor").exit_code == 0


def test_an_unknown_option_in_a_redis_url_is_named():
    with pytest.raises(InputError, match="option 'colour'"):
        RedisClient("redis://127.0.0.1:1/0?colour=red")
