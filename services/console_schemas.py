"""The requests and answers of the console's routes, which may change between versions."""

from typing import Annotated, Literal

from pydantic import Field

from shelfwise.serving.schemas import MAX_BODY_BYTES, Body, Book, Id, Response, example

from .console_tables import Row


class NoFields(Body):
    model_config = example()


class BookQuery(Body):
    model_config = example(book_id="dune")

    book_id: Id
    """A book of the catalogue."""


class MapQuery(Body):
    model_config = example(kind="places")

    kind: Literal["subjects", "people", "places", "times"] = "subjects"
    """The kind of tag."""


class ExportRequest(Body):
    model_config = example(text="Title,Author,My Rating,Exclusive Shelf\nEmma,Jane Austen,5,read\n")

    text: Annotated[str, Field(max_length=MAX_BODY_BYTES)]
    """The CSV file's text."""


class Status(Response):
    simulated: bool
    """Whether the release was built from the sample."""
    rating_scale: list[float] | None
    """The lowest and the highest rating; null if no reader rates."""
    models: list[str]
    """The recommenders that a request may name."""
    newest_event: float | None
    """The Unix time of the release's latest event; null if none has a time."""
    releases: list[Row]
    """The kept releases, newest first."""
    import_report: Row
    """The rows that import read, kept, repaired and rejected."""
    notes: list[str]
    """What the build left out, and why."""


class BookDetails(Book, Response):
    series: str | None
    """The name of its series, if any."""
    series_position: float | None
    """Its number in the series, if known."""
    tags: dict[str, list[str]]
    """The work's tags by kind."""
    editions: list[Row]
    """The work's editions, oldest first."""
    volumes: list[Row]
    """The works of its series, in reading order."""
    views: list[Row]
    """Its online features, by feature view."""


class TagMap(Response):
    total: int
    """The number of works that have such tags."""
    sampled: int
    """The number of them in the sample."""
    works: list[Row]
    """The sample's works that are on the map, with their coordinates."""


class AuthorDetails(Response):
    name: str | None
    """The first author's name; null if the book has no author."""
    work_count: float | None
    """The number of their works."""
    years: list[float]
    """The years in which they published."""
    cumulative_ratings: list[float]
    """The ratings count of their works up to each of those years."""
    works: list[Row]
    """Their works, each with its average rating."""


class Insights(Response):
    engagement: list[Row]
    """A sample of works, each with its ratings count and its reviews per rating."""
    importance: dict[str, list[Row]]
    """For each tree model, each feature's share of the total importance."""
    metrics: dict[str, Row]
    """The release's held-out metrics by name."""
    tables: list[Row]
    """The results of `shelfwise evaluate`, if it was run."""


class ExportMatches(Response):
    history: list[Row]
    """The books read that the catalogue has, with their ratings."""
    abandoned_work_ids: list[str]
    """The works that the reader gave up."""
    unmatched: list[Row]
    """The books read that the catalogue lacks."""
