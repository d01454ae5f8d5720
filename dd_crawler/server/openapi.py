"""The OpenAPI description of `serve`."""

from typing import Any

import msgspec

from dd_crawler.server import schemas
from dd_crawler.server.operations import Operation
from dd_crawler.server.scrape_api import OPERATION as SCRAPE

_CRAWL = {
    "name": "crawl",
    "in": "query",
    "description": "By default the server's crawl, the only one, or the only one with workers.",
    "schema": {"type": "string"},
}
_HOSTED_CRAWL = _CRAWL | {"description": "A name from POST /crawls.", "required": True}
_REFUSALS = {"401": "The token is missing or wrong.", "403": "The Host or Origin is foreign."}
_FAILURES = {
    "400": "The request is wrong.",
    "404": "There is no such crawl, or several could be meant.",
    "503": "Redis does not answer.",
}
_OTHERS = {
    "/crawls": ("The crawls in Redis", schemas.Crawls),
    "/capabilities": ("The back ends, and which work on this machine", schemas.Capabilities),
    "/health": ("Whether the server and Redis answer; it needs no token", schemas.Health),
}


def _json(schema: type) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema.__name__}"}}}


def _problems(meanings: dict[str, str]) -> dict[str, Any]:
    content = _json(schemas.Problem)
    return {status: {"description": text, "content": content} for status, text in meanings.items()}


def _described(name: str, summary: str, content: dict[str, Any]) -> dict[str, Any]:
    responses = {"200": {"description": "Done.", "content": content}, **_problems(_REFUSALS)}
    return {"operationId": name, "summary": summary, "responses": responses}


def _on_crawl(operation: Operation, input_type: dict[str, Any]) -> dict[str, Any]:
    described = _described(
        operation.handler.__name__, operation.summary, _json(operation.output_type)
    )
    described["responses"] |= _problems(_FAILURES)
    described["parameters"] = [_HOSTED_CRAWL if operation.by_name else _CRAWL]
    if operation.path == "/crawls":
        described["parameters"] = []
        described["responses"] |= _problems({"429": "Too many crawls are running, or kept."})
    if operation.method == "GET":
        described["parameters"] += [
            {
                "name": name,
                "in": "query",
                "required": name in input_type["required"],
                "schema": schema,
            }
            for name, schema in input_type["properties"].items()
        ]
    elif input_type["properties"]:
        described["requestBody"] = {"required": True, "content": _json(operation.input_type)}
    return described


def description(operations: list[Operation]) -> dict[str, Any]:
    used = [
        schema
        for operation in operations
        for schema in (operation.input_type, operation.output_type)
    ]
    used += [schemas.Problem, *(schema for _, schema in _OTHERS.values())]
    _, components = msgspec.json.schema_components(used, ref_template="#/components/schemas/{name}")
    paths = {
        o.path: {o.method.lower(): _on_crawl(o, components[o.input_type.__name__])}
        for o in operations
    }
    for path, (summary, schema) in _OTHERS.items():
        paths.setdefault(path, {})["get"] = _described(path[1:], summary, _json(schema))
    text = {"text/plain": {"schema": {"type": "string"}}}
    paths["/metrics"] = {"get": _described("metrics", "Prometheus metrics", text)}
    paths["/scrape"] = {"post": SCRAPE}
    return {
        "openapi": "3.1.0",
        "info": {"title": "dd-crawler", "version": "1"},
        "servers": [{"url": "."}],  # a proxy may add a prefix
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}, {}],
    }
