"""Feast's Redis layout, written and read in bulk."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import TYPE_CHECKING, cast

from shelfwise.home.layout import Feature, View
from shelfwise.store import wire
from shelfwise.store.interfaces import WRITER_LEASE_SECONDS, FeatureRequest, NotFilledError
from shelfwise.store.redis_client import RedisClient

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class RedisBackend:
    client: RedisClient
    project: str

    def write(self, view: View, batches: Iterable[pa.RecordBatch]) -> None:
        from shelfwise.store import encoding  # services never load Arrow

        with ThreadPoolExecutor(1) as sender:
            sent = sender.submit(list[object])
            for batch in batches:
                # This batch is encoded while Redis works through the last.
                keys = encoding.entity_keys(view.join_key, batch[view.join_key], self.project)
                commands = encoding.hset_commands(keys, encoding.hash_fields(view, batch))
                encoded = keys.to_pylist(), commands.to_pylist()
                sent.result()
                sent = sender.submit(self.client.exchange, *encoded)
            sent.result()

    def read(self, lookups: Sequence[FeatureRequest]) -> list[list[bytes]]:
        """One round trip."""
        keys, commands = [], []
        for join_key, ids, features in lookups:
            head, tail = _hmget(features)
            keys += (own := wire.entity_keys(join_key, ids, self.project))
            commands += [b"%b$%d\r\n%b%b" % (head, len(key), key, tail) for key in own]
        replies = iter(self.client.exchange(keys, commands))
        cells = [list(chain.from_iterable(islice(replies, len(ids)))) for _, ids, _ in lookups]
        if any(None in values for values in cells):
            raise NotFilledError
        return cells

    def delete_entities(self, join_key: str, ids: Sequence[str]) -> None:
        self.client.unlink(wire.entity_keys(join_key, ids, self.project))

    def is_filled(self) -> bool:
        return bool(self.client.call("EXISTS", self._marker))

    def mark_filled(self, filled: bool) -> None:
        if filled:
            self.client.call("SET", self._marker, "1")
        else:
            self.client.call("UNLINK", self._marker)
        self.client.call("UNLINK", f"stream:{self.project}")

    def stream_state(self) -> bytes | None:
        return cast(bytes | None, self.client.call("GET", f"stream:{self.project}"))

    def swap_stream_state(self, state: bytes) -> bytes | None:
        return cast(bytes | None, self.client.call("GETSET", f"stream:{self.project}", state))

    def hold_writer_lease(self, holder: str) -> bool:
        key, seconds = f"writer:{self.project}", str(WRITER_LEASE_SECONDS)
        if self.client.call("GET", key) == holder.encode():
            return bool(self.client.call("EXPIRE", key, seconds))
        return bool(self.client.call("SET", key, holder, "NX", "EX", seconds))

    def drop(self) -> None:
        """Delete the project's keys, which all end with its name."""
        self.mark_filled(False)
        for keys in self.client.scan(f"*{self.project}"):
            self.client.unlink(keys)

    @property
    def _marker(self) -> str:
        return f"filled:{self.project}"


@lru_cache(maxsize=256)
def _hmget(features: tuple[Feature, ...]) -> tuple[bytes, bytes]:
    """What comes before and after the key in an HMGET of these features."""
    fields = b"".join(b"$4\r\n%b\r\n" % wire.field(feature) for feature in features)
    return b"*%d\r\n$5\r\nHMGET\r\n" % (2 + len(features)), b"\r\n" + fields
