"""The requests and answers of rating predictions."""

from typing import Annotated, NotRequired, TypedDict

from pydantic import Field, with_config

from shelfwise.serving.schemas import (
    MAX_BATCH,
    Body,
    Fields,
    Id,
    Problem,
    Response,
    Text,
    example,
)

Texts = Annotated[list[Text], Field(max_length=1_000)] | Annotated[str, Field(max_length=50_000)]
Number = Annotated[float, Field(ge=0, le=1e12)]


# A dict, as a hundred of them are checked in a fraction of the time that models would take.
@with_config(Body.model_config)
class BookInput(TypedDict, total=False):
    """A catalogue book by its id, or any book by whatever is known of it."""

    book_id: Id | None
    """If the catalogue has it, the other fields are not read. Otherwise it is only echoed."""
    title: Text | None
    """The title, which may end with its series, as in "Dune Messiah (Dune, #2)"."""
    authors: Texts | None
    """A list of names, or one text as in a books file. The first is the main author."""
    isbn: Text | None
    """An ISBN of 10 or 13 digits. Given alone, it names a catalogue book."""
    work_id: Text | None
    """The catalogue's work of which this is an edition."""
    publisher: Text | None
    """The publisher's name."""
    year: float | Text | None
    """The year or date of publication. An implausible one counts as missing."""
    pages: Number | None
    """The number of pages."""
    language: Text | None
    """A code or a name, such as "en" or "French"."""
    series: Text | None
    """The name of its series."""
    series_position: Number | None
    """Its number in the series."""
    subjects: Texts | None
    """Its subjects: a list, or one text with semicolons between."""
    people: Texts | None
    """The people whom it is about, given as `subjects` are."""
    places: Texts | None
    """The places where it is set, given as `subjects` are."""
    times: Texts | None
    """The periods in which it is set, given as `subjects` are."""
    ratings_count: Number | None
    """How many readers have rated it. Leave out both counts for a book that is not out yet."""
    text_reviews_count: Number | None
    """How many readers have reviewed it."""
    format: Text | None
    """Such as "paperback"."""
    audience: Text | None
    """Such as "adult"."""


class PredictRequest(Body):
    model_config = example(
        books=[
            {"book_id": "dune"},
            {"title": "The Last Tide", "authors": ["Ursula K. Le Guin"], "pages": 320},
        ]
    )

    books: list[BookInput] = Field(min_length=1, max_length=MAX_BATCH)
    """The books to predict."""
    reader_id: Id | None = None
    """Predict this reader's own rating, on the readers' scale, in place of the average."""
    explain: bool = False
    """Add the contributions that make up each prediction."""


class Contribution(Fields):
    name: str
    """A topic, such as the author, or the typical rating from which the others start."""
    contribution: float
    """The rating points that it adds."""
    features: dict[str, float | None]
    """The values of the topic's features; null where one is missing."""


class Prediction(Fields):
    book_id: str | None
    """As the request gave it."""
    predicted_rating: float | None
    """The estimate, weighed against the observed rating. Null if there is an `error`."""
    low: NotRequired[float]
    """The low end of an 80% interval. Absent for a reader's rating."""
    high: NotRequired[float]
    """The high end of that interval."""
    estimate: NotRequired[float]
    """The model's rating, which never uses the work's own."""
    observed_rating: NotRequired[float | None]
    """The work's average in the catalogue, or the reader's own rating; null if there is none."""
    observed_count: NotRequired[int | None]
    """The work's number of ratings; null if unknown."""
    hit_probability: NotRequired[Annotated[float, Field(ge=0, le=1)] | None]
    """Of being in the top quarter by ratings count. Null if too few works have counts."""
    work_id: NotRequired[str | None]
    """The catalogue's work, if the book is an edition of one."""
    known_work: NotRequired[bool]
    """Whether `work_id` is set."""
    known_reader: NotRequired[bool]
    """Whether the reader has a history. Only with `reader_id`."""
    contributions: NotRequired[list[Contribution]]
    """They add up to `predicted_rating`. Only with `explain`."""
    known_author: NotRequired[bool]
    """Whether the first author has works in the catalogue, which the estimate then uses."""
    did_you_mean: NotRequired[str | None]
    """The catalogue's author with nearly that spelling, or null. Only for an unknown author."""
    error: NotRequired[Problem]
    """Why this book has no prediction."""


class PredictResponse(Response):
    predictions: list[Prediction]
    """One for each book, in the request's order."""
