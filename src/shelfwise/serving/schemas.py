"""Requests and answers, for the services and the Python API. Each limit is well above real use."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, with_config

from shelfwise.books.text import clean_text
from shelfwise.errors import InputError
from shelfwise.recommend.answers import Flag, Query
from shelfwise.recommend.options import Filters, ListOptions
from shelfwise.recommend.registry import served_names
from shelfwise.settings import load_settings
from shelfwise.store.snapshot import Snapshot

MAX_BODY_BYTES = 8 * 2**20
MAX_BATCH = 5_000
"""Books to predict or rerank, or feedback events."""
MAX_HISTORY = 20_000
MAX_FILTER_BOOKS = 100_000
"""Allowed or excluded books."""
MAX_N = 1_000
MAX_TEXT = 2_000
"""Characters in a title, a name, a tag or a query."""
Id = Annotated[str, Field(max_length=MAX_TEXT), AfterValidator(clean_text)]
"""A book's, work's or reader's id, normalised as import normalises it."""


class Body(BaseModel):
    """A request. A misspelt field is refused, since ignoring it would give a wrong answer."""

    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


def parse[Request: BaseModel](model: type[Request], given: bytes | Mapping[str, Any]) -> Request:
    """Validate a JSON body or a mapping. Raises InputError."""
    try:
        if isinstance(given, bytes):
            return model.model_validate_json(given)
        return model.model_validate(given)
    except ValidationError as error:
        # Field paths and reasons only: a value could be a reader's id.
        errors = error.errors(include_input=False, include_url=False)[:5]
        messages = (f"{'.'.join(map(str, e['loc'])) or 'body'}: {e['msg']}" for e in errors)
        raise InputError("; ".join(messages)) from None


Text = Annotated[str, Field(max_length=MAX_TEXT)]
Texts = Annotated[list[Text], Field(max_length=1_000)] | Annotated[str, Field(max_length=50_000)]
Number = Annotated[float, Field(ge=0, le=1e12)]


# A dict, as a hundred of them are checked in a fraction of the time that models would take.
@with_config(Body.model_config)
class BookInput(TypedDict, total=False):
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
    books: list[BookInput] = Field(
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


class Problem(TypedDict):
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
    error: NotRequired[Problem]


class PredictAnswer(TypedDict):
    predictions: list[Prediction]


def _list_models(schema: dict[str, Any]) -> None:
    schema["enum"] = served_names(load_settings().recommendations)


ModelName = Annotated[str, Field(max_length=MAX_TEXT, json_schema_extra=_list_models)]
Labels = Annotated[tuple[Text, ...], Field(max_length=200)]
BookIds = Annotated[tuple[Id, ...], Field(max_length=MAX_FILTER_BOOKS)]
Count = Annotated[int, Field(ge=1, le=MAX_N)]
Year = Annotated[int, Field(ge=-9999, le=9999)]


class FilterFields(Body):
    model: ModelName | None = None
    languages: Labels = ()
    """Codes or names, such as "en" or "French". A book needs one of them."""
    formats: Labels = ()
    audiences: Labels = ()
    authors: Labels = ()
    exclude_authors: Labels = ()
    tags: Labels = ()
    """Subjects, people, places or times. A book needs all of them."""
    exclude_tags: Labels = ()
    min_year: Year | None = None
    max_year: Year | None = None
    only_book_ids: BookIds | None = None
    """Offer no other editions than these, such as the stock on the shelf."""
    exclude_book_ids: BookIds = ()
    """Leave out these editions. Another edition of the work may take their place."""
    exclude_work_ids: BookIds = ()
    series_in_order: bool = True
    """False offers any volume of a series that the reader has not started."""

    def options(self) -> ListOptions:
        given = vars(self)
        filters = Filters(**{field.name: given[field.name] for field in fields(Filters)})
        options = {
            field.name: given[field.name] for field in fields(ListOptions) if field.name in given
        }
        return ListOptions(**options, filters=filters)


class ListFields(FilterFields):
    n: Count = 10
    max_per_author: Count | None = None
    max_per_series: Count | None = None
    novelty: float = Field(0, ge=0, le=1)
    """From 0, the model's own order, to 1, the least read of its good candidates first."""


@with_config(Body.model_config)
class Read(TypedDict):
    book_id: Id
    rating: NotRequired[float | None]
    """On the readers' scale, or from 1 to 5 where the catalogue has none."""


class ReaderFields(Body):
    reader_id: Id | None = None
    history: list[Read] = Field([], max_length=MAX_HISTORY)
    """Books read, oldest first. With `reader_id`, they add to that reader's for this request."""

    def query(self, snapshot: Snapshot) -> Query:
        history = [(read["book_id"], read.get("rating")) for read in self.history]
        return Query.of(snapshot, self.reader_id, history)


class RecommendRequest(ListFields, ReaderFields):
    pass


class SimilarRequest(ListFields):
    book_id: Id


class RerankRequest(FilterFields, ReaderFields):
    book_ids: list[Id] = Field(max_length=MAX_BATCH)


class AudienceRequest(Body):
    book_id: Id
    n: Count = 100


class SearchRequest(Body):
    q: Text
    """Words of a title, series or author, or an ISBN."""
    n: Count = 10


class Book(TypedDict):
    book_id: str
    work_id: str
    title: str
    authors: list[str]


class Item(Book):
    score: float
    reason: str
    model: str
    predicted_rating: NotRequired[float | None]


class Reranked(TypedDict):
    book_id: str
    work_id: str | None
    title: str | None
    authors: list[str]
    score: float | None
    reason: str | None
    flag: Flag | None


class PersonalAnswer(TypedDict):
    model: str
    fallback: Literal["unknown_reader", "no_liked_books"] | None
    unknown_book_ids: list[str]


class RecommendAnswer(PersonalAnswer):
    items: list[Item]


class RerankAnswer(PersonalAnswer):
    items: list[Reranked]


class SimilarAnswer(TypedDict):
    model: str
    items: list[Item]


class ScoredReader(TypedDict):
    reader_id: str
    score: float


class AudienceAnswer(TypedDict):
    readers: list[ScoredReader]


class SearchAnswer(TypedDict):
    items: list[Book]
