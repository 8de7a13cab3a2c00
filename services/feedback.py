"""Live feedback, and erasing a reader."""

import time
from datetime import UTC, datetime
from typing import Annotated

import bentoml
from pydantic import AfterValidator, Field
from starlette.routing import Route

from shelfwise.arrays import NO_ROW
from shelfwise.books.text import clean_text
from shelfwise.log.database import MAX_ID_LENGTH
from shelfwise.log.entries import Entry
from shelfwise.serving.operations import Answer, api_method, endpoint
from shelfwise.serving.schemas import MAX_BATCH, Body, Fields, Problem, Response, example
from shelfwise.store.snapshot import Snapshot

_CLOCK_SKEW = 86_400  # a caller may send local time as if it were UTC


def _normalised(text: str) -> str:
    if not 0 < len(text := clean_text(text)) <= MAX_ID_LENGTH:
        raise ValueError(f"an id needs 1 to {MAX_ID_LENGTH} visible characters")
    return text


Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH), AfterValidator(_normalised)]


class Event(Body):
    reader_id: Id
    """The reader, who may be new."""
    book_id: Id
    """The book. One that the catalogue lacks counts once it arrives."""
    rating: float | None = None
    """On the readers' own scale. With none, the book is read, and keeps any rating that it has."""
    timestamp: datetime | None = None
    """When it happened; UTC unless it says otherwise. With none, now."""
    remove: bool = False
    """Take back the reader's events with this book."""


class FeedbackRequest(Body):
    model_config = example(events=[{"reader_id": "example", "book_id": "dune", "rating": 5}])

    events: list[Event] = Field(max_length=MAX_BATCH)
    """Each is accepted or rejected by itself."""


class Rejection(Fields):
    index: int
    """The event's position in the request, from 0."""
    error: Problem
    """Its code is `off_scale`, `bad_time` or `erased`."""


class FeedbackResponse(Response):
    accepted: int
    """The number of events that were stored."""
    rejected: list[Rejection]
    """The other events."""


class ErasureRequest(Body):
    model_config = example(id="example")

    id: Id
    """The reader to erase."""


class ErasureResponse(Response):
    erased: bool
    """Always true."""
    known: bool
    """Whether the reader had feedback, or was in the current release."""


class FeedbackMethods:
    @bentoml.api(route="/v1/feedback", input_spec=FeedbackRequest)
    @api_method(FeedbackResponse, writes=True)
    def feedback(self, snapshot: Snapshot, request: FeedbackRequest) -> Answer:
        """Add, change or remove readers' events.

        Accepted events are durable, and shape the reader's next answer. They merge by their time,
        so events with a timestamp may be sent in any order and any number of times.
        """
        now, entries, rejected = round(time.time(), 6), [], []
        scale = snapshot.index.rating_scale
        erasures = snapshot.log.erasures([e.reader_id for e in request.events if e.timestamp])
        for index, event in enumerate(request.events):
            if event.timestamp is None:  # A microsecond apart, to keep the order of the list.
                when, erasure = now + index / 1e6, None
            else:
                when, erasure = _seconds(event.timestamp), erasures.get(event.reader_id)
            when = round(when, 6)
            entry = Entry(event.reader_id, event.book_id, event.rating, when, event.remove)
            if problem := _problem(entry, scale, now, erasure.until if erasure else None):
                rejected.append({"index": index, "error": problem})
            else:
                entries.append(entry)
        snapshot.log.append(entries, scale)
        return {"accepted": len(entries), "rejected": rejected}


@endpoint(ErasureResponse, admin=True, writes=True)
def erase(snapshot: Snapshot, request: ErasureRequest) -> Answer:
    """Erase a reader.

    No answer uses their history from now on, and their online features are deleted. The next
    build, or `shelfwise erase`, removes them from the files.
    """
    listed = snapshot.index.readers.row(request.id) != NO_ROW
    in_release = listed and not snapshot.erased([request.id])[0]
    in_log = snapshot.log.erase(request.id)
    snapshot.delete_online([request.id])
    return {"erased": True, "known": in_release or in_log}


ROUTES = [Route("/v1/readers/{id}", erase, methods=["DELETE"])]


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
