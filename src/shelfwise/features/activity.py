"""The activity views of works, series, authors and readers."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from shelfwise.catalogue.activity import DatedEvents, EventClock, activity
from shelfwise.catalogue.context import Context
from shelfwise.features.counts import event_rows


def activity_features(join_key: str) -> Callable[[Context], pd.DataFrame]:
    """The `compute` function of one entity's view. An entity with no dated event has no row."""

    def compute(context: Context) -> pd.DataFrame:
        catalogue, (events, clock) = context.catalogue, context.cached(_dated_events)
        if join_key == "reader_id":
            work_keys, ids = {}, catalogue.readers.reader_id
        else:
            codes, ids = pd.factorize(catalogue.works[join_key])
            work_keys = {join_key: codes}
        columns = activity(join_key, events, work_keys, clock, len(ids))
        return pd.DataFrame({join_key: np.asarray(ids), **columns}).dropna()

    return compute


def _dated_events(context: Context) -> tuple[DatedEvents, EventClock]:
    rows = context.cached(event_rows)
    events = DatedEvents.of(*(rows[name].to_numpy() for name in ("reader", "work", "time")))
    return events, EventClock.of(events.times)
