"""What only a cluster can do to us. `make test-cluster` runs the other tests on one."""

import asyncio
import signal

import pytest
from redis.crc import key_slot

import shelfwise
from clusters import redis_cluster
from running import build, copy_of, eventually, site_client
from shelfwise.home.folder import Home
from shelfwise.pipeline.publish import refill, roll_back
from shelfwise.store import wire

READERS = [f"sim-{n}" for n in range(1, 13)]


@pytest.fixture
def nodes(tmp_path):
    with redis_cluster(tmp_path) as nodes:
        yield nodes


@pytest.fixture
def settings(sample_settings, nodes, tmp_path):
    url = f"{nodes[0].url} {nodes[1].url}"
    settings = copy_of(sample_settings, tmp_path / "home", redis_url=url)
    refill(settings)
    return settings


def lists(client):
    """Each reader's items, or None while the service says to try again."""
    answers = [client.post("/v1/recommendations", json={"reader_id": r}) for r in READERS]
    assert {answer.status_code for answer in answers} <= {200, 503}
    return [answer.json().get("items") for answer in answers]


@pytest.mark.parametrize(
    "fault", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)]
)
def test_serving_feedback_and_publishing_outlive_a_failover(settings, nodes, client, fault):
    expected = lists(client)
    assert all(node.execute("DBSIZE") > 100 for node in nodes[:3])
    with site_client(settings) as clustered:
        assert lists(clustered) == expected

        nodes[0].process.send_signal(fault)

        eventually(lambda: nodes[3].execute("ROLE")[0] == "master" and lists(clustered) == expected)
        event = {"reader_id": READERS[0], "book_id": expected[0][0]["book_id"]}
        assert clustered.post("/v1/feedback", json={"events": [event]}).json()["accepted"] == 1
        assert event["book_id"] not in [item["book_id"] for item in lists(clustered)[0]]
        nodes[0].process.kill()
        for change in (lambda: build(settings, train=False), lambda: roll_back(settings)):
            name = change().name
            eventually(lambda: clustered.get("/readyz").json().get("release") == name)  # noqa: B023
            assert all(lists(clustered))


def test_a_fill_waits_for_the_failover_and_a_stock_store_reads_it(settings, nodes, snapshot):
    for node in nodes[:3]:
        node.execute("FLUSHALL")
    nodes[2].process.kill()

    refill(settings)

    store, asked = shelfwise.feature_store(settings), (["book:pages"], [{"book_id": "dune"}])
    pages = [snapshot.values("book", ["dune"])[0]["pages"]]
    assert store.get_online_features(*asked).to_dict()["pages"] == pages
    assert asyncio.run(store.get_online_features_async(*asked)).to_dict()["pages"] == pages
    assert nodes[5].execute("DBSIZE") > 100


def test_a_slot_that_moves_is_followed_and_an_emptied_primary_is_refilled(settings, nodes, client):
    [key] = wire.entity_keys("reader_id", READERS[:1], Home(settings.home).current().project)
    slot = key_slot(key)
    source = next(n for n in nodes[:3] if n.execute("CLUSTER", "COUNTKEYSINSLOT", slot))
    target = next(n for n in nodes[:3] if n is not source)
    with site_client(settings) as clustered:
        target.execute("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.execute("FLUSHALL")
        for node in (target, *nodes[:3]):
            node.execute("CLUSTER", "SETSLOT", slot, "NODE", target.id)

        eventually(lambda: lists(clustered) == lists(client))

    assert target.execute("EXISTS", key)
