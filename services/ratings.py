"""The ratings service: how a book will be rated, on average or by one reader."""

from contextlib import suppress
from typing import Annotated, Any, NotRequired

from pydantic import Field, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from shelfwise.books.description import Description, describe
from shelfwise.errors import ModelUnavailableError
from shelfwise.ratings.asked import Asked
from shelfwise.ratings.predictions import predict_books, predict_for_readers
from shelfwise.serving.bento import bento_service
from shelfwise.serving.limits import MAX_BATCH, MAX_TEXT
from shelfwise.serving.routes import Body, Id, Route
from shelfwise.serving.snapshot import Snapshot

Text = Annotated[str, Field(max_length=MAX_TEXT)]
Texts = Annotated[list[Text], Field(max_length=1_000)] | Annotated[str, Field(max_length=50_000)]
Number = Annotated[float, Field(ge=0, le=1e12)]


# A dict, as a hundred of them are checked in a fraction of the time that models would take.
@with_config(Body.model_config)
class Book(TypedDict, total=False):
    """A catalogue book by its id, or any book by whatever is known of it."""

    book_id: Id | None
    """If the catalogue has it, the other fields are not read. Otherwise it is only echoed."""
    title: Text | None
    authors: Texts | None
    isbn: Text | None
    work_id: Text | None
    publisher: Text | None
    year: float | Text | None
    pages: Number | None
    language: Text | None
    series: Text | None
    series_position: Number | None
    subjects: Texts | None
    people: Texts | None
    places: Texts | None
    times: Texts | None
    ratings_count: Number | None
    """Leave out both counts for a book that is not out yet."""
    text_reviews_count: Number | None
    format: Text | None
    audience: Text | None


class PredictRequest(Body):
    books: list[Book] = Field(
        min_length=1,
        max_length=MAX_BATCH,
        examples=[[{"title": "The Last Tide", "authors": ["Ursula K. Le Guin"], "pages": 320}]],
    )
    reader_id: Id | None = None
    """Predict this reader's own rating, on the readers' scale, in place of the average."""
    explain: bool = False
    """Add the contributions that make up each prediction."""


class Contribution(TypedDict):
    name: str
    contribution: float
    features: dict[str, float | None]


class Fault(TypedDict):
    code: str
    message: str


class Prediction(TypedDict):
    book_id: str | None
    predicted_rating: float | None
    low: NotRequired[float]
    high: NotRequired[float]
    estimate: NotRequired[float]
    observed_rating: NotRequired[float | None]
    observed_count: NotRequired[int | None]
    hit_probability: NotRequired[float | None]
    work_id: NotRequired[str | None]
    known_work: NotRequired[bool]
    known_reader: NotRequired[bool]
    contributions: NotRequired[list[Contribution]]
    error: NotRequired[Fault]


class PredictAnswer(TypedDict):
    predictions: list[Prediction]


def predict(snapshot: Snapshot, request: PredictRequest) -> dict[str, Any]:
    """Predict each book's average rating, or one reader's rating of it.

    `estimate` never sees the work's own rating; `predicted_rating` weighs it against
    `observed_rating` by `observed_count`. `low` to `high` is an 80% interval. An unknown id with
    no description gets an `error` in its place, and the other books are answered.
    """
    books = request.books
    asked = Asked.of(
        snapshot, [book.get("book_id") for book in books], lambda n: describe(books[n])
    )
    if request.reader_id is None:
        return {"predictions": predict_books(asked, explain=request.explain)}
    readers = [request.reader_id] * len(books)
    return {"predictions": predict_for_readers(asked, readers, explain=request.explain)}


def warm(snapshot: Snapshot) -> None:
    asked = Asked.of(snapshot, [None], lambda _: Description(title="Emma"))
    with suppress(ModelUnavailableError):
        predict_books(asked)
    with suppress(ModelUnavailableError):
        predict_for_readers(asked, [""])


ROUTES = (Route("POST", "/v1/ratings/predict", predict, PredictRequest, PredictAnswer),)


@bento_service(ROUTES, warm)
class Ratings:
    """Predicts how books will be rated."""
