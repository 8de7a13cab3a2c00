"""An erasure covers all that was received before it, in every online copy."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import psutil
import pytest

import shelfwise
from running import build, command, eventually, redis_keys, site_client, write_rows
from shelfwise.home.folder import Home

ADMIN = {"authorization": "Bearer admin"}
BOOKS = [{"book_id": name, "title": name.title()} for name in ("emma", "dune", "ulysses")]
RATINGS = [{"reader_id": reader, "book_id": "emma", "rating": 4} for reader in ("r1", "r2")]


def fallback(client, reader):
    return client.post("/v1/recommendations", json={"reader_id": reader}).json()["fallback"]


def stored_events(settings, reader):
    events = Home(settings.home).current().catalogue().events
    return events.book_id[events.reader_id == reader].tolist()


@pytest.mark.parametrize("origin", ["feedback", "source"])
def test_an_event_dated_in_the_future_is_erased_too(build_home, tmp_path, origin):
    future = (datetime.now(UTC) + timedelta(hours=9)).isoformat()
    future_event = {"reader_id": "r1", "book_id": "dune", "timestamp": future}
    settings = build_home(BOOKS, RATINGS + [future_event] * (origin == "source"), admin_key="admin")
    with site_client(settings) as client:
        client.post("/v1/feedback", json={"events": [future_event] * (origin == "feedback")})
        build(settings, train=False)
        client.delete("/v1/readers/r1", headers=ADMIN).raise_for_status()

    more = write_rows(tmp_path / "more.csv", [{"reader_id": "r3", "book_id": "dune"}])
    build(settings, [more], train=False, append=True)
    assert stored_events(settings, "r1") == []
    build(settings, train=False)
    assert stored_events(settings, "r1") == []

    with site_client(settings) as client:
        assert fallback(client, "r1") == "unknown_reader"
        new = {"reader_id": "r1", "book_id": "ulysses"}
        response = client.post("/v1/feedback", json={"events": [future_event, new]}).json()
    assert [(r["index"], r["error"]["code"]) for r in response["rejected"]] == [(0, "erased")]
    build(settings, train=False)
    assert stored_events(settings, "r1") == ["ulysses"]


def test_ids_are_normalised_at_every_entry_point(build_home):
    ratings = [*RATINGS, {"reader_id": "Zoe\u0308 ", "book_id": "dune", "rating": 5}]
    settings = build_home(BOOKS, ratings, admin_key="admin")
    frame = pd.DataFrame({"reader_id": [" r1", "r1"]})
    counts = shelfwise.historical_features(frame, "reader:event_count", settings)
    assert counts.reader__event_count.tolist() == [1, 1]
    with site_client(settings) as client:
        client.post("/v1/feedback", json={"events": [{"reader_id": " r3", "book_id": "dune\t"}]})
        assert [fallback(client, reader) for reader in ("r1 ", "Zoe\u0308", "r3")] == [None] * 3
        assert client.post("/v1/similar", json={"book_id": " dune"}).status_code == 200
        blank = client.post("/v1/feedback", json={"events": [{"reader_id": " ", "book_id": "a"}]})
        assert blank.status_code == 400

        readers = ("r1%20", "r1", "r3", "nobody")
        responses = [client.delete(f"/v1/readers/{r}", headers=ADMIN).json() for r in readers]
        assert command(settings, "erase", "Zoe\u0308 ").exit_code == 0

        assert [response["known"] for response in responses] == [True, False, True, False]
        assert [fallback(client, reader) for reader in ("r1", "Zoë")] == ["unknown_reader"] * 2


def test_erase_reaches_the_private_redis_of_a_running_service(build_home):
    def sockets():
        arguments = (w for p in psutil.Process().children(recursive=True) for w in p.cmdline())
        return {
            w for w in arguments if w.endswith("redis.sock") and w.startswith("/tmp/shelfwise-")
        }

    settings, existing_sockets = build_home(BOOKS, RATINGS, redis_url=None), sockets()
    with site_client(settings) as client:
        [socket] = sockets() - existing_sockets
        assert redis_keys(f"unix://{socket}", "*r1shelfwise*")

        assert command(settings, "erase", "r1").exit_code == 0

        eventually(lambda: not redis_keys(f"unix://{socket}", "*r1shelfwise*"), seconds=20)
        assert [fallback(client, reader) for reader in ("r1", "r2")] == ["unknown_reader", None]


def test_an_erasure_reaches_a_feature_store_that_is_already_open(build_home):
    def books():
        rows = [{"reader_id": "r1"}, {"reader_id": "r2"}]
        return store.get_online_features(["reader:book_ids"], rows).to_dict()["book_ids"]

    settings = build_home(BOOKS, RATINGS, redis_url=None)
    store = shelfwise.feature_store(settings)
    assert books() == [["emma"], ["emma"]]
    assert command(settings, "erase", "r1").exit_code == 0
    assert books() == [None, ["emma"]]
