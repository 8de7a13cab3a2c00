"""Feast's Redis layout, written and read in bulk over redis-py's own connections."""

from __future__ import annotations

import socket
import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from shelfwise.errors import InputError, StoreUnavailableError
from shelfwise.store import wire
from shelfwise.store.backend import Lookups, NotFilledError
from shelfwise.store.layout import Feature, View

if TYPE_CHECKING:
    import pyarrow as pa

BULK_TIMEOUT = 60.0
"""Seconds that a command which writes a whole release waits for Redis."""


def connect(url: str, timeout: float = BULK_TIMEOUT) -> redis.Redis:
    try:
        return redis.Redis.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=timeout, retry=Retry(NoBackoff(), 0)
        )
    except ValueError:
        raise InputError(
            "SHELFWISE_REDIS_URL must look like redis://[:password@]host:6379/0, or start with "
            "rediss:// or unix://."
        ) from None


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, ConnectionError, TimeoutError, ssl.SSLError) as error:
        raise StoreUnavailableError(
            f"Redis cannot be used ({str(error).rstrip('.')}). Check it and SHELFWISE_REDIS_URL."
        ) from None


@dataclass(frozen=True)
class RedisBackend:
    client: redis.Redis
    project: str

    def write(self, view: View, batches: Iterable[pa.RecordBatch]) -> None:
        from shelfwise.store.encoding import hset_commands  # services never load Arrow

        with self._socket() as link:
            replies, unanswered = _replies(link), 0
            for batch in filter(len, batches):
                # The next batch is encoded while Redis works through the last.
                link.sendall(hset_commands(self.project, view, batch))
                list(islice(replies, unanswered))
                unanswered = len(batch)
            list(islice(replies, unanswered))

    def read(self, lookups: Sequence[Lookups]) -> list[list[bytes]]:
        """One round trip."""
        commands = []
        for join_key, ids, features in lookups:
            head, tail = _hmget(features)
            keys = wire.entity_keys(join_key, ids, self.project)
            commands += [b"%b$%d\r\n%b%b" % (head, len(key), key, tail) for key in keys]
        with self._socket() as link:
            link.sendall(b"".join(commands))
            replies = _replies(link)
            cells = [list(chain.from_iterable(islice(replies, len(ids)))) for _, ids, _ in lookups]
        if any(None in values for values in cells):
            raise NotFilledError
        return cells

    def delete(self, view: View, ids: Sequence[str]) -> None:
        with reaching_redis(), self.client.pipeline(transaction=False) as pipeline:
            for key in wire.entity_keys(view.join_key, ids, self.project):
                pipeline.unlink(key)
            pipeline.execute()

    def is_filled(self) -> bool:
        with reaching_redis():
            return bool(self.client.exists(self._marker))

    def mark_filled(self, filled: bool) -> None:
        with reaching_redis():
            if filled:
                self.client.set(self._marker, 1)
            else:
                self.client.unlink(self._marker)

    def drop(self) -> None:
        """Delete the project's keys, which all end with its name."""
        self.mark_filled(False)
        cursor = None
        with reaching_redis():
            while cursor != 0:
                cursor, keys = self.client.scan(cursor or 0, f"*{self.project}", count=5000)  # type: ignore[misc]
                if keys:
                    self.client.unlink(*keys)

    @property
    def _marker(self) -> str:
        return f"filled:{self.project}"

    @contextmanager
    def _socket(self) -> Iterator[socket.socket]:
        """redis-py connects and signs in. Its handling of each reply costs more than parsing it."""
        pool = self.client.connection_pool
        with reaching_redis():
            connection = pool.get_connection()
            try:
                yield connection._sock
            except BaseException:
                connection.disconnect()  # or the next user would read our remaining replies
                raise
            finally:
                pool.release(connection)


def _replies(link: socket.socket) -> Iterator[Any]:
    parser = hiredis.Reader(protocolError=redis.InvalidResponse, replyError=redis.ResponseError)
    while received := link.recv(65_536):
        parser.feed(received)
        while (reply := parser.gets()) is not False:
            if isinstance(reply, Exception):
                raise reply
            yield reply
    raise redis.ConnectionError("it closed the connection")


@lru_cache(maxsize=256)
def _hmget(features: tuple[Feature, ...]) -> tuple[bytes, bytes]:
    """What comes before and after the key in an HMGET of these features."""
    fields = b"".join(b"$4\r\n%b\r\n" % wire.field(feature) for feature in features)
    return b"*%d\r\n$5\r\nHMGET\r\n" % (2 + len(features)), b"\r\n" + fields
