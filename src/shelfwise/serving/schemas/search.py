"""The requests and answers of search."""

from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, Field, field_validator

from shelfwise.books.text import clean_text
from shelfwise.search.answers import MatchKind, SearchOptions
from shelfwise.serving.schemas import Book, Count, Id, Response, Text, example
from shelfwise.serving.schemas.lists import FilterFields

# The longest of these lists must fit in a URL, of which the server takes 64 KB.
ShortText = Annotated[str, Field(max_length=255)]
Labels = Annotated[tuple[ShortText, ...], Field(max_length=100)]
Ids = Annotated[tuple[Annotated[ShortText, AfterValidator(clean_text)], ...], Field(max_length=200)]
_LIST_FIELDS = [name for name, field in FilterFields.model_fields.items() if field.default == ()]


class SearchRequest(FilterFields[Labels, Ids]):
    model_config = example(q="hobbit")

    q: Text
    """An ISBN, words of a title, series or author, or what the book is about."""
    n: Count = 10
    """The most books to return."""
    reader_id: Id | None = None
    """Among close matches, put first those that this reader is likely to want."""
    only_available: bool = False
    """Leave out the books that are not available."""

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
