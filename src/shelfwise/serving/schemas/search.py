"""The requests and answers of search."""

from shelfwise.serving.schemas import (
    Body,
    Book,
    Count,
    Response,
    Text,
    example,
)


class SearchRequest(Body):
    model_config = example(q="hobbit")

    q: Text
    """Words of a title, series or author, or an ISBN."""
    n: Count = 10
    """The most books to return."""


class SearchResponse(Response):
    items: list[Book]
    """One edition of each work: exact titles first, and then the most read."""
