"""The requests and answers of recommendations, similar books, reranking and audiences."""

from dataclasses import fields
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import ConfigDict, Field, with_config

from shelfwise.recommend.answers import Flag, Query
from shelfwise.recommend.options import CALIBRATION, SIMILAR_MAX_PER_AUTHOR, Filters, ListOptions
from shelfwise.recommend.registry import served_names
from shelfwise.serving.schemas import (
    MAX_BATCH,
    MAX_FILTER_BOOKS,
    MAX_HISTORY,
    MAX_TEXT,
    Body,
    Book,
    Count,
    Fields,
    Id,
    Response,
    Text,
    example,
)
from shelfwise.settings import load_settings
from shelfwise.store.snapshot import Snapshot


def _list_models(schema: dict[str, Any]) -> None:
    schema["enum"] = served_names(load_settings().recommendations)


ModelName = Annotated[str, Field(max_length=MAX_TEXT, json_schema_extra=_list_models)]
Labels = Annotated[tuple[Text, ...], Field(max_length=200)]
BookIds = Annotated[tuple[Id, ...], Field(max_length=MAX_FILTER_BOOKS)]
_EMPTY: Any = ()
Year = Annotated[int, Field(ge=-9999, le=9999)]


class FilterFields[LabelList, IdList](Body):
    """The types of the lists set their limits, which are lower in a URL than in a body."""

    languages: LabelList = _EMPTY
    """Codes or names, such as "en" or "French". A book needs one of them."""
    formats: LabelList = _EMPTY
    """A book needs one of these formats."""
    audiences: LabelList = _EMPTY
    """A book needs one of these audiences."""
    authors: LabelList = _EMPTY
    """A book needs one of these authors."""
    exclude_authors: LabelList = _EMPTY
    """Leave out the books by any of these authors."""
    tags: LabelList = _EMPTY
    """Subjects, people, places or times. A book needs all of them."""
    exclude_tags: LabelList = _EMPTY
    """Leave out the books with any of these tags."""
    min_year: Year | None = None
    """The earliest year of an edition, inclusive."""
    max_year: Year | None = None
    """The latest year of an edition, inclusive."""
    only_book_ids: IdList | None = None
    """Offer no other editions than these, such as the stock on the shelf."""
    exclude_book_ids: IdList = _EMPTY
    """Leave out these editions. Another edition of the work may take their place."""
    exclude_work_ids: IdList = _EMPTY
    """Leave out these works, in every edition."""
    infer_audience: bool = True
    """False makes `audiences` test only the audience that the source states."""
    infer_language: bool = False
    """True lets a book with no stated language pass `languages`, by its ISBN or title's script."""

    def filters(self) -> Filters:
        return Filters(**{field.name: getattr(self, field.name) for field in fields(Filters)})


class RuleFields(FilterFields[Labels, BookIds]):
    model: ModelName | None = None
    """The model to use. With none, the route's default."""
    series_in_order: bool = True
    """False offers any volume of any series, in any order."""
    skip_volumes: bool = False
    """True offers any volume of a series that the reader has started."""
    overlapping_sets: bool = False
    """True treats an omnibus or box set as unrelated to its volumes."""

    def options(self) -> ListOptions:
        given = vars(self)
        options = {
            field.name: given[field.name] for field in fields(ListOptions) if field.name in given
        }
        return ListOptions(**options, filters=self.filters())


class ListFields(RuleFields):
    n: Count = 10
    """The length of the list."""
    max_per_author: Count | None = None
    """The most books by one first author."""
    max_per_series: Count | None = None
    """The most books of one series."""
    novelty: float = Field(0, ge=0, le=1)
    """From 0, the model's own order, to 1, the least read of its good candidates first."""
    calibration: float = Field(CALIBRATION, ge=0, le=1)
    """Each taste in the history gets at least this fraction of its share of the list. 0 is off."""
    match_audience: bool = True
    """False offers any book where all the books liked are children's."""
    match_language: bool = True
    """False offers any language, and not only those of the books that the request gives."""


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
    max_per_author: Count | None = SIMILAR_MAX_PER_AUTHOR
    """The most books by one first author. Null sets no limit."""


class RerankRequest(RuleFields, ReaderFields):
    model_config = example(history=[{"book_id": "dune"}], book_ids=["emma", "dune-messiah"])

    book_ids: list[Id] = Field(max_length=MAX_BATCH)
    """The books to put in order."""


class AudienceRequest(Body):
    model_config = example(book_id="dune", n=5)

    book_id: Id
    """The book to find readers for."""
    n: Count = 100
    """The most readers to return."""


@with_config(ConfigDict(use_attribute_docstrings=True, extra="allow"))
class Item(Book):
    """A model of your own may add fields."""

    score: float
    """Falls down the list. It compares the items of one list, and is not a probability."""
    reason: str
    """The book's closest relation to one that the reader liked, or how widely it is read."""
    model: str
    """The model that supplied this item."""
    predicted_rating: NotRequired[float | None]
    """The reader's rating. Only in lists from `user-knn`, and null for a fallback's item."""


class Reranked(Fields):
    book_id: str
    """As the request gave it."""
    work_id: str | None
    """The id of its work. Null for an unknown book, as are `title` and `score`."""
    title: str | None
    """The edition's title."""
    authors: list[str]
    """Its authors, the main one first."""
    score: float | None
    """Higher is better."""
    reason: str | None
    """Why the reader may like it. Null if it has a `flag`."""
    flag: Flag | None
    """The rule that it breaks, if any."""


ModelUsed = Annotated[str, Field(description="The model that answered, which may be a fallback.")]


class PersonalResponse(Response):
    model: ModelUsed
    fallback: Annotated[
        Literal["unknown_reader", "no_liked_books"] | None,
        Field(description="Why the order is by popularity, if there is no usable history."),
    ]
    unknown_book_ids: Annotated[
        list[str], Field(description="The books of `history` that the catalogue lacks.")
    ]


class RecommendResponse(PersonalResponse):
    items: list[Item]
    """The list, best first."""


class RerankResponse(PersonalResponse):
    items: list[Reranked]
    """Each distinct book, best first, and then those with a flag."""


class SimilarResponse(Response):
    model: ModelUsed
    items: list[Item]
    """The most similar first."""


class ScoredReader(Fields):
    reader_id: str
    """The reader's id in your data."""
    score: float
    """Higher is better."""


class AudienceResponse(Response):
    readers: list[ScoredReader]
    """The most likely first."""
