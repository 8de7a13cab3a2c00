"""The types of the services' answers. They describe plain dicts, and nothing instantiates them."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import ConfigDict, Field, with_config

from shelfwise.recommend.answers import Flag


@with_config(ConfigDict(use_attribute_docstrings=True))
class Fields(TypedDict):
    """Pydantic reads only a class's own docstrings, so an inherited field needs a `Field`."""


class Response(Fields):
    release: Annotated[str, Field(description="The release that gave this answer.")]


class Problem(Fields):
    code: str
    """The kind of error, for programs."""
    message: str
    """What is wrong and how to fix it, for people."""


class Failure(Fields):
    error: Problem
    """Why the request failed."""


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
    error: NotRequired[Problem]
    """Why this book has no prediction."""


class PredictResponse(Response):
    predictions: list[Prediction]
    """One for each book, in the request's order."""


class Book(Fields):
    book_id: Annotated[str, Field(description="The edition's id in your catalogue.")]
    work_id: Annotated[str, Field(description="The id of its work.")]
    title: Annotated[str, Field(description="The edition's title.")]
    authors: Annotated[list[str], Field(description="Its authors, the main one first.")]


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


class SearchResponse(Response):
    items: list[Book]
    """One edition of each work: exact titles first, and then the most read."""
