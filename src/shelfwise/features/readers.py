"""What each reader has read, and how they rate."""

import numpy as np
import pandas as pd
import pyarrow as pa

from shelfwise.features.context import Context


def reader_features(context: Context) -> pd.DataFrame:
    readers, events = context.catalogue.readers, context.catalogue.events
    events = events.assign(row=pd.Index(readers.reader_id).get_indexer(events.reader_id))
    events = events.sort_values(["row", "timestamp"], na_position="first", kind="stable")
    ratings = events.groupby("row").rating.agg(["size", "count", "mean", "std"])
    ratings = ratings.reindex(range(len(readers))).fillna({"size": 0, "count": 0})
    offsets = np.append(0, ratings["size"].cumsum()).astype(np.int32)

    def per_reader(values: pa.Array) -> pd.arrays.ArrowExtensionArray:
        return pd.arrays.ArrowExtensionArray(pa.ListArray.from_arrays(offsets, values))

    seconds = (events.timestamp - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return pd.DataFrame(
        {
            "reader_id": readers.reader_id.to_numpy(),
            "age": readers.age.to_numpy(),
            "event_count": ratings["size"],
            "rating_count": ratings["count"],
            "mean_rating": ratings["mean"],
            "rating_spread": ratings["std"],
            "book_ids": per_reader(pa.array(events.book_id, pa.string())),
            "ratings": per_reader(pa.array(events.rating.to_numpy(np.float32))),
            "times": per_reader(pa.array(seconds.to_numpy(np.float64))),
        }
    )
