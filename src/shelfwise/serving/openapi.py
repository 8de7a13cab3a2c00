"""The OpenAPI 3.1 document of a service's operations. Pydantic writes the schemas."""

import inspect
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from shelfwise.serving.operations import Operation
from shelfwise.serving.schemas import Failure

_COMMON_ERRORS = {
    400: "`invalid_input`: the message names the field and the fix.",
    401: "`unauthorized`: the key is missing or wrong.",
    403: "`forbidden`: the caller may not use this route.",
    429: "`overloaded`: the worker holds too many requests.",
    503: "`store_unavailable` or `no_release`: a store is down, or nothing is published.",
}
_BODY_ERRORS = {
    408: "`timeout`: the body did not arrive in time.",
    413: "`too_large`: the body is over the limit.",
    415: "`not_json`: the body was not sent as `application/json`.",
}
_HEADERS = {
    "X-BentoML-Request-ID": {
        "description": "The request's id, as in the service's log.",
        "required": True,
        "schema": {"type": "string"},
    }
}


def document(operations: Sequence[Operation]) -> dict[str, Any]:
    requests = {o.handler.request: "validation" for o in operations}
    responses = {o.handler.response: "serialization" for o in operations}
    modes: dict[Any, Any] = {**requests, **responses, Failure: "serialization"}
    references, shared = TypeAdapter.json_schemas(
        [(kind, mode, TypeAdapter(kind)) for kind, mode in modes.items()],
        ref_template="#/components/schemas/{model}",
    )

    def content(kind: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": references[kind, modes[kind]]}}}

    def response(description: str, kind: Any = Failure) -> dict[str, Any]:
        return {"description": description, "headers": _HEADERS, **content(kind)}

    paths: dict[str, dict[str, Any]] = {}
    for operation in operations:
        handler, has_body = operation.handler, operation.method == "POST"
        summary, _, description = inspect.cleandoc(operation.description).partition("\n\n")
        own_errors = {error.status: f"`{error.code}`: {error.__doc__}" for error in handler.errors}
        errors = _COMMON_ERRORS | own_errors | (_BODY_ERRORS if has_body else {})
        paths.setdefault(operation.path, {})[operation.method.lower()] = {
            "operationId": operation.name,
            "summary": summary,
            "description": description,
            "security": [{"admin_key": []}] if handler.admin else [{}, {"api_key": []}],
            **(
                {"requestBody": {"required": True, **content(handler.request)}}
                if has_body
                else {"parameters": _parameters(operation)}
            ),
            "responses": {
                "200": response("The answer.", handler.response),
                **{str(status): response(text) for status, text in sorted(errors.items())},
            },
        }
    keys = {
        f"{name}_key": {"type": "http", "scheme": "bearer", "description": variable}
        for name, variable in {"api": "SHELFWISE_API_KEY", "admin": "SHELFWISE_ADMIN_KEY"}.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Shelfwise",
            "version": "1",
            "description": "Examples use the demo's ids.",
        },
        "paths": dict(sorted(paths.items(), key=lambda item: ("/console/" in item[0], item[0]))),
        "components": {"schemas": shared["$defs"], "securitySchemes": keys},
    }


def _parameters(operation: Operation) -> list[dict[str, Any]]:
    request = operation.handler.request.model_json_schema()
    [example] = request["examples"]
    return [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in operation.path else "query",
            "description": schema["description"],
            "required": name in request.get("required", ()),
            "schema": schema,
            **({"example": example[name]} if name in example else {}),
        }
        for name, schema in request.get("properties", {}).items()
    ]
