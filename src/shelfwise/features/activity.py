"""The activity views of works, series, authors and readers."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from shelfwise.arrays import Array
from shelfwise.catalogue.activity import EventClock, activity
from shelfwise.catalogue.context import Context
from shelfwise.features.counts import event_rows


def activity_features(join_key: str) -> Callable[[Context], pd.DataFrame]:
    """The `compute` function of one entity's view. An entity with no dated event has no row."""

    def compute(context: Context) -> pd.DataFrame:
        catalogue, events = context.catalogue, context.cached(event_rows)
        keys: dict[str, Array] = {f"{n}_id": events[n].to_numpy() for n in ("reader", "work")}
        if join_key == "reader_id":
            ids = catalogue.readers.reader_id
        else:
            codes, ids = pd.factorize(catalogue.works[join_key])
            keys[join_key] = codes[keys["work_id"]]
        times = events.time.to_numpy()
        columns = activity(join_key, keys, times, EventClock.of(times), len(ids))
        return pd.DataFrame({join_key: np.asarray(ids), **columns}).dropna()

    return compute
