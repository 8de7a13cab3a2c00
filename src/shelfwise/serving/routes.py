"""How a service declares its routes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from shelfwise.store.snapshot import Snapshot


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
