"""The requests and answers of search."""

from typing import Annotated, Any, NotRequired

from pydantic import Field, field_validator

from shelfwise.search.answers import MatchKind, SearchOptions
from shelfwise.serving.schemas import Book, Count, Id, Response, Text, example
from shelfwise.serving.schemas.lists import FilterFields

MAX_FILTER_IDS = 1_000
"""Fewer than a list takes, as these must fit in a URL."""
Ids = Annotated[tuple[Id, ...], Field(max_length=MAX_FILTER_IDS)]
_LIST_FIELDS = [name for name, field in FilterFields.model_fields.items() if field.default == ()]


class SearchRequest(FilterFields):
    model_config = example(q="hobbit")

    q: Text
    """An ISBN, words of a title, series or author, or what the book is about."""
    n: Count = 10
    """The most books to return."""
    reader_id: Id | None = None
    """Among close matches, put first those that this reader is likely to want."""
    only_available: bool = False
    """Leave out the books that are not available."""
    only_book_ids: Ids | None = None
    """Find no other editions than these."""
    exclude_book_ids: Ids = ()
    """Leave out these editions. Another edition of the work may take their place."""
    exclude_work_ids: Ids = ()
    """Leave out these works, in every edition."""

    @field_validator("only_book_ids", *_LIST_FIELDS, mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        """A query string gives a list of one value as that value."""
        return [value] if isinstance(value, str) else value

    def options(self) -> SearchOptions:
        return SearchOptions(self.n, self.filters(), self.only_available)


class Found(Book):
    available: bool
    """Whether this edition is available. One that is comes before its work's other editions."""
    match: MatchKind
    """What matched: the ISBN, a name (its title, series or author), or its topic."""


class SearchResponse(Response):
    items: list[Found]
    """One edition of each work, the likeliest first."""
    did_you_mean: str | None
    """The corrected query, if the first item assumes a typing error."""
    known_reader: NotRequired[bool]
    """Whether the reader has a history. Only with `reader_id`."""
