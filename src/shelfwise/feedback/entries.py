"""One reader's events, and how feedback changes them. Requests and builds follow this one rule."""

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
    """A reader's events after their entries, which come in the order they were received.

    An entry stands for the reader's one event with that book, unless there is a later one. With no
    rating, it keeps the rating that the book has. Laying an entry twice changes nothing, so it does
    not matter whether `events` includes it already.
    """
    by_book: dict[str, list[Event]] = {}
    for event in events:
        by_book.setdefault(event.book_id, []).append(event)
    for entry in entries:
        own = by_book.pop(entry.book_id, [])
        later = [event for event in own if event.time is not None and event.time > entry.time]
        rated = [event.rating for event in own if event.rating is not None]
        if entry.remove or any(event.rating is not None for event in later):
            by_book[entry.book_id] = later
        else:
            rating = rated[-1] if rated and entry.rating is None else entry.rating
            by_book[entry.book_id] = [Event(entry.book_id, rating, entry.time), *later]
    return [event for own in by_book.values() for event in own]
