"""Real servers, with things going wrong around them."""

import itertools
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest
import trustme

from running import (
    SHELFWISE,
    build,
    copy_of,
    eventually,
    free_port,
    served,
    shelfwise,
    site_client,
    variables,
    with_serving,
)
from shelfwise.home.folder import Home
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.pipeline.publish import roll_back
from shelfwise.store import wire
from shelfwise.store.snapshot import open_snapshot


@pytest.fixture
def settings(sample_settings, own_redis, tmp_path):
    return copy_of(sample_settings, tmp_path / "home", redis_url=own_redis.url)


def recommend(client, reader="sim-1", **options):
    return client.post("/v1/recommendations", json={"reader_id": reader}, **options)


@contextmanager
def repeating(action, threads=2):
    """Call `action(n)` again and again meanwhile. Yields the growing list of its results."""
    results, numbers, stop = [], itertools.count(), threading.Event()

    def work():
        while not stop.wait(0.01):
            results.append(action(next(numbers)))

    with ThreadPoolExecutor(threads) as pool:
        workers = [pool.submit(work) for _ in range(threads)]
        try:
            yield results
        finally:
            stop.set()
    for worker in workers:
        worker.result()


def size_of(folder):
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({stat.st_ino: stat.st_size for stat in files}.values())


@pytest.mark.slow
def test_ten_publishes_and_rollbacks_under_load_fail_no_request_and_do_not_pile_up(
    settings, own_redis
):
    sizes = []
    with served(settings) as server:
        client = server.client
        with ThreadPoolExecutor(20) as pool:  # the very first requests, all at once
            first = list(pool.map(lambda _: recommend(client), range(20)))
        with repeating(lambda _: recommend(client)) as answers:
            for turn in range(15):
                release = roll_back(settings) if turn % 3 == 2 else build(settings, train=False)
                eventually(lambda: recommend(client).json()["release"] == release.name)  # noqa: B023
                sizes.append((own_redis.client.dbsize(), size_of(settings.home)))

    assert {answer.status_code for answer in first + answers} == {200}
    assert len({answer.json()["release"] for answer in answers}) > 5
    assert sizes[-1][0] == sizes[2][0]
    assert sizes[-1][1] < 1.05 * sizes[2][1]


def test_no_acknowledged_event_is_lost_when_the_service_and_redis_are_killed(settings, own_redis):
    def post(n):
        event = {"reader_id": "busy", "book_id": f"book-{n}", "rating": 4}
        with suppress(httpx.TransportError):
            answer = server.client.post("/v1/feedback", json={"events": [event]}, headers=fresh)
            if answer.status_code == 200:
                return event["book_id"]
        return None

    fresh = {"connection": "close"}  # each request may go to either worker
    with served(settings, "--workers", 2) as server:
        event = {"reader_id": "newcomer", "book_id": "dune", "rating": 5}
        server.client.post("/v1/feedback", json={"events": [event]}).raise_for_status()
        for _ in range(20):
            answer = recommend(server.client, "newcomer", headers=fresh).json()
            assert answer["fallback"] is None
            assert "dune" not in [item["book_id"] for item in answer["items"]]

        with repeating(post, threads=4) as acknowledged:
            eventually(lambda: len(acknowledged) > 100)
            own_redis.kill()
            before = len(acknowledged)
            eventually(lambda: len(acknowledged) > before + 10)
            server.kill()

    with FeedbackLog(settings) as log:
        logged = {entry.book_id for entry in log.entries(["busy"], None)}
    assert len(set(acknowledged)) > 100
    assert set(acknowledged) - {None} <= logged


def test_the_service_outlives_a_dead_frozen_emptied_or_evicting_redis(
    settings, own_redis, direct_dispatch
):
    def recovers():
        answer = recommend(client)
        assert answer.status_code == 503 or answer.json() == expected
        return answer.status_code == 200 and client.get("/readyz").status_code == 200

    def fails():
        eventually(lambda: client.get("/readyz").status_code == 503)
        assert recommend(client).json()["error"]["code"] == "store_unavailable"

    with site_client(with_serving(settings, direct_dispatch=direct_dispatch)) as client:
        expected = recommend(client).json()

        own_redis.process.send_signal(signal.SIGSTOP)
        fails()
        own_redis.process.send_signal(signal.SIGCONT)
        eventually(recovers)

        own_redis.kill()
        fails()
        own_redis.start()
        eventually(recovers)

        project = Home(settings.home).current().project
        assert own_redis.client.delete(*wire.entity_keys("reader_id", ["sim-1"], project))
        assert recommend(client).status_code == 503
        eventually(recovers)


