"""The OpenAPI description, from the table of endpoints."""

from collections.abc import Sequence
from importlib.metadata import version
from re import findall
from typing import Any

from msgspec.json import schema_components
from msgspec.structs import fields

from nmt_cli.server.http.bodies import DeepLError, Error, is_deepl
from nmt_cli.server.http.endpoints import Endpoint

_FILE = {"properties": {"file": {"type": "string", "format": "binary"}}, "required": ["file"]}
_STRING = {"type": "string"}


def describe(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    kinds = [kind for each in endpoints for kind in (each.reply, each.body) if kind]
    kinds += Error, DeepLError
    schemas, components = schema_components(kinds, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(kinds, schemas, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for each in endpoints:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each, schema_of)
    return {
        "openapi": "3.1.0",
        "info": {"title": "nmt", "version": version("nmt-cli")},
        "paths": paths,
        "components": {"schemas": components},
    }


def _operation(endpoint: Endpoint, schema_of: dict[Any, dict[str, Any]]) -> dict[str, Any]:
    def reply(description: str, kind: Any) -> dict[str, Any]:
        content = {"application/json": {"schema": schema_of[kind]}} if kind else {"*/*": {}}
        return {"description": description, "content": content}

    error = DeepLError if is_deepl(endpoint.path) else Error
    operation: dict[str, Any] = {
        "summary": endpoint.handler.__doc__,
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": _STRING}
            for name in findall(r"{(\w+)}", endpoint.path)
        ],
        "responses": {
            str(endpoint.status): reply("Done.", endpoint.reply),
            "default": reply("The request was refused. The code says why.", error),
        },
    }
    if endpoint.body and endpoint.method in ("GET", "DELETE"):
        operation["parameters"] += [
            {"name": field.name, "in": "query", "required": field.required, "schema": _STRING}
            for field in fields(endpoint.body)
        ]
    elif endpoint.body:
        body = schema_of[endpoint.body]
        types = ["application/json", "application/x-www-form-urlencoded"]
        if endpoint.takes_file:
            body, types = {"allOf": [body, _FILE]}, ["multipart/form-data"]
        operation["requestBody"] = {"content": {kind: {"schema": body} for kind in types}}
    return operation
