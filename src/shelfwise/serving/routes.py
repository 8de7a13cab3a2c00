"""How a service declares its routes, and their OpenAPI document."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from shelfwise.store.snapshot import Snapshot

_ERRORS = {
    "400": "The request is not valid.",
    "401": "The key is missing or wrong.",
    "403": "The caller may not use this route.",
    "404": "No such book.",
    "408": "The body did not arrive in time.",
    "409": "The catalogue lacks what this model learns from.",
    "413": "The body is too large.",
    "415": "The body is not JSON.",
    "429": "The worker is overloaded.",
    "503": "No release is published, or a store is down.",
}
_RELEASE = {"type": "string", "description": "The release that gave this answer."}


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


class Problem(BaseModel):
    code: str
    message: str


class Failure(BaseModel):
    error: Problem


def document(routes: Sequence[Route]) -> dict[str, Any]:
    types: list[Any] = [(Failure, "serialization")]
    for route in routes:
        types += [(route.request, "validation"), (route.answer, "serialization")]
    schemas, shared = TypeAdapter.json_schemas(
        [(kind, mode, TypeAdapter(kind)) for kind, mode in dict.fromkeys(types)],
        ref_template="#/components/schemas/{model}",
    )
    components = shared["$defs"]

    def resolved(schema: dict[str, Any]) -> Any:
        return components[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        request, answer = (
            schemas[route.request, "validation"],
            schemas[route.answer, "serialization"],
        )
        fields = resolved(answer)
        fields["properties"] = {**fields.get("properties", {}), "release": _RELEASE}
        fields["required"] = sorted({*fields.get("required", ()), "release"})
        summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
        failure = _json(schemas[Failure, "serialization"])
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": route.handler.__name__,
            "summary": summary,
            "description": description + ("\n\nNeeds the admin key." if route.admin else ""),
            **(
                {"requestBody": {"required": True, **_json(request)}}
                if route.method == "POST"
                else {"parameters": _parameters(route, resolved(request))}
            ),
            "responses": {
                "200": {"description": "The answer.", **_json(answer)},
                **{status: {"description": text, **failure} for status, text in _ERRORS.items()},
            },
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Shelfwise", "version": "1"},
        "paths": paths,
        "security": [{}, {"key": []}],
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _parameters(route: Route, request: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "in": "path" if name == route.parameter else "query",
            "required": name in request.get("required", ()),
            "schema": schema,
        }
        for name, schema in request.get("properties", {}).items()
    ]
