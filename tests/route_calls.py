"""The routes' handlers, called on a snapshot with the fields that a client would send."""

from shelfwise.services.combined import Shelfwise

from shelfwise.serving.schemas import parse

HANDLERS = {operation.name: operation.handler for operation in Shelfwise.operations}


def call(name, snapshot, **fields):
    handler = HANDLERS[name]
    return handler.function(None, snapshot, parse(handler.request, fields))


def recommend(snapshot, read=(), **body):
    """`read` lists book ids, or maps them to ratings."""
    ratings = read if isinstance(read, dict) else dict.fromkeys(read)
    history = [{"book_id": book_id, "rating": rating} for book_id, rating in ratings.items()]
    return call("recommend", snapshot, history=history, **body)


def similar(snapshot, book_id, **body):
    return call("similar", snapshot, book_id=book_id, **body)


def rerank(snapshot, book_ids, **body):
    return call("rerank", snapshot, book_ids=book_ids, **body)


def audience(snapshot, book_id, n=100):
    answer = call("audience", snapshot, book_id=book_id, n=n)
    return [reader["reader_id"] for reader in answer["readers"]]


def search(snapshot, q, n=10, **parameters):
    return ids(call("search", snapshot, q=q, n=n, **parameters))


def ids(answer):
    return [item["book_id"] for item in answer["items"]]
