"""What one reader has read, as the models see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.interactions import interaction_events


@dataclass(frozen=True)
class Reader:
    """Each work comes once, oldest first where there are times."""

    works: Array
    ratings: Array
    """On the readers' own scale; NaN where the work was read but not rated."""
    times: Array
    """Unix seconds, or NaN."""
    row: int = NO_ROW
    """In the release's index; NO_ROW for a reader who is anonymous, or newer than the release."""

    @classmethod
    def of(
        cls,
        works: Array | Sequence[int] = (),
        ratings: Array | Sequence[float | None] | None = None,
        times: Array | Sequence[float | None] | None = None,
        row: int = NO_ROW,
    ) -> Self:
        """The interactions of events that are oldest first. Unknown works are dropped."""
        works = np.asarray(works, np.int32)
        unknown = np.full(len(works), np.nan)
        stars = np.asarray(unknown if ratings is None else ratings, np.float32)
        seconds = np.asarray(unknown if times is None else times, np.float64)
        latest, rated = interaction_events(works, stars)
        known = works[latest] != NO_ROW
        latest, rated = latest[known], rated[known]
        return cls(works[latest], stars[rated], seconds[latest], row)

    def followed_by(self, later: "Reader") -> "Reader":
        return Reader.of(
            np.concatenate([self.works, later.works]),
            np.concatenate([self.ratings, later.ratings]),
            np.concatenate([self.times, later.times]),
            self.row,
        )
