"""The scale of a source's ratings. Once a catalogue has one, only the setting changes it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from shelfwise.arrays import Array
from shelfwise.books.scales import Scale, needs_conversion, rescale
from shelfwise.catalogue.tables import Catalogue
from shelfwise.errors import InputError

_COMMON_MAXIMA = (5.0, 10.0, 20.0, 100.0)
_OUTLIER_SHARE = 0.01
# The scale has changed if this share of ratings is now above its maximum, or was above a lower
# common maximum that now holds nearly all ratings.
_CHANGE_SHARE = 0.1
_MIN_ABOVE, _MIN_RATINGS = 3, 50


def resolve_scale(
    column: pd.Series, setting: Scale | None, previous: Catalogue | None
) -> Scale | None:
    """The scale that is set, else the previous catalogue's, else an inferred one."""
    ratings = column[column.notna() & (column != 0)].to_numpy()
    if setting or previous is None or previous.rating_scale is None:
        return setting or _infer_scale(ratings)
    low, high = previous.rating_scale
    if new_high := _changed_maximum(ratings, previous.events.rating.dropna().to_numpy(), high):
        raise InputError(
            f"The catalogue's ratings run from {low:g} to {high:g}, but the source's now run from "
            f"{ratings.min():g} to {new_high:g}. Correct the source or, if its scale has changed, "
            f"set it in shelfwise.toml, as in [source] rating_scale = [{low:g}, {new_high:g}]."
        )
    # A rating below the minimum, such as 0.5, extends the scale. No rating is converted.
    return float(ratings[ratings > 0].min(initial=low)), high


def convert_scale(catalogue: Catalogue, scale: Scale | None) -> Catalogue:
    """The catalogue with its ratings converted to another scale."""
    old = catalogue.rating_scale
    if not (old and scale and needs_conversion(old, scale)):
        return catalogue

    def converted(events: pd.DataFrame) -> pd.DataFrame:
        mapping = {value: rescale(value, old, scale) for value in events.rating.dropna().unique()}
        return events.assign(rating=events.rating.map(mapping).astype(float))

    return replace(catalogue.transformed("events", converted), rating_scale=scale)


def _changed_maximum(ratings: Array, previous: Array, high: float) -> float | None:
    """The highest rating now, if the ratings no longer fit a scale that ends at `high`."""
    if (above := ratings[ratings > high]).size >= max(_MIN_ABOVE, _CHANGE_SHARE * len(ratings)):
        return float(np.quantile(above, 1 - _OUTLIER_SHARE, method="nearest"))
    if len(ratings) >= _MIN_RATINGS and len(previous):
        highest = np.quantile(ratings, 1 - _OUTLIER_SHARE, method="nearest")
        new_high = next((common for common in (1.0, *_COMMON_MAXIMA) if highest <= common), high)
        if new_high < high and (previous > new_high).mean() > _CHANGE_SHARE:
            return new_high
    return None


def _infer_scale(ratings: Array) -> Scale | None:
    """The smallest common scale that holds nearly all ratings, so that a typo of 55 is ignored."""
    if not len(ratings) or (ratings == 1).all():
        return None
    low, high = np.quantile(ratings, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE], method="nearest")
    # In a small sample one typo exceeds that share. Ignore a lone rating above 10.
    rest = ratings[ratings < high]
    if len(ratings) - len(rest) == 1 and len(rest) > 2 and high > 10 >= rest.max():
        high = rest.max()
    if low < 0 or high > _COMMON_MAXIMA[-1]:
        raise InputError(
            f"Ratings run from {low:g} to {high:g}, which is not a common scale. Set it in "
            f"shelfwise.toml, as in [source] rating_scale = [{low:g}, {high:g}]."
        )
    lowest = min(1.0, float(ratings[ratings > 0].min()))
    return lowest, next(common for common in _COMMON_MAXIMA if high <= common)
