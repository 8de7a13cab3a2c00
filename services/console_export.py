"""A reader's Goodreads or StoryGraph export, turned into a shelf for the console."""

from typing import Any

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from console_tables import Row
from shelfwise.books.scales import STARS
from shelfwise.catalogue.identity import Identities
from shelfwise.serving.routes import Body
from shelfwise.serving.snapshot import Snapshot


class Export(Body):
    text: str
    """The CSV file's text."""


class Shelf(TypedDict):
    history: list[Row]
    given_up_work_ids: list[str]
    unmatched: list[Row]


def console_export(snapshot: Snapshot, export: Export) -> dict[str, Any]:
    """Match a Goodreads or StoryGraph export to the catalogue. Nothing of it is stored."""
    from shelfwise.importing.exports import match_export, read_export  # it brings pandas

    index, identities = snapshot.index, Identities.load(snapshot.release.identities)
    entries = read_export(export.text.encode(errors="replace"))
    match = match_export(entries, identities, index.rating_scale or STARS)
    rows = index.books.rows(book_id for book_id, _ in match.history)
    return {
        "history": [
            {
                "book_id": book_id,
                "work_id": index.works[index.book_keys["work_id"][row]],
                "title": index.titles[row],
                "authors": index.authors(row),
                "rating": rating,
            }
            for (book_id, rating), row in zip(match.history, rows, strict=True)
        ],
        "given_up_work_ids": index.works.take(index.works_of(match.given_up)),
        "unmatched": [{"title": e.book.title, "authors": e.book.authors} for e in match.unmatched],
    }
