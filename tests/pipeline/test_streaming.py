"""The streaming writer: its values equal the next build's, whatever happens to it meanwhile."""

import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import sqlalchemy as sql

import shelfwise
from route_calls import call, ids, recommend
from running import build, copy_of, eventually, redis_keys, served
from running import shelfwise as run_shelfwise
from shelfwise.log import follower
from shelfwise.log.database import ENTRIES
from shelfwise.log.entries import Entry
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.pipeline.streaming import StoreChangedError, StreamingWriter
from shelfwise.settings import Settings
from shelfwise.store.interfaces import FeatureRequest, NotFilledError
from shelfwise.store.online import STREAMED_VIEWS
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.snapshot import open_snapshot

QUIET = "emma"


@pytest.fixture
def settings(sample_settings, own_redis, tmp_path):
    return copy_of(sample_settings, tmp_path / "home", redis_url=own_redis.url, admin_key="admin")


def writer_of(snapshot):
    url = snapshot.settings.redis_url
    client = url and RedisClient(url.get_secret_value())
    return StreamingWriter(snapshot.settings, snapshot.release, client, snapshot.log)


def stored_values(snapshot, index):
    """The serialized values of the streamed views, for each entity of `index` that has any."""
    found = {}
    for view in map(snapshot.release.layout.views.get, STREAMED_VIEWS):
        for entity in index.ids[view.join_key].all():
            try:
                request = FeatureRequest(view.join_key, [entity], view.features)
                [found[view.name, entity]] = snapshot.backend.read([request])
            except NotFilledError:
                continue
    return found


def random_feedback(snapshot, rng):
    books, now = snapshot.index.books.all(), time.time()
    readers = [f"{kind}-{n}" for kind in ("sim", "new") for n in range(1, 12)]
    events = [
        {
            "reader_id": rng.choice(readers),
            "book_id": rng.choice([*books[:40], "not-listed"]),
            "rating": rng.choice([None, 1, 5]),
            "timestamp": now - 86_400 * rng.choice([0, 0, 0.5, 3, 20, 900]),
            "remove": rng.random() < 0.2,
        }
        for _ in range(rng.randint(1, 40))
    ]
    call("feedback", snapshot, events=events + events[:5])


@pytest.mark.parametrize("store", ["redis", "sqlite"])
def test_streamed_values_equal_the_next_builds(settings, store, monkeypatch):
    if store == "sqlite":
        monkeypatch.setenv("PATH", "")
        settings = settings.model_copy(update={"redis_url": None})
    rng = random.Random(0)
    with open_snapshot(settings) as live:
        writer = writer_of(live)
        for turn in range(12):
            random_feedback(live, rng)
            if turn in (4, 9):
                call("erase", live, id=("sim-500", "new-500")[turn > 4])
            if turn == 8:
                call("feedback", live, events=[{"reader_id": "new-500", "book_id": QUIET}])
            if turn % 5 == 1:
                writer = writer_of(live)
            writer.step()
        built = build(settings, train=False)
        streamed = stored_values(live, built.index)
        assert ("reader", "new-1") in streamed
        live.features.refresh()
        trending = recommend(live, model="trending", n=30)["items"]
    with open_snapshot(settings) as rebuilt:
        assert streamed == stored_values(rebuilt, built.index)
        scores = [item["score"] for item in recommend(rebuilt, model="trending", n=30)["items"]]
        assert [item["score"] for item in trending] == scores


def test_a_replaced_writer_undoes_what_the_log_no_longer_holds(settings, own_redis):
    with open_snapshot(settings) as snapshot:
        before = stored_values(snapshot, snapshot.index)
        call("feedback", snapshot, events=[{"reader_id": "passing", "book_id": QUIET}])
        (first := writer_of(snapshot)).step()
        assert stored_values(snapshot, snapshot.index) != before

        run_shelfwise(settings, "erase", "passing")
        assert not [key for key in redis_keys(own_redis.url, "*") if b"passing" in key]
        writer_of(snapshot).step()
        assert stored_values(snapshot, snapshot.index) == before
        with pytest.raises(StoreChangedError):
            first.step()


