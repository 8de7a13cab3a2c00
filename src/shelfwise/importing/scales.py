"""The scale of a source's ratings. Once a catalogue has one, only the setting changes it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from shelfwise.arrays import Array
from shelfwise.books.scales import Scale, needs_conversion, rescale
from shelfwise.catalogue.tables import Catalogue
from shelfwise.errors import InputError

_USUAL_TOPS = (5.0, 10.0, 20.0, 100.0)
_OUTLIER_SHARE = 0.01
# A source has changed its scale if this share of ratings appears above a top, or vanishes there.
_CHANGE_SHARE = 0.1
_MIN_ABOVE, _MIN_RATINGS = 3, 50


def scale_of(ratings: pd.Series, setting: Scale | None, previous: Catalogue | None) -> Scale | None:
    """The scale that is set, else the previous catalogue's, else an inferred one."""
    given = ratings[ratings.notna() & (ratings != 0)].to_numpy()
    if setting or previous is None or previous.rating_scale is None:
        return setting or _inferred(given)
    low, high = previous.rating_scale
    if top := _changed_top(given, previous.events.rating.dropna().to_numpy(), high):
        raise InputError(
            f"The catalogue's ratings run from {low:g} to {high:g}, but the source's now run from "
            f"{given.min():g} to {top:g}. Correct the source or, if its scale has changed, set it "
            f"in shelfwise.toml, as in [source] rating_scale = [{low:g}, {top:g}]."
        )
    # The first half star extends the scale downwards, which converts no rating.
    return float(given[given > 0].min(initial=low)), high


def on_scale(catalogue: Catalogue, scale: Scale | None) -> Catalogue:
    """The catalogue with its ratings converted to another scale."""
    old = catalogue.rating_scale
    if not (old and scale and needs_conversion(old, scale)):
        return catalogue

    def converted(events: pd.DataFrame) -> pd.DataFrame:
        ratings = {
            rating: rescale(rating, old, scale) for rating in events.rating.dropna().unique()
        }
        return events.assign(rating=events.rating.map(ratings).astype(float))

    return replace(catalogue.transformed("events", converted), rating_scale=scale)


def _changed_top(given: Array, earlier: Array, top: float) -> float | None:
    """The highest rating now, if the ratings no longer fit a scale that ends at `top`."""
    if (above := given[given > top]).size >= max(_MIN_ABOVE, _CHANGE_SHARE * len(given)):
        return float(np.quantile(above, 1 - _OUTLIER_SHARE, method="nearest"))
    if len(given) >= _MIN_RATINGS and len(earlier):
        highest = np.quantile(given, 1 - _OUTLIER_SHARE, method="nearest")
        lower_top = next((usual for usual in (1.0, *_USUAL_TOPS) if highest <= usual), top)
        if lower_top < top and (earlier > lower_top).mean() > _CHANGE_SHARE:
            return lower_top
    return None


def _inferred(given: Array) -> Scale | None:
    """The usual scale that holds nearly all ratings, so that a typo such as 55 can't stretch it."""
    if not len(given) or (given == 1).all():
        return None
    low, high = np.quantile(given, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE], method="nearest")
    # Among few ratings even one typo is over that share; it shows by the gap below it.
    rest = given[given < high]
    if len(given) - len(rest) == 1 and len(rest) > 2 and high > 10 >= rest.max():
        high = rest.max()
    if low < 0 or high > _USUAL_TOPS[-1]:
        raise InputError(
            f"Ratings run from {low:g} to {high:g}, which is no usual scale. Set it in "
            f"shelfwise.toml, as in [source] rating_scale = [{low:g}, {high:g}]."
        )
    lowest = min(1.0, float(given[given > 0].min()))
    return lowest, next(top for top in _USUAL_TOPS if high <= top)
