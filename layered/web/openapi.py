"""The OpenAPI document, made from the routes and their types."""

from typing import Any, get_type_hints

import msgspec

from layered import __version__
from layered.web.routes import ROUTES, STREAMS

PREFIX = "/api/v1"
_ERRORS = {
    "400": "The call is wrong, or not possible now",
    "401": "The token is missing or wrong",
    "403": "The Host or Origin is not allowed",
    "404": "There is no such thing",
    "413": "The body is over 1 MiB",
    "503": "The workspace cannot be written",
}


def _json(description: str, success: bool, key: str, schema: object) -> dict[str, Any]:
    envelope = {
        "type": "object",
        "required": ["success", key],
        "properties": {"success": {"const": success}, key: schema},
    }
    return {"description": description, "content": {"application/json": {"schema": envelope}}}


def _operation(
    path: str, summary: str, answers: dict[str, Any], header: str = ""
) -> dict[str, Any]:
    text = {"type": "string"}
    parameters: list[dict[str, Any]] = []
    if "{id}" in path:
        parameters.append({"name": "id", "in": "path", "required": True, "schema": text})
    if header:
        parameters.append({"name": header, "in": "header", "schema": text})
    errors = {code: _json(why, False, "error", text) for code, why in _ERRORS.items()}
    return {"summary": summary, "parameters": parameters, "responses": answers | errors}


def document() -> dict[str, Any]:
    # Two types for each route: what it returns, then its request body.
    types = [
        kind for route in ROUTES for kind in (get_type_hints(route.handle)["return"], route.body)
    ]
    schemas, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    paths: dict[str, dict[str, Any]] = {}
    for route, returned, body in zip(ROUTES, schemas[::2], schemas[1::2], strict=True):
        creates = (route.method, route.path) == ("POST", "/tasks")
        answers = {"201" if creates else "200": _json("Success", True, "data", returned)}
        header = "Idempotency-Key" if creates else ""
        operation = _operation(route.path, route.handle.__doc__ or "", answers, header)
        operation["operationId"] = route.handle.__name__
        for field in msgspec.structs.fields(route.query) if route.query else ():
            schema = msgspec.json.schema(field.type)
            schema = schema.get("anyOf", [schema])[0]  # A query has no null.
            operation["parameters"].append({"name": field.name, "in": "query", "schema": schema})
        if route.body:
            operation["requestBody"] = {
                "required": any(field.required for field in msgspec.structs.fields(route.body)),
                "content": {"application/json": {"schema": body}},
            }
        paths.setdefault(PREFIX + route.path, {})[route.method.lower()] = operation
    for path, summary in STREAMS.items():
        stream = {
            "description": "Server-sent events",
            "content": {"text/event-stream": {"schema": {"type": "string"}}},
        }
        paths[PREFIX + path] = {"get": _operation(path, summary, {"200": stream}, "Last-Event-ID")}
    security = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "layered task API", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": security},
        "security": [{name: []} for name in security],
    }
