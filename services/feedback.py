"""Live feedback, and erasing a reader."""

import time
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from shelfwise.arrays import NO_ROW
from shelfwise.books.text import clean_text
from shelfwise.log.database import MAX_ID_LENGTH
from shelfwise.log.entries import Entry
from shelfwise.serving.routes import Problem, Route
from shelfwise.serving.schemas import MAX_BATCH, Body
from shelfwise.store.snapshot import Snapshot

_CLOCK_SKEW = 86_400  # a caller may send local time as if it were UTC


def _normalised(text: str) -> str:
    if not 0 < len(text := clean_text(text)) <= MAX_ID_LENGTH:
        raise ValueError(f"an id needs 1 to {MAX_ID_LENGTH} visible characters")
    return text


Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH), AfterValidator(_normalised)]


class Event(Body):
    reader_id: Id
    book_id: Id
    rating: float | None = None
    """On the readers' own scale. With none, the book is read, and keeps any rating that it has."""
    timestamp: datetime | None = None
    """When it happened; UTC unless it says otherwise. With none, now."""
    remove: bool = False
    """Take back the reader's events with this book."""


class FeedbackRequest(Body):
    events: list[Event] = Field(max_length=MAX_BATCH)


class Rejection(BaseModel):
    index: int
    error: Problem


class FeedbackAnswer(BaseModel):
    accepted: int
    rejected: list[Rejection]


class ErasureRequest(Body):
    id: Id


class ErasureAnswer(BaseModel):
    erased: bool
    known: bool
    """Whether the reader had feedback, or was in the current release."""


def feedback(snapshot: Snapshot, request: FeedbackRequest) -> dict[str, Any]:
    """Add, change or remove readers' events.

    Accepted events are durable, and shape the reader's next answer. They merge by their time, so
    events with a timestamp may be sent in any order and any number of times.
    """
    now, entries, rejected = round(time.time(), 6), [], []
    scale = snapshot.index.rating_scale
    erasures = snapshot.log.erasures([e.reader_id for e in request.events if e.timestamp])
    for index, event in enumerate(request.events):
        if event.timestamp is None:  # A microsecond apart, to keep the order they are listed in.
            when, erasure = now + index / 1e6, None
        else:
            when, erasure = _seconds(event.timestamp), erasures.get(event.reader_id)
        entry = Entry(event.reader_id, event.book_id, event.rating, round(when, 6), event.remove)
        if problem := _problem(entry, scale, now, erasure.until if erasure else None):
            rejected.append({"index": index, "error": problem})
        else:
            entries.append(entry)
    snapshot.log.append(entries, scale)
    return {"accepted": len(entries), "rejected": rejected}


def erase(snapshot: Snapshot, request: ErasureRequest) -> dict[str, Any]:
    """Erase a reader.

    No answer uses their history from now on, and their online features are deleted. The next
    build, or `shelfwise erase`, removes them from the files.
    """
    listed = snapshot.index.readers.row(request.id) != NO_ROW
    in_release = listed and not snapshot.erased([request.id])[0]
    in_log = snapshot.log.erase(request.id)
    snapshot.delete_online([request.id])
    return {"erased": True, "known": in_release or in_log}


def _seconds(when: datetime) -> float:
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


def _problem(
    entry: Entry, scale: tuple[float, float] | None, now: float, erased_at: float | None
) -> dict[str, str] | None:
    if not 0 <= entry.time <= now + _CLOCK_SKEW:
        return {"code": "bad_time", "message": "The timestamp is before 1970, or in the future."}
    if erased_at is not None and entry.time <= erased_at:
        return {"code": "erased", "message": "The reader was erased after this event's time."}
    if entry.rating is None or entry.remove or (scale and scale[0] <= entry.rating <= scale[1]):
        return None
    fix = (
        f"Give one from {scale[0]:g} to {scale[1]:g}, or none."
        if scale
        else "This catalogue has no ratings: send none, or set source.rating_scale and build."
    )
    return {"code": "off_scale", "message": f"The rating {entry.rating:g} is off the scale. {fix}"}


ROUTES = (
    Route("POST", "/v1/feedback", feedback, FeedbackRequest, FeedbackAnswer, writes=True),
    Route(
        "DELETE", "/v1/readers/{id}", erase, ErasureRequest, ErasureAnswer, admin=True, writes=True
    ),
)
