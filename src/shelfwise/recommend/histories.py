"""Whom a list is for: a known reader, a history sent with the request, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW
from shelfwise.books.scales import STARS
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.reader import Reader
from shelfwise.errors import InputError
from shelfwise.serving.snapshot import Snapshot

History = Sequence[tuple[str, float | None]]
"""Book ids, each with a rating or None."""


@dataclass(frozen=True)
class Asker:
    reader: Reader | None
    """None if nothing at all is known of them."""
    unknown_book_ids: Sequence[str] = ()

    @classmethod
    def of(cls, snapshot: Snapshot, reader_id: str | None, history: History = ()) -> Self:
        known = None if reader_id is None else snapshot.reader(reader_id)
        if not history:
            return cls(known)
        book_ids = [book_id for book_id, _ in history]
        works = snapshot.index.works_of(book_ids)
        told = Reader.of(works, [_on_scale(rating, snapshot.index) for _, rating in history])
        unknown = [book_ids[place] for place in np.flatnonzero(works == NO_ROW)]
        return cls(known.followed_by(told) if known else told, unknown)


def _on_scale(rating: float | None, index: CatalogueIndex) -> float | None:
    low, high = index.rating_scale or STARS
    if rating is None or low <= rating <= high:
        return rating
    if rating == 0:  # How exports and Book-Crossing say "read, but not rated".
        return None
    raise InputError(f"The rating {rating:g} is off the scale. Give {low:g} to {high:g}, or none.")
