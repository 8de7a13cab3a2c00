"""The one way in which models get features, in training and in serving."""

from typing import Protocol

from shelfwise.arrays import Array
from shelfwise.catalogue.index import Keys


class Features(Protocol):
    def columns(self, service: str) -> tuple[str, ...]:
        """A feature service's features as "view:feature", in the order of its matrix."""

    def matrix(self, service: str, keys: Keys) -> Array:
        """One float32 row for each row of `keys`. NaN where a value or a view's key is missing."""
