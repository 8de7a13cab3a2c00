"""Feedback and erasure, from the request through to the next builds."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from running import build, copy_of, eventually, redis_keys, shelfwise, site_client
from shelfwise import historical_features
from shelfwise.home.folder import Home
from shelfwise.pipeline.publish import roll_back
from shelfwise.settings import Settings
from shelfwise.store.private_redis import private_redis, redis_program
from shelfwise.store.snapshot import open_snapshot

ADMIN = {"authorization": "Bearer admin"}
BOOKS = [{"book_id": name, "title": name.title()} for name in ("emma", "dune", "ulysses")]
RATINGS = [
    {"reader_id": "r1", "book_id": "emma", "rating": 1},
    {"reader_id": "r1", "book_id": "dune", "rating": 5},
]


def post(client, *events):
    return client.post("/v1/feedback", json={"events": events}).json()


def recommended(client, reader):
    response = client.post("/v1/recommendations", json={"reader_id": reader}).json()
    return sorted(item["book_id"] for item in response["items"])


def events_of(settings):
    events = Home(settings.home).current().catalogue().events
    return sorted(zip(events.reader_id, events.book_id, events.rating, strict=True))


def test_feedback_affects_the_next_response_and_the_next_build(build_home):
    settings = build_home(BOOKS, RATINGS)
    events = [
        {"reader_id": "r1", "book_id": "dune", "rating": 4},
        {"reader_id": "r1", "book_id": "emma", "remove": True},
        {"reader_id": "r2", "book_id": "dune", "rating": 11},
        {"reader_id": "r2", "book_id": "emma", "rating": 3, "timestamp": "2020-01-01T00:00:00"},
        {"reader_id": "r2", "book_id": "beloved", "rating": 5},
    ]
    with site_client(settings) as client:
        response = post(client, *events)
        assert post(client, *events) == response
        assert (recommended(client, "r1"), recommended(client, "r2")) == (
            ["emma", "ulysses"],
            ["dune", "ulysses"],
        )
    assert response["accepted"] == 4
    assert [(r["index"], r["error"]["code"]) for r in response["rejected"]] == [(2, "off_scale")]

    build_home([*BOOKS, {"book_id": "beloved", "title": "Beloved"}], RATINGS, train=False)

    assert events_of(settings) == [("r1", "dune", 4), ("r2", "beloved", 5), ("r2", "emma", 3)]


def places_containing(settings, text):
    """The home's files (decoded, if Parquet or SQLite) and the Redis keys that contain `text`."""
    paths = []
    for path in settings.home.rglob("*"):
        if path.suffix == ".parquet":
            content = pd.read_parquet(path).to_json().encode()
        elif path.name == "feedback.db":
            with closing(sqlite3.connect(path)) as db:
                content = "".join(db.iterdump()).encode() + path.read_bytes()
        else:
            content = path.read_bytes() if path.is_file() else b""
        if text.encode() in content:
            paths.append(path.relative_to(settings.home))
    return paths + redis_keys(settings.redis_url.get_secret_value(), f"*{text}*")


@pytest.mark.parametrize("purge_command", ["erase", "build"])
def test_an_erased_reader_is_hidden_at_once_and_then_purged_from_every_file(
    sample_settings, tmp_path, purge_command
):
    def audience():
        response = client.post("/v1/audience", json={"book_id": "emma", "n": 1000}, headers=ADMIN)
        return [item["reader_id"] for item in response.json()["readers"]]

    def is_erased():
        response = client.post("/v1/recommendations", json={"reader_id": reader}).json()
        assert response["fallback"] == "unknown_reader"
        assert reader not in audience()
        history = historical_features(pd.DataFrame({"reader_id": [reader]}), "reader", settings)
        assert history.drop(columns="reader_id").isna().all(axis=None)
        return response["release"] == Home(settings.home).current_name()

    with private_redis(redis_program()) as url:
        settings = copy_of(sample_settings, tmp_path / "home", redis_url=url, admin_key="admin")
        with site_client(settings) as client:
            reader = next(name for name in audience() if len(name) == len("sim-1234"))
            post(client, {"reader_id": reader, "book_id": "dune", "rating": 2})
            build(settings, train=False)
            assert places_containing(settings, reader)

            client.delete(f"/v1/readers/{reader}", headers=ADMIN).raise_for_status()

            eventually(is_erased)
            shelfwise(settings, "erase") if purge_command == "erase" else build(
                settings, train=False
            )
            assert places_containing(settings, reader) == []
            eventually(is_erased)
            roll_back(settings)
            eventually(is_erased)

            old = {"reader_id": reader, "book_id": "dune", "timestamp": "2020-01-01T00:00:00Z"}
            response = post(client, old, {"reader_id": reader, "book_id": "emma", "rating": 5})
            assert response["rejected"][0]["error"]["code"] == "erased"
        build(settings, train=False)
        assert [event for event in events_of(settings) if event[0] == reader] == [
            (reader, "emma", 5)
        ]


def test_an_erasure_reaches_the_import_report(build_home):
    settings = build_home(BOOKS, [*RATINGS, {"reader_id": "only-rejected", "book_id": "none"}])
    assert places_containing(settings, "only-rejected")
    shelfwise(settings, "erase", "only-rejected")
    assert places_containing(settings, "only-rejected") == []


def test_retention_purges_old_events_from_older_releases_too(build_home):
    def ago(days):
        return (datetime.now(UTC) - timedelta(days=days)).isoformat()

    ratings = [RATINGS[0] | {"timestamp": ago(400)}, RATINGS[1] | {"timestamp": ago(5)}]
    build_home(BOOKS, ratings)
    settings = build_home(BOOKS, ratings, train=False, releases={"retention_days": 365})

    for release in Home(settings.home).releases():
        lists = pd.read_parquet(release.history / "reader").book_ids
        assert {book for books in lists for book in books} == {"dune"}
    roll_back(settings)
    assert events_of(settings) == [("r1", "dune", 5)]
    with open_snapshot(Settings(home=settings.home, redis_url=settings.redis_url)) as snapshot:
        assert snapshot.history("r1").ratings.tolist() == [5]
