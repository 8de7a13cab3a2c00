"""One reader's events, and how feedback changes them. Requests and builds follow this one rule."""

import math
from collections.abc import Iterable
from typing import NamedTuple


class Event(NamedTuple):
    book_id: str
    rating: float | None
    time: float | None
    """Unix seconds."""


class Entry(NamedTuple):
    """A line of the feedback log."""

    reader_id: str
    book_id: str
    rating: float | None
    time: float
    """When it happened, or else when it was received."""
    remove: bool


def lay_over(events: Iterable[Event], entries: Iterable[Entry]) -> list[Event]:
    """A reader's events, oldest first, after their entries, in the order they were received.

    Laying entries twice changes nothing, so it does not matter how many of them `events` includes.
    """
    by_book: dict[str, list[Event]] = {}
    logged: dict[str, list[Entry]] = {}
    for event in events:
        by_book.setdefault(event.book_id, []).append(event)
    for entry in entries:
        logged.setdefault(entry.book_id, []).append(entry)
    for book_id, own in logged.items():
        by_book[book_id] = _settle(by_book.get(book_id, []), own)
    laid = (event for own in by_book.values() for event in own)
    return sorted(laid, key=lambda event: -math.inf if event.time is None else event.time)


def _settle(events: list[Event], entries: list[Entry]) -> list[Event]:
    """The last entry stands for all events with one book up to the entries' time.

    With no rating, it keeps the rating that the book has.
    """
    newest, last = max(entry.time for entry in entries), entries[-1]
    later = [event for event in events if event.time is not None and event.time > newest]
    rating = next((e.rating for e in reversed(events) if e.rating is not None), None)
    for entry in entries:
        if entry.remove or entry.rating is not None:
            rating = None if entry.remove else entry.rating
    # A source often stamps the same event a little after the log did.
    repeated = later and (rating is None or any(event.rating is not None for event in later))
    return later if last.remove or repeated else [Event(last.book_id, rating, last.time), *later]
