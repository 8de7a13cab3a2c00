import pyarrow as pa
import pytest

from shelfwise.catalogue.context import Context
from shelfwise.catalogue.tables import SCHEMAS, Catalogue
from shelfwise.settings import Settings


def table(name, rows):
    lists = {field.name: [] for field in SCHEMAS[name] if pa.types.is_list(field.type)}
    rows = [{**lists, "removed": False, **row} for row in rows]
    return pa.Table.from_pylist(rows, SCHEMAS[name]).to_pandas()


@pytest.fixture(scope="session")
def context_of(tmp_path_factory):
    """A context from canonical book rows, which also carry their work's series and tags."""

    def make(books, events=(), scale=None, artifacts=None, **features):
        books = [
            {"book_id": f"b{n}", "work_id": f"w{n}", "title": f"Title {n}", **book}
            | {"author_ids": [book["author_id"]] if book.get("author_id") else []}
            for n, book in enumerate(books)
        ]
        works = {}
        for book in books:
            work = works.setdefault(book["work_id"], book | {"removed": True})
            work["removed"] &= book.get("removed", False)
        work_of = {book["book_id"]: book["work_id"] for book in books}
        rows = [
            {"reader_id": reader, "book_id": book, "work_id": work_of[book], "rating": rating}
            for reader, book, rating in events
        ]
        catalogue = Catalogue(
            table("books", books),
            table("listings", []),
            table("works", works.values()),
            table("events", rows),
            table("readers", [{"reader_id": r} for r in {row["reader_id"] for row in rows}]),
            table("links", []),
            table("linked_tags", []),
            scale,
        )
        folder = artifacts or tmp_path_factory.mktemp("artifacts")
        return Context(catalogue, Settings(features=features), folder)

    return make
