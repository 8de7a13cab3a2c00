"""The log's part in a build: feedback joins the tables, and what must be forgotten leaves them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from shelfwise.catalogue.tables import Catalogue
from shelfwise.feedback.entries import Entry, Event, lay_over

_EPOCH = pd.Timestamp(0, tz="UTC")


def with_feedback(catalogue: Catalogue, entries: list[Entry]) -> Catalogue:
    """An entry for a book that the catalogue lacks stays in the log until the book arrives."""
    if not entries:
        return catalogue
    work_of = dict(zip(catalogue.books.book_id, catalogue.books.work_id, strict=True))
    logged: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.book_id in work_of:
            logged[entry.reader_id].append(entry)
    touched = catalogue.events.reader_id.isin(logged)
    theirs = catalogue.events[touched].sort_values("timestamp", na_position="first", kind="stable")
    known: dict[str, list[Event]] = defaultdict(list)
    cells = theirs[["reader_id", "book_id", "rating"]].assign(time=_seconds(theirs)).astype(object)
    for reader, *event in cells.where(cells.notna(), None).itertuples(index=False):
        known[reader].append(Event(*event))
    laid = pd.DataFrame(
        [
            (reader, *event)
            for reader in logged
            for event in lay_over(known[reader], logged[reader])
        ],
        columns=["reader_id", "book_id", "rating", "time"],
    ).astype({"rating": float, "time": float})
    laid["work_id"] = laid.book_id.map(work_of)
    laid["timestamp"] = pd.to_datetime(laid.pop("time"), unit="s", utc=True).dt.round("us")
    laid = laid.astype(catalogue.events.dtypes)
    newcomers = laid.reader_id[~laid.reader_id.isin(catalogue.readers.reader_id)].unique()
    readers = pd.concat([catalogue.readers, pd.DataFrame({"reader_id": newcomers})])
    return replace(
        catalogue,
        events=pd.concat([catalogue.events[~touched], laid], ignore_index=True),
        readers=readers.reset_index(drop=True),
    )


def without_erased(catalogue: Catalogue, erasures: Mapping[str, float]) -> Catalogue:
    """An erasure covers undated events and those up to its time. Later ones start afresh."""
    if not erasures:
        return catalogue
    events, readers = catalogue.events, catalogue.readers.copy()
    erased_at = events.reader_id.map(erasures).astype(float)
    events = events[erased_at.isna() | (_seconds(events) > erased_at)]
    erased = readers.reader_id.isin(erasures)
    readers.loc[erased, readers.columns.drop("reader_id")] = None
    readers = readers[~erased | readers.reader_id.isin(events.reader_id)]
    return replace(
        catalogue, events=events.reset_index(drop=True), readers=readers.reset_index(drop=True)
    )


def without_events_before(catalogue: Catalogue, cutoff: float) -> Catalogue:
    """Undated events have no age, and stay."""
    old = _seconds(catalogue.events) < cutoff
    return replace(catalogue, events=catalogue.events[~old].reset_index(drop=True))


def _seconds(events: pd.DataFrame) -> pd.Series:
    return (events.timestamp - _EPOCH).dt.total_seconds()
