"""The interface through which models read features, and the one that an online store implements."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from shelfwise.arrays import Array
from shelfwise.catalogue.index import Keys
from shelfwise.errors import StoreUnavailableError
from shelfwise.home.layout import Feature, View

if TYPE_CHECKING:
    import pyarrow as pa

WRITER_LEASE_SECONDS = 4


@dataclass(frozen=True, eq=False)  # hashed by identity, for speed
class StreamState:
    """What the streaming writer leaves in the online store after each of its updates."""

    version: str
    previous: str | None
    """The version before it."""
    changed: dict[str, list[int]] | None
    """By join key, the rows that were written since that version. None stands for any."""
    trending: list[int]
    """Rows of works, by descending `trends`."""
    trends: list[float]


class Features(Protocol):
    stream_state: StreamState | None
    """None if the values are still those of the build."""

    def columns(self, service: str) -> tuple[str, ...]:
        """A feature service's features as "view:feature", in the order of its matrix."""

    def matrix(self, service: str, keys: Keys) -> Array:
        """One float32 row for each row of `keys`. NaN where a value or a view's key is missing."""


class FeatureRequest(NamedTuple):
    """The features to read for a list of entities that share one join key."""

    join_key: str
    ids: Sequence[str]
    features: tuple[Feature, ...]


class NotFilledError(StoreUnavailableError):
    """A value is absent. Every entity is written with every field, so it was flushed or evicted."""

    def __init__(self) -> None:
        super().__init__("The online store is being filled. Try again in a moment.")


class Backend(Protocol):
    """The online features of one Feast project."""

    def write(self, view: View, batches: Iterable[pa.RecordBatch]) -> None: ...

    def read(self, lookups: Sequence[FeatureRequest]) -> list[list[bytes]]:
        """For each lookup, its serialized values in row-major order (entities x features).

        Raises NotFilledError if any is absent.
        """

    def delete_entities(self, join_key: str, ids: Sequence[str]) -> None:
        """Delete these entities from every view."""

    def is_filled(self) -> bool: ...

    def mark_filled(self, filled: bool) -> None:
        """It also deletes the stream's state, so that the streaming writer writes all again."""

    def stream_state(self) -> bytes | None:
        """A StreamState, as JSON."""

    def swap_stream_state(self, state: bytes) -> bytes | None:
        """Replace the state atomically, and return the one that was there."""

    def hold_writer_lease(self, holder: str) -> bool:
        """Take or renew the right to run the streaming writer. False if another holder has it."""
