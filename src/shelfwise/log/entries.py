"""The rule by which feedback is merged into a reader's events, in requests and in builds.

The result depends only on the set of entries: not on their order, nor on how often each is sent,
nor on how many of them an earlier build has merged already.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Event(NamedTuple):
    book_id: str
    rating: float | None
    time: float | None
    """Unix seconds, to the microsecond."""


class Entry(NamedTuple):
    """A row of the feedback log."""

    reader_id: str
    book_id: str
    rating: float | None
    time: float
    """When it happened, or else when it was received: Unix seconds, to the microsecond."""
    remove: bool


def events_of(
    book_ids: Iterable[str], ratings: Iterable[float], times: Iterable[float]
) -> list[Event]:
    """Events from parallel columns, in which NaN is a missing rating or time."""
    columns = ([None if math.isnan(n) else float(n) for n in column] for column in (ratings, times))
    return list(map(Event, book_ids, *columns, strict=True))


def effective_indexes(entries: Sequence[Entry]) -> list[int]:
    """Among entries for one reader and book, the indexes of those that are not superseded.

    They are, oldest first and where each exists: the latest removal, the latest rating after it,
    and the latest unrated event after that. At equal times a removal supersedes a rating, a lower
    rating a higher one, and a rating an unrated event.
    """
    latest: dict[int, tuple[float, float, int]] = {}
    for index, entry in enumerate(entries):
        kind = 0 if entry.remove else 2 if entry.rating is None else 1
        key = entry.time, -(entry.rating or 0), -index
        latest[kind] = max(key, latest.get(kind, key))
    indexes, previous_time = [], -math.inf
    for _, (time, _, negated_index) in sorted(latest.items()):
        if time > previous_time:
            indexes.append(-negated_index)
            previous_time = time
    return indexes


def merge(events: Iterable[Event], entries: Iterable[Entry]) -> list[Event]:
    """One reader's events with their entries applied, oldest first."""
    entries_by_book: dict[str, list[Entry]] = {}
    for entry in entries:
        entries_by_book.setdefault(entry.book_id, []).append(entry)
    merged: list[Event] = []
    events_by_book: dict[str, list[Event]] = {book_id: [] for book_id in sorted(entries_by_book)}
    for event in events:  # The events of books with no entry pass through unchanged.
        events_by_book.get(event.book_id, merged).append(event)
    for book_id, book_events in events_by_book.items():
        merged += _merge_book(book_events, entries_by_book[book_id])
    return sorted(merged, key=_time)


def _merge_book(events: list[Event], entries: list[Entry]) -> list[Event]:
    """The newest entry replaces the events up to its time, except for the latest rating."""
    entries = [entries[index] for index in effective_indexes(entries)]
    if entries[0].remove:
        removal, *entries = entries
        events = [event for event in events if _time(event) > removal.time]
    if not entries:
        return events
    log_events = [Event(entry.book_id, entry.rating, entry.time) for entry in entries]
    newest = log_events[-1]
    later_events = [event for event in events if _time(event) > _time(newest)]
    # The sort is stable, so an entry takes precedence over a source event of the same time.
    rated_events = sorted((e for e in events + log_events if e.rating is not None), key=_time)
    merged = [event for event in rated_events[-1:] if _time(event) <= _time(newest)]
    # A later event supersedes an unrated entry: sources often repeat it with a later timestamp.
    if not later_events and not (merged and merged[0].time == newest.time):
        merged.append(newest)
    return merged + later_events


def _time(event: Event) -> float:
    return -math.inf if event.time is None else event.time
