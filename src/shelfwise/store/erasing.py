"""Deleting readers from a home's online stores."""

from collections.abc import Sequence

from shelfwise.arrays import NO_ROW
from shelfwise.releases.home import Home
from shelfwise.store import ownership
from shelfwise.store.online import backend_for
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient


def delete_online(home: Home, client: RedisClient | None, erased: dict[str, float]) -> None:
    """`erased` has the time of each reader's erasure. A release imported later keeps the reader."""
    for release in home.releases():
        reader_ids = [reader_id for reader_id, time in erased.items() if release.predates(time)]
        backend_for(release, client).delete_entities("reader_id", reader_ids)
    if client is not None and erased:
        # A stable project may be older than the current release, and hold readers that it lacks.
        current = home.current()
        listed = current.index.readers.rows(erased) != NO_ROW
        gone = [
            reader_id
            for (reader_id, time), is_listed in zip(erased.items(), listed, strict=True)
            if current.predates(time) or not is_listed
        ]
        for backend in stable_backends(home, client):
            backend.delete_entities("reader_id", gone)


def stable_backends(home: Home, client: RedisClient) -> Sequence[RedisBackend]:
    return [RedisBackend(client, name) for name in ownership.stable_projects(client, home)]
