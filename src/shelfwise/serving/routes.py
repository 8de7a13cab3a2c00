"""How a service declares its routes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from shelfwise.books.text import tidy
from shelfwise.serving.limits import MAX_TEXT
from shelfwise.serving.snapshot import Snapshot

Id = Annotated[str, Field(max_length=MAX_TEXT), AfterValidator(tidy)]
"""A book's, work's or reader's id, normalised as import normalises it."""


class Body(BaseModel):
    """A request. A misspelt field is refused, since ignoring it would give a wrong answer."""

    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST", "DELETE"]
    path: str
    """It may end with a parameter, as in "/v1/readers/{id}"."""
    handler: Callable[[Snapshot, Any], dict[str, Any]]
    """Runs in a thread. Its docstring describes the route in OpenAPI."""
    request: type[BaseModel]
    """The JSON body of a POST; otherwise the query string and the path's parameter."""
    answer: Any
    """The type of what the handler returns, to which `release` is added."""
    admin: bool = False
    writes: bool = False

    @property
    def parameter(self) -> str | None:
        return self.path.partition("{")[2].removesuffix("}") or None
