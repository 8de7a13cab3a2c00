"""Requests, for the services and the Python API. Each limit is well above real use."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, with_config

from shelfwise.books.text import clean_text
from shelfwise.errors import InputError
from shelfwise.recommend.answers import Query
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


def example(**fields: Any) -> ConfigDict:
    """The `model_config` that gives a request its example, which must work on the demo."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


def parse[Request: BaseModel](model: type[Request], given: bytes | Mapping[str, Any]) -> Request:
    """Validate a JSON body or a mapping. Raises InputError."""
    try:
        if isinstance(given, bytes):
            return model.model_validate_json(given)
        return model.model_validate(given)
    except ValidationError as error:
        raise input_error(error) from None


def input_error(error: ValidationError) -> InputError:
    """Field paths and reasons only: a value could be a reader's id."""
    errors = error.errors(include_input=False, include_url=False)[:5]
    messages = (f"{'.'.join(map(str, e['loc'])) or 'body'}: {e['msg']}" for e in errors)
    return InputError("; ".join(messages))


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


def _list_models(schema: dict[str, Any]) -> None:
    schema["enum"] = served_names(load_settings().recommendations)


ModelName = Annotated[str, Field(max_length=MAX_TEXT, json_schema_extra=_list_models)]
Labels = Annotated[tuple[Text, ...], Field(max_length=200)]
BookIds = Annotated[tuple[Id, ...], Field(max_length=MAX_FILTER_BOOKS)]
Count = Annotated[int, Field(ge=1, le=MAX_N)]
Year = Annotated[int, Field(ge=-9999, le=9999)]


class FilterFields(Body):
    model: ModelName | None = None
    """The model to use. With none, the route's default."""
    languages: Labels = ()
    """Codes or names, such as "en" or "French". A book needs one of them."""
    formats: Labels = ()
    """A book needs one of these formats."""
    audiences: Labels = ()
    """A book needs one of these audiences."""
    authors: Labels = ()
    """A book needs one of these authors."""
    exclude_authors: Labels = ()
    """Leave out the books by any of these authors."""
    tags: Labels = ()
    """Subjects, people, places or times. A book needs all of them."""
    exclude_tags: Labels = ()
    """Leave out the books with any of these tags."""
    min_year: Year | None = None
    """The earliest year of an edition, inclusive."""
    max_year: Year | None = None
    """The latest year of an edition, inclusive."""
    only_book_ids: BookIds | None = None
    """Offer no other editions than these, such as the stock on the shelf."""
    exclude_book_ids: BookIds = ()
    """Leave out these editions. Another edition of the work may take their place."""
    exclude_work_ids: BookIds = ()
    """Leave out these works, in every edition."""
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
    """The length of the list."""
    max_per_author: Count | None = None
    """The most books by one first author."""
    max_per_series: Count | None = None
    """The most books of one series."""
    novelty: float = Field(0, ge=0, le=1)
    """From 0, the model's own order, to 1, the least read of its good candidates first."""


@with_config(Body.model_config)
class Read(TypedDict):
    book_id: Id
    """A book that was read. One that the catalogue lacks is ignored."""
    rating: NotRequired[float | None]
    """On the readers' scale, or from 1 to 5 where the catalogue has none. 0 means unrated."""


class ReaderFields(Body):
    reader_id: Id | None = None
    """The reader whose history and feedback to use."""
    history: list[Read] = Field([], max_length=MAX_HISTORY)
    """Books read, oldest first. With `reader_id`, they add to that reader's for this request."""

    def query(self, snapshot: Snapshot) -> Query:
        history = [(read["book_id"], read.get("rating")) for read in self.history]
        return Query.of(snapshot, self.reader_id, history)


class RecommendRequest(ListFields, ReaderFields):
    model_config = example(history=[{"book_id": "dune", "rating": 5}], n=5, max_per_author=2)


class SimilarRequest(ListFields):
    model_config = example(book_id="dune", n=5)

    book_id: Id
    """The book that the others should be like."""


class RerankRequest(FilterFields, ReaderFields):
    model_config = example(history=[{"book_id": "dune"}], book_ids=["emma", "dune-messiah"])

    book_ids: list[Id] = Field(max_length=MAX_BATCH)
    """The books to put in order."""


class AudienceRequest(Body):
    model_config = example(book_id="dune", n=5)

    book_id: Id
    """The book to find readers for."""
    n: Count = 100
    """The most readers to return."""


class SearchRequest(Body):
    model_config = example(q="hobbit")

    q: Text
    """Words of a title, series or author, or an ISBN."""
    n: Count = 10
    """The most books to return."""
