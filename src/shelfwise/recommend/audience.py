"""Readers for a book."""

import numpy as np

from shelfwise.arrays import NO_ROW
from shelfwise.errors import ModelUnavailableError
from shelfwise.recommend.answers import Answer
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.serving.snapshot import Snapshot


def find_audience(snapshot: Snapshot, book_id: str, count: int) -> list[Answer]:
    """The readers most likely to want a book. None has read any edition of it, or is erased."""
    recommenders = snapshot.loaded(Recommenders.load)
    work = recommenders.work_of(book_id)
    if (lightfm := recommenders.models.lightfm) is None:
        raise ModelUnavailableError("An audience needs readers. Add a ratings file to the source.")
    links = recommenders.models.crowd.readers
    have_read = links[work][links.strengths_of(work) > 0]
    found: list[Answer] = []
    rows, scores = lightfm.audience(work)
    unread = np.flatnonzero(~np.isin(rows, have_read))
    # Feedback and erasures since the build are known only online, so each reader is looked up.
    for start in range(0, len(unread), count + 10):
        batch = unread[start : start + count + 10]
        ids = snapshot.index.readers.take(rows[batch])
        states = zip(ids, scores[batch], snapshot.readers(ids), snapshot.erased(ids), strict=True)
        found += [
            {"reader_id": reader_id, "score": round(float(score), 6)}
            for reader_id, score, reader, erased in states
            if reader and not erased and reader.row != NO_ROW and work not in reader.works
        ]
        if len(found) >= count:
            break
    return found[:count]