def test_cached_rows_follow_the_stream(settings):
    def readers_today():
        snapshot.features.refresh()
        keys = snapshot.index.keys_of_works(snapshot.index.works_of([QUIET]))
        return snapshot.features.matrix("work_activity:readers_1d", keys)[0, 0]

    with open_snapshot(settings) as snapshot:
        writer, _ = writer_of(snapshot), readers_today()
        for count, steps in ((1, 1), (2, 1), (4, 2)):  # Two steps: the worker misses a version.
            for reader in range(count - steps, count):
                call("feedback", snapshot, events=[{"reader_id": reader, "book_id": QUIET}] * 2)
                writer.step()
            assert readers_today() >= count
            assert (
                readers_today()
                == snapshot.values("work_activity", [work_of(snapshot)])[0]["readers_1d"]
            )


def work_of(snapshot):
    return snapshot.index.works[snapshot.index.work_of_listed(QUIET)]


@pytest.mark.parametrize("log_database", ["postgresql", "mysql"], indirect=True)
def test_an_entry_that_commits_late_is_found(sample_settings, snapshot, log_database, monkeypatch):
    monkeypatch.setattr(follower, "LATE_COMMIT_SECONDS", 0)
    settings = Settings(home=sample_settings.home, database_url=log_database.text)
    late = {"reader_id": "late", "book_id": QUIET, "time": 1.0, "remove": False}
    with FeedbackLog(settings) as log:
        following = follower.LogFollower(log, snapshot.release)
        assert log.is_empty()
        with log_database.engine.execution_options(isolation_level="READ COMMITTED").begin() as db:
            db.execute(sql.insert(ENTRIES), late)
            log.append([Entry("prompt", QUIET, None, 2.0, False)], None)
            assert following.changed_readers() == {"prompt"}
        assert "late" in following.changed_readers()


def test_positions_that_an_erasure_frees_are_read_again(settings):
    with open_snapshot(settings) as snapshot:
        following = follower.LogFollower(snapshot.log, snapshot.release)
        call("feedback", snapshot, events=[{"reader_id": r, "book_id": QUIET} for r in "ab"])
        following.changed_readers()
        snapshot.log.erase("b")
        call("feedback", snapshot, events=[{"reader_id": "c", "book_id": QUIET}])
        assert following.changed_readers() == {"b", "c"}


@pytest.mark.slow
def test_a_burst_trends_through_kills_a_flush_and_a_publish(settings, own_redis):
    def take(readers):
        events = [{"reader_id": f"fan-{n}", "book_id": QUIET} for n in readers]
        server.client.post("/v1/feedback", json={"events": events * 2}).raise_for_status()

    def feast_count():
        rows = [{"work_id": work_id}]
        store = shelfwise.feature_store(settings)
        return store.get_online_features(["work_activity:readers_1d"], rows).to_dict()[
            "readers_1d"
        ][0]

    def leads_on_every_worker():
        body, fresh = {"model": "trending", "n": 1}, {"connection": "close"}
        answers = [
            server.client.post("/v1/recommendations", json=body, headers=fresh) for _ in range(8)
        ]
        return all(a.is_success and a.json()["items"][0]["work_id"] == work_id for a in answers)

    def writers():
        children = server.process.children(recursive=True)
        return [p for p in children if p.status() != "zombie" and "streaming" in str(p.cmdline())]

    def load():
        while not stop.wait(0.01):
            server.client.post("/v1/recommendations", json={"reader_id": "sim-1"})

    with open_snapshot(settings) as snapshot:
        work_id = work_of(snapshot)
        assert QUIET not in ids(recommend(snapshot, model="trending", n=1))
    stop = Event()
    with (
        served(settings, "--workers", 2, stdout=subprocess.DEVNULL) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        loading = pool.submit(load)
        try:
            take(range(60))
            eventually(leads_on_every_worker)
            # Any other reader of the sample's last day is counted too.
            others = feast_count() - 60
            assert 0 <= others < 5
        finally:
            stop.set()
        loading.result()

        [writer] = writers()
        writer.kill()
        take(range(50, 70))
        eventually(lambda: feast_count() == others + 70)

        [writer] = writers()
        writer.parent().kill()
        eventually(lambda: [p for p in writers() if p != writer])
        own_redis.client.flushall()
        eventually(lambda: feast_count() == others + 70)

        build(settings, train=False)
        take(range(70, 75))
        eventually(lambda: feast_count() == others + 75)
        eventually(lambda: len(writers()) == 1)
        eventually(leads_on_every_worker)
