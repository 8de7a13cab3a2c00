"""Calls through BentoML's own clients, compared with plain HTTP."""

import asyncio
import sys

import bentoml

BENTOML = (sys.executable, "-m", "bentoml")
KEY = "caller"
HISTORY = [{"book_id": "dune", "rating": 5}, {"book_id": "emma", "rating": None}]
CALLS = {
    "predict": ("/v1/ratings/predict", {"books": [{"title": "Tide", "authors": "Frank Herbert"}]}),
    "recommend": ("/v1/recommendations", {"history": HISTORY, "n": 3, "only_book_ids": None}),
    "similar": ("/v1/similar", {"book_id": "dune", "languages": ["en"]}),
    "rerank": ("/v1/rerank", {"reader_id": "sim-1", "book_ids": ["dune", "emma", "none"]}),
    # A book that the catalogue lacks, so that the other answers stay the same.
    "feedback": ("/v1/feedback", {"events": [{"reader_id": "new", "book_id": "not-listed"}]}),
}


def http_answers(server):
    headers = {"authorization": f"Bearer {KEY}"}
    return {
        name: server.client.post(route, json=fields, headers=headers).raise_for_status().json()
        for name, (route, fields) in CALLS.items()
    }


def assert_stock_clients_work(server):
    async def async_answers():
        async with bentoml.AsyncHTTPClient(url, token=KEY) as client:
            return {name: await getattr(client, name)(**f) for name, (_, f) in CALLS.items()}

    url, expected = str(server.client.base_url), http_answers(server)
    with bentoml.SyncHTTPClient(url, token=KEY) as client:
        assert {name: getattr(client, name)(**f) for name, (_, f) in CALLS.items()} == expected
    assert asyncio.run(async_answers()) == expected
