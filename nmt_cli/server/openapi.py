"""The OpenAPI description, from the table of endpoints."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from re import findall
from typing import Any, NamedTuple

from msgspec.json import schema_components

from nmt_cli.server.schema import Error, FileRequest

_ERRORS = {
    "400": "The request is invalid, lacks a key, or is over a limit.",
    "403": "The key, the host name or the origin is not allowed.",
    "413": "The body is too large.",
    "429": "The server is busy.",
}
_FILE = {"properties": {"file": {"type": "string", "format": "binary"}}, "required": ["file"]}


class Endpoint(NamedTuple):
    path: str
    handler: Callable[..., Any]
    reply: Any = None  # `reply` and `body` are types from `schema`, or None where there is no JSON.
    body: Any = None

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"


def describe(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    kinds = [Error, *(kind for each in endpoints for kind in (each.reply, each.body) if kind)]
    schemas, components = schema_components(kinds, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(kinds, schemas, strict=True))
    return {
        "openapi": "3.1.0",
        "info": {"title": "nmt", "version": version("nmt-cli")},
        "paths": {e.path: {e.method.lower(): _operation(e, schema_of)} for e in endpoints},
        "components": {"schemas": components},
    }


def _operation(endpoint: Endpoint, schema_of: dict[Any, dict[str, Any]]) -> dict[str, Any]:
    def reply(description: str, kind: Any) -> dict[str, Any]:
        content = {"application/json": {"schema": schema_of[kind]}} if kind else {"*/*": {}}
        return {"description": description, "content": content}

    operation: dict[str, Any] = {
        "summary": endpoint.handler.__doc__,
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in findall(r"{(\w+)}", endpoint.path)
        ],
        "responses": {"200": reply("Done.", endpoint.reply)},
    }
    if endpoint.body:
        body = schema_of[endpoint.body]
        types = ["application/json", "application/x-www-form-urlencoded"]
        if endpoint.body is FileRequest:
            body, types = {"allOf": [body, _FILE]}, ["multipart/form-data"]
        operation["requestBody"] = {"content": {kind: {"schema": body} for kind in types}}
        operation["responses"] |= {status: reply(why, Error) for status, why in _ERRORS.items()}
    return operation
