"""The reader view: rating statistics, and the history as parallel lists, oldest first."""

import numpy as np
import pandas as pd
import pyarrow as pa

from shelfwise.catalogue.context import Context
from shelfwise.features.counts import event_rows, work_interactions


def reader_features(context: Context) -> pd.DataFrame:
    readers, events = context.catalogue.readers, context.cached(event_rows)
    ratings = context.cached(work_interactions).groupby("reader").rating
    statistics = ratings.agg(["count", "mean", "std"]).reindex(range(len(readers)))
    events = events.sort_values(["reader", "time"], na_position="first", kind="stable")
    counts = np.bincount(events.reader, minlength=len(readers))
    offsets = np.append(0, counts.cumsum()).astype(np.int32)
    book_ids = context.catalogue.books.book_id.to_numpy()[events.book]

    def per_reader(values: pa.Array) -> pd.arrays.ArrowExtensionArray:
        return pd.arrays.ArrowExtensionArray(pa.ListArray.from_arrays(offsets, values))

    return pd.DataFrame(
        {
            "reader_id": readers.reader_id.to_numpy(),
            "age": readers.age.to_numpy(),
            "event_count": counts.astype(float),
            "rating_count": statistics["count"].fillna(0),
            "mean_rating": statistics["mean"],
            "rating_spread": statistics["std"],
            "book_ids": per_reader(pa.array(book_ids, pa.string())),
            "ratings": per_reader(pa.array(events.rating.to_numpy(np.float32))),
            "times": per_reader(pa.array(events.time.to_numpy(np.float64))),
        }
    )
