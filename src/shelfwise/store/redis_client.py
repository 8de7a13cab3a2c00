"""Many commands in one round trip, to one Redis or to each primary of a cluster.

redis-py connects, authenticates and keeps the map of a cluster. Commands are written directly to
its sockets, since its pipelines are slower; benchmarks/plumbing.py measures by how much.
"""

import socket
import ssl
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import to_bool
from redis.crc import key_slot
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from shelfwise.errors import InputError, StoreUnavailableError

BULK_TIMEOUT = 60.0
"""Seconds that a command which writes a whole release waits for Redis."""

_ERRORS = (redis.RedisError, RedisClusterException, ConnectionError, TimeoutError, ssl.SSLError)
_TRANSIENT = ("MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING")
"""The errors that a cluster returns while a slot moves or a replica is promoted."""
_RETRY_PAUSE = 0.05


class RedisFullError(StoreUnavailableError):
    def __init__(self) -> None:
        super().__init__("Redis is out of memory. Raise its maxmemory to hold three releases.")


def normalised_url(url: str) -> str:
    """The URL with `ssl=true` turned into its scheme, and without `decode_responses`.

    Applications share one URL with Shelfwise, which always reads bytes.
    """
    address, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    options.pop("decode_responses", None)
    if to_bool(options.pop("ssl", None)) and address.startswith("redis://"):
        address = address.replace("redis://", "rediss://", 1)
    return f"{address}?{urlencode(options)}" if options else address


class RedisClient:
    """It connects at first use, and finds out then whether the server is part of a cluster."""

    def __init__(self, url: str, timeout: float = BULK_TIMEOUT) -> None:
        """`url` may name several nodes of a cluster, with spaces between."""
        self._url, self._timeout = url, timeout
        self._options: dict[str, Any] = {
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
            "retry": Retry(NoBackoff(), 0),
        }
        try:
            urls = map(normalised_url, url.split() or [""])
            self._seeds = {u: redis.Redis.from_url(u, **self._options) for u in urls}
            for seed in self._seeds.values():
                seed.connection_pool.make_connection()  # It checks options, and does not connect.
        except TypeError as error:
            option = str(error).rpartition(" ")[2]
            raise InputError(f"SHELFWISE_REDIS_URL has the option {option}. Remove it.") from None
        except ValueError:
            raise InputError(
                "SHELFWISE_REDIS_URL must look like redis://[:password@]host:6379/0, or start with "
                "rediss:// or unix://."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return RedisClient, (self._url, self._timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for client in filter(None, [*self._seeds.values(), vars(self).get("redis_py")]):
            client.close()

    @cached_property
    def redis_py(self) -> redis.Redis | redis.RedisCluster:
        """redis-py's own client, of the kind that the server needs."""
        *others, last = self._seeds
        for url in others:
            with suppress(*_ERRORS):
                return self._client_at(url)
        with _translated_errors():
            return self._client_at(last)

    def call(self, command: str, key: str, *arguments: str | bytes) -> Any:
        words: Any = (command, key, *arguments)
        return self.exchange([key.encode()], [hiredis.pack_command(words)])[0]

    def unlink(self, keys: Sequence[bytes]) -> None:
        self.exchange(keys, [b"*2\r\n$6\r\nUNLINK\r\n$%d\r\n%b\r\n" % (len(k), k) for k in keys])

    def scan(self, pattern: str) -> Iterator[list[bytes]]:
        """Matching keys, a few thousand at a time."""
        with _translated_errors():
            for server in self._primaries():
                cursor = None
                while cursor != 0:
                    cursor, keys = server.scan(cursor or 0, pattern, count=5000)  # type: ignore[misc]
                    yield keys

    def memory(self) -> tuple[int, int]:
        """The bytes that data take, and the most that they may take (0 for no limit)."""
        with _translated_errors():
            reports: list[Any] = [server.info("memory") for server in self._primaries()]
        used = sum(
            report["used_memory"] - report.get("used_memory_startup", 0) for report in reports
        )
        return used, sum(report.get("maxmemory", 0) for report in reports)

    def exchange(self, keys: Sequence[bytes], commands: Sequence[bytes]) -> list[Any]:
        """The reply to each command, which is in the Redis protocol and must be safe to repeat."""
        client = self.redis_py
        with _translated_errors():
            if isinstance(client, redis.RedisCluster):
                return self._retry_on_failover(client, lambda: _sharded(client, keys, commands))
            with _socket(client) as sock:
                sock.sendall(b"".join(commands))
                return _replies(sock, len(commands))

    def _primaries(self) -> list[redis.Redis]:
        if not isinstance(client := self.redis_py, redis.RedisCluster):
            return [client]
        client.nodes_manager.initialize()
        return [client.get_redis_connection(node) for node in client.get_primaries()]

    def _client_at(self, url: str) -> redis.Redis | redis.RedisCluster:
        try:
            self._seeds[url].execute_command("CLUSTER", "INFO")
        except redis.ResponseError:
            return self._seeds[url]
        return redis.RedisCluster.from_url(url, **self._options)

    def _retry_on_failover[T](self, cluster: redis.RedisCluster, attempt: Callable[[], T]) -> T:
        deadline = None
        while True:
            try:
                return attempt()
            except _ERRORS as error:
                refused = isinstance(error, redis.ResponseError)
                if refused and not str(error).startswith(_TRANSIENT):
                    raise
                deadline = deadline or time.monotonic() + self._timeout
                if time.monotonic() > deadline:
                    raise
            time.sleep(_RETRY_PAUSE)
            with suppress(*_ERRORS):
                cluster.nodes_manager.initialize()


def _sharded(
    cluster: redis.RedisCluster, keys: Sequence[bytes], commands: Sequence[bytes]
) -> list[Any]:
    owners = cluster.nodes_manager.slots_cache
    by_node: defaultdict[ClusterNode, list[int]] = defaultdict(list)
    for position, slot in enumerate(map(key_slot, keys)):
        by_node[owners[slot][0]].append(position)
    replies: list[Any] = [None] * len(commands)
    with ExitStack() as stack:
        sockets = [stack.enter_context(_socket(cluster.get_redis_connection(n))) for n in by_node]
        # All commands are sent before any reply is read, so the primaries work in parallel.
        for sock, positions in zip(sockets, by_node.values(), strict=True):
            sock.sendall(b"".join([commands[position] for position in positions]))
        for sock, positions in zip(sockets, by_node.values(), strict=True):
            for position, reply in zip(positions, _replies(sock, len(positions)), strict=True):
                replies[position] = reply
    return replies


@contextmanager
def _socket(server: redis.Redis) -> Iterator[socket.socket]:
    connection: Any = server.connection_pool.get_connection()
    try:
        yield connection._sock
    except BaseException:
        connection.disconnect()  # or the next user would read our remaining replies
        raise
    finally:
        server.connection_pool.release(connection)


def _replies(sock: socket.socket, count: int) -> list[Any]:
    parser = hiredis.Reader(protocolError=redis.InvalidResponse, replyError=redis.ResponseError)
    replies: list[Any] = []
    while len(replies) < count:
        if not (received := sock.recv(65_536)):
            raise redis.ConnectionError("it closed the connection")
        parser.feed(received)
        while (reply := parser.gets()) is not False:
            if isinstance(reply, Exception):
                raise reply
            replies.append(reply)
    return replies


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except _ERRORS as error:
        if str(error).startswith("OOM"):
            raise RedisFullError from None
        raise StoreUnavailableError(
            f"Redis cannot be used ({str(error).rstrip('.')}). Check it and SHELFWISE_REDIS_URL."
        ) from None
