"""Stalled clients, killed parents, recovery and unexpected errors."""

import asyncio
import socket
from contextlib import ExitStack

import psutil
import pytest
from shelfwise.services.combined import Shelfwise

from running import copy_of, eventually, served, site_client, with_serving
from shelfwise.search.answers import Searcher
from shelfwise.serving import watcher
from shelfwise.store.snapshot import Snapshot

HALF_A_REQUEST = (
    b"POST /v1/similar HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    b'Content-Length: 100\r\n\r\n{"book_id"'
)


def test_bodies_that_stop_halfway_time_out(sample_settings, direct_dispatch):
    def status():
        return server.client.post("/v1/similar", json={"book_id": "dune"}).status_code

    settings = with_serving(
        sample_settings, body_timeout_seconds=3, direct_dispatch=direct_dispatch
    )
    with served(settings) as server, ExitStack() as stack:
        address = "127.0.0.1", server.client.base_url.port
        stalled = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(256)]
        for connection in stalled:
            connection.sendall(HALF_A_REQUEST)
        assert all(connection.recv(1000).startswith(b"HTTP/1.1 408") for connection in stalled)
        assert status() == 200


@pytest.mark.parametrize("victim", ["command", "supervisor"])
def test_no_process_outlives_a_kill(sample_settings, tmp_path, victim):
    def is_running(process):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    with served(copy_of(sample_settings, tmp_path / "home"), "--workers", 2) as server:
        family = server.process.children(recursive=True)
        worker = next(p for p in family if "--worker-id" in p.cmdline())
        try:
            (server.process if victim == "command" else worker.parent()).kill()
            eventually(lambda: not any(map(is_running, family)), seconds=30)
        finally:
            for process in filter(is_running, family):
                process.kill()
        server.process.wait(30)


def test_a_request_during_recovery_loads_no_model_on_the_event_loop(
    sample_settings, own_redis, tmp_path, monkeypatch
):
    def load_models(service, snapshot):
        try:
            loops.append(asyncio.get_running_loop())
        except RuntimeError:
            loops.append(None)

    loops = []
    monkeypatch.setattr(Shelfwise.inner, "load_models", load_models)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 3600)  # Only a request can notice the refill.
    settings = copy_of(sample_settings, tmp_path / "home", redis_url=own_redis.url)
    with site_client(settings, ready=False) as client:
        eventually(lambda: client.get("/v1/search", params={"q": "dune"}).status_code == 200)
    assert loops == [None]


@pytest.mark.parametrize("route", ["search", "recommend"])
def test_an_unexpected_error_logs_its_stack_and_no_value(client, monkeypatch, caplog, route):
    def fail(_, text, *more):
        try:
            {}[text]
        except KeyError as error:
            raise RuntimeError(text) from error

    monkeypatch.setattr(Searcher, "find", fail)
    monkeypatch.setattr(Snapshot, "history", fail)
    if route == "search":
        answer = client.get("/v1/search", params={"q": "private words"})
    else:
        answer = client.post("/v1/recommendations", json={"reader_id": "private words"})

    request_id = answer.headers["x-bentoml-request-id"]
    assert answer.status_code == 500
    assert request_id in answer.json()["error"]["message"]
    logged = f"Request {request_id} failed", f"in {route}", "in fail", "KeyError", "RuntimeError"
    assert all(part in caplog.text for part in logged)
    assert "private" not in caplog.text
