"""Lists for many readers, as rows of a table."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from shelfwise.recommend import answers
from shelfwise.recommend.answers import Query
from shelfwise.recommend.options import ListOptions
from shelfwise.store.snapshot import Snapshot

COLUMNS = pa.schema(
    {
        "reader_id": pa.string(),
        "rank": pa.int32(),
        "book_id": pa.string(),
        "score": pa.float64(),
        **dict.fromkeys(("work_id", "title", "authors", "reason", "model"), pa.string()),
    }
)
_READERS_PER_BATCH = 500


def recommend_batch(
    snapshot: Snapshot, options: ListOptions, skip_empty_histories: bool, readers: pa.Table
) -> pa.Table:
    """COLUMNS, and the answer's `fallback`, for the readers of a table's `reader_id`."""
    rows = []
    snapshot.features.refresh()  # A Ray worker's copy of the snapshot has not seen the stream.
    for batch in readers.to_batches(_READERS_PER_BATCH):
        reader_ids = batch["reader_id"].to_pylist()
        for reader_id, history in zip(reader_ids, snapshot.histories(reader_ids), strict=True):
            if not skip_empty_histories or (history and len(history.works)):
                answer = answers.recommend(snapshot, Query(history), options)
                of_reader = {"reader_id": reader_id, "fallback": answer["fallback"]}
                rows += [row | of_reader for row in rows_of(answer)]
    return pa.Table.from_pylist(rows, COLUMNS.append(pa.field("fallback", pa.string())))


def rows_of(answer: answers.Answer) -> Iterator[dict[str, Any]]:
    for rank, item in enumerate(answer["items"], 1):
        yield item | {"rank": rank, "authors": "; ".join(item["authors"])}
