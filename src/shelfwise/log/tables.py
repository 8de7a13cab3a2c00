"""Applying the log to a catalogue's tables: feedback, erasures and retention."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import batched

import numpy as np
import pandas as pd

from shelfwise.catalogue.interactions import oldest_first, unix_seconds
from shelfwise.catalogue.tables import Catalogue
from shelfwise.home.release import Release
from shelfwise.log.entries import Entry, Event, events_of, merge
from shelfwise.log.feedback_log import FeedbackLog, erased_after_import

_ROWS_PER_FRAME = 200_000


def with_feedback(catalogue: Catalogue, feedback: Iterable[tuple[str, list[Entry]]]) -> Catalogue:
    """Merge each reader's entries into the events. Entries for unknown books are skipped."""
    events, books = catalogue.events, catalogue.books
    # Interns the ids, so that merged events share the catalogue's string objects.
    book_ids = dict(zip(books.book_id, books.book_id, strict=True))
    history_of, changed_readers = _history_lookup(events), []

    def merged_rows() -> Iterator[tuple[object, ...]]:
        for reader_id, entries in feedback:
            if entries := [entry for entry in entries if entry.book_id in book_ids]:
                changed_readers.append(reader_id)
                for book_id, rating, time in merge(history_of(reader_id), entries):
                    yield reader_id, book_ids[book_id], rating, time

    frames = []
    for rows in batched(merged_rows(), _ROWS_PER_FRAME):
        frame = pd.DataFrame(rows, columns=["reader_id", "book_id", "rating", "time"])
        frames.append(frame.astype({"rating": float, "time": float}))
    if not changed_readers:
        return catalogue
    events = events[~events.reader_id.isin(changed_readers)]
    if frames:
        merged = pd.concat(frames, ignore_index=True)
        merged["work_id"] = merged.book_id.map(books.set_index("book_id").work_id)
        micros = (merged.pop("time") * 1e6).round().astype("Int64")
        merged["timestamp"] = pd.to_datetime(micros, unit="us", utc=True)
        events = pd.concat([events, merged.astype(events.dtypes)])
    new = events.reader_id[~events.reader_id.isin(catalogue.readers.reader_id)].unique()
    readers = pd.concat([catalogue.readers, pd.DataFrame({"reader_id": new})], ignore_index=True)
    return replace(catalogue, events=events.reset_index(drop=True), readers=readers)


def _history_lookup(events: pd.DataFrame) -> Callable[[str], list[Event]]:
    """A function from a reader to their events, oldest first."""
    times = unix_seconds(events.timestamp)
    order = oldest_first(times)
    codes, reader_ids = pd.factorize(events.reader_id.to_numpy()[order])
    order, starts = order[codes.argsort(kind="stable")], np.append(0, np.bincount(codes).cumsum())
    code_of = {reader_id: code for code, reader_id in enumerate(reader_ids)}
    books, ratings = events.book_id.to_numpy(), events.rating.to_numpy(float)

    def history_of(reader_id: str) -> list[Event]:
        if (code := code_of.get(reader_id)) is None:
            return []
        rows = order[starts[code] : starts[code + 1]]
        return events_of(books[rows], ratings[rows], times[rows])

    return history_of


def released_tables(release: Release, log: FeedbackLog) -> Catalogue:
    """A release's tables without the readers who were erased after its import.

    Their erasures are first extended to their latest event here, so that an event dated in the
    future cannot come back from a source once no table holds it.
    """
    catalogue = release.catalogue()
    erased = erased_after_import(release, log.erasures(catalogue.readers.reader_id.tolist()))
    events = catalogue.events[catalogue.events.reader_id.isin(erased)]
    latest = pd.Series(unix_seconds(events.timestamp)).groupby(events.reader_id.to_numpy()).max()
    log.extend_erasures(latest[latest > release.manifest.imported_at].to_dict())
    return without_erased(catalogue, dict.fromkeys(erased, np.inf))


def without_erased(catalogue: Catalogue, until: Mapping[str, float]) -> Catalogue:
    """Drop these readers' attributes, undated events, and events up to their time in `until`."""
    if not until:
        return catalogue

    def not_erased(events: pd.DataFrame) -> pd.Series:
        limit = events.reader_id.map(until).astype(float)
        return limit.isna() | (unix_seconds(events.timestamp) > limit)

    ids = catalogue.readers.reader_id
    catalogue = catalogue.filtered("events", not_erased)
    catalogue = catalogue.filtered("readers", lambda readers: ~readers.reader_id.isin(until))
    # An erased reader with later events keeps a row that has only the id.
    active_ids = ids[ids.isin(until) & ids.isin(catalogue.events.reader_id)]
    readers = pd.concat([catalogue.readers, active_ids.to_frame()], ignore_index=True)
    return replace(catalogue, readers=readers)


def without_events_before(catalogue: Catalogue, cutoff: float) -> Catalogue:
    """Undated events are kept."""
    return catalogue.filtered("events", lambda events: ~(unix_seconds(events.timestamp) < cutoff))
