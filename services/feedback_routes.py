"""Live feedback, and erasing a reader."""

import time
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field

from shelfwise.feedback.entries import Entry
from shelfwise.feedback.log import MAX_ID_LENGTH
from shelfwise.serving.limits import MAX_BATCH
from shelfwise.serving.openapi import Problem
from shelfwise.serving.routes import Body, Route
from shelfwise.serving.snapshot import Snapshot

_CLOCK_SKEW = 86_400  # a caller may send local time as if it were UTC

Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH, pattern=r"^[^\x00]*$")]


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


def feedback(snapshot: Snapshot, request: FeedbackRequest) -> dict[str, Any]:
    """Add, change or remove readers' events.

    Accepted events are durable, and shape the reader's next answer. Sending one twice is harmless.
    """
    now, entries, rejected = time.time(), [], []
    erasures = snapshot.log.erasures([e.reader_id for e in request.events if e.timestamp])
    for index, event in enumerate(request.events):
        when = now if event.timestamp is None else _seconds(event.timestamp)
        entry = Entry(event.reader_id, event.book_id, event.rating, when, event.remove)
        if problem := _problem(
            entry, snapshot.index.rating_scale, now, erasures.get(entry.reader_id)
        ):
            rejected.append({"index": index, "error": problem})
        else:
            entries.append(entry)
    snapshot.log.append(entries)
    return {"accepted": len(entries), "rejected": rejected}


def erase(snapshot: Snapshot, request: ErasureRequest) -> dict[str, Any]:
    """Erase a reader.

    No answer uses their history from now on. The next build, or `shelfwise erase`, removes it from
    the files. The answer is the same whether or not the reader was known.
    """
    snapshot.log.erase(request.id)
    return {"erased": True}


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