def test_an_overloaded_worker_refuses_and_a_slow_redis_holds_up_nothing_else(
    sample_settings, own_redis, tmp_path, direct_dispatch
):
    limits = {"max_pending_requests": 4, "timeout_seconds": 60, "direct_dispatch": direct_dispatch}
    settings = copy_of(sample_settings, tmp_path / "home", redis_url=own_redis.url, serving=limits)
    with served(settings, "--service", "recommendations") as server, ThreadPoolExecutor(8) as pool:
        client = server.client
        assert client.post("/v1/ratings/predict", json={}).status_code == 404
        own_redis.process.send_signal(signal.SIGSTOP)
        try:
            waiting = [pool.submit(recommend, client) for _ in range(3)]
            assert client.get("/v1/search", params={"q": "dune"}).status_code == 200
            waiting += [pool.submit(recommend, client) for _ in range(4)]
            eventually(lambda: sum(future.done() for future in waiting) == 3)
        finally:
            own_redis.process.send_signal(signal.SIGCONT)
        assert sorted(future.result().status_code for future in waiting) == [200] * 4 + [429] * 3


def test_redis_is_reached_over_tls(sample_settings, own_redis, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "me.pem"
    )
    own_redis.kill()
    own_redis.start(
        *("--tls-port", str(port), "--tls-auth-clients", "no"),
        *("--tls-cert-file", "me.pem", "--tls-key-file", "me.pem"),
    )
    url = f"rediss://:12e3%2Cx@127.0.0.1:{port}/0?ssl_ca_certs={ca}"
    with open_snapshot(copy_of(sample_settings, tmp_path / "home", redis_url=url)) as snapshot:
        assert len(snapshot.history("sim-1").works) > 0


@pytest.mark.slow
def test_a_build_killed_at_any_stage_leaves_the_old_release_serving(settings, own_redis):
    stages = (
        "Importing",
        "Computing features",
        "Training ratings",
        "Training rec",
        "Materializing",
    )
    with site_client(settings) as client:
        expected = recommend(client).json()
        keys = own_redis.client.dbsize()
        for stage in stages:
            command, options = [*SHELFWISE, "build"], {"stderr": subprocess.PIPE, "text": True}
            with subprocess.Popen(command, env=variables(settings), **options) as process:
                assert any(line.startswith(stage) for line in process.stderr)
                if stage == "Materializing":
                    eventually(lambda: own_redis.client.dbsize() > keys)
                process.kill()
            assert Home(settings.home).current_name() == expected["release"]
            assert recommend(client).json() == expected

        release = build(settings, train=False)

        eventually(lambda: recommend(client).json()["release"] == release.name)
    assert not [*settings.home.glob("scratch-*"), *settings.home.glob("draft")]
    assert own_redis.client.dbsize() == 2 * keys - 3  # one list of owners serves both, and no lease


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("Only root on Linux can mount a small disk to fill")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_fails_the_build_and_not_the_service(sample_settings, own_redis, small_disk):
    settings = copy_of(sample_settings, small_disk / "home", redis_url=own_redis.url)
    with site_client(settings) as client:
        expected = recommend(client).json()
        with suppress(OSError), (ballast := small_disk / "ballast").open("wb", 0) as file:
            while True:
                file.write(bytes(65536))

        failed = shelfwise(settings, "build", "--no-train", check=False)

        assert failed.returncode == 1
        assert "No space left" in failed.stderr.splitlines()[-1]
        assert "Traceback" not in failed.stderr
        assert recommend(client).json() == expected
        ballast.unlink()
        release = build(settings, train=False)
        eventually(lambda: recommend(client).json()["release"] == release.name)
