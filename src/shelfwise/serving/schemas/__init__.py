"""What the requests and answers of all routes share. Each limit is well above real use.

The types of answers describe plain dicts, and nothing instantiates them.
"""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, with_config

from shelfwise.books.text import clean_text
from shelfwise.errors import InputError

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
Count = Annotated[int, Field(ge=1, le=MAX_N)]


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


class Book(Fields):
    book_id: Annotated[str, Field(description="The edition's id in your catalogue.")]
    work_id: Annotated[str, Field(description="The id of its work.")]
    title: Annotated[str, Field(description="The edition's title.")]
    authors: Annotated[list[str], Field(description="Its authors, the main one first.")]
