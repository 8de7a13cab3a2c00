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
    return list(map(Event, book_ids, *columns))


def effective(entries: Sequence[Entry]) -> list[int]:
    """The indexes of those entries for one reader and book that the others do not supersede.

    They are, oldest first and where each exists: the latest removal, the latest rating after it,
    and the latest unrated event after that. At equal times a removal supersedes a rating, a lower
    rating a higher one, and a rating an unrated event.
    """
    latest: dict[int, tuple[float, float, int]] = {}
    for index, entry in enumerate(entries):
        kind = 0 if entry.remove else 2 if entry.rating is None else 1
        key = entry.time, -(entry.rating or 0), -index
        latest[kind] = max(key, latest.get(kind, key))
    kept, after = [], -math.inf
    for _, (time, _, negated_index) in sorted(latest.items()):
        if time > after:
            kept.append(-negated_index)
            after = time
    return kept


def merge(events: Iterable[Event], entries: Iterable[Entry]) -> list[Event]:
    """One reader's events with their entries applied, oldest first."""
    logged: dict[str, list[Entry]] = {}
    for entry in entries:
        logged.setdefault(entry.book_id, []).append(entry)
    merged: list[Event] = []
    affected: dict[str, list[Event]] = {book_id: [] for book_id in sorted(logged)}
    for event in events:
        affected.get(event.book_id, merged).append(event)
    for book_id, own in affected.items():
        merged += _merge_book(own, logged[book_id])
    return sorted(merged, key=_time)


def _merge_book(events: list[Event], entries: list[Entry]) -> list[Event]:
    """The newest entry replaces the events up to its time, except for the latest rating."""
    entries = [entries[index] for index in effective(entries)]
    if entries[0].remove:
        removal, *entries = entries
        events = [event for event in events if _time(event) > removal.time]
    if not entries:
        return events
    logged = [Event(entry.book_id, entry.rating, entry.time) for entry in entries]
    newest = logged[-1]
    later = [event for event in events if _time(event) > _time(newest)]
    # The sort is stable, so an entry wins over a source's event of the same time.
    rated = sorted((event for event in events + logged if event.rating is not None), key=_time)
    kept = [event for event in rated[-1:] if _time(event) <= _time(newest)]
    # A later event stands for an unrated entry: a source often dates it a little after the log.
    if not later and not (kept and kept[0].time == newest.time):
        kept.append(newest)
    return kept + later


def _time(event: Event) -> float:
    return -math.inf if event.time is None else event.time
