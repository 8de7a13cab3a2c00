"""A reader's Goodreads or StoryGraph export, turned into a history for the console."""

from typing import Any

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from shelfwise.books.scales import STARS
from shelfwise.serving.schemas import Body
from shelfwise.store.snapshot import Snapshot

from .console_tables import Row


class ExportRequest(Body):
    text: str
    """The CSV file's text."""


class ExportAnswer(TypedDict):
    history: list[Row]
    given_up_work_ids: list[str]
    unmatched: list[Row]


def console_export(snapshot: Snapshot, export: ExportRequest) -> dict[str, Any]:
    """Match a Goodreads or StoryGraph export to the catalogue. Nothing of it is stored."""
    from shelfwise.importing.exports import match_export, read_export  # it brings pandas

    index, identities = snapshot.index, snapshot.release.identities
    entries = read_export(export.text.encode(errors="replace"))
    match = match_export(entries, identities, index.rating_scale or STARS)
    rows = index.books.rows(book_id for book_id, _ in match.history)
    return {
        "history": [
            book | {"rating": rating}
            for book, (_, rating) in zip(index.describe(rows), match.history, strict=True)
        ],
        "given_up_work_ids": index.works.take(index.works_of(match.given_up)),
        "unmatched": [{"title": e.book.title, "authors": e.book.authors} for e in match.unmatched],
    }
