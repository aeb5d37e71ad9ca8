"""Reads a request's fields from JSON, a form or the query, and writes replies."""

from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from nmt_cli.errors import NmtError
from nmt_cli.server import limits
from nmt_cli.server.refusals import RefusalError

Body = TypeVar("Body")

_MAX_FIELDS = limits.TEXTS + 20
_JSON_FIELDS = ("glossary", "dictionaries")  # A form holds these as strings of JSON.


class Error(msgspec.Struct, omit_defaults=True):
    error: str
    code: str
    language: str | None = None


class DeepLError(msgspec.Struct):
    message: str
    code: str


def is_deepl(path: str) -> bool:
    return path.lstrip("/").startswith(("v2/", "v3/"))


def may_have_body(scope: Scope) -> bool:
    """DeepL's client sends a form with GET too."""
    return scope["method"] not in ("GET", "HEAD", "OPTIONS") or is_deepl(scope["path"])


async def read_fields(request: Request) -> dict[str, Any]:
    """Merge the query's fields with the body's, which win. A repeated field becomes a list."""
    try:
        query, body = _parse_form(request.scope["query_string"]), await _parse_body(request)
    except UnicodeDecodeError:
        raise NmtError("Invalid request: it is not in UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise NmtError(f"Invalid request: {error}.") from None
    # Clients send an empty value for a field that they do not use.
    return {k: v for k, v in [*query.items(), *body.items()] if v not in (None, "", [])}


def validate(fields: dict[str, Any], kind: type[Body]) -> Body:
    for name in _JSON_FIELDS:
        try:
            if isinstance(fields.get(name), str):
                fields = fields | {name: msgspec.json.decode(fields[name])}
        except (ValueError, RecursionError):
            raise NmtError(f"Invalid request: {name} must be JSON.") from None
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        raise NmtError(f"Invalid request: {error}.") from None


def json_reply(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, media_type="application/json")


def error_reply(scope: Scope, refusal: RefusalError) -> Response:
    """Answer in the protocol that the request's path belongs to."""
    if is_deepl(scope["path"]):
        reply = json_reply(DeepLError(str(refusal), refusal.code), refusal.status)
    else:
        reply = json_reply(Error(str(refusal), refusal.code, refusal.language), refusal.status)
    if refusal.status == 429:
        reply.headers["Retry-After"] = "1"
    return reply


def file_reply(content: bytes, name: str) -> Response:
    """Send an attachment, so a browser does not run a translated HTML file as our own page."""
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    return Response(content, headers=headers, media_type="application/octet-stream")


async def _parse_body(request: Request) -> dict[str, Any]:
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        form = await request.form(
            max_files=1, max_fields=_MAX_FIELDS, max_part_size=limits.BODY_BYTES
        )
        return _grouped(form.multi_items())
    body = (await request.body()).removeprefix(b"\xef\xbb\xbf")
    # `curl -d` and a browser's `fetch` send JSON under another content type.
    if body.lstrip().startswith((b"{", b"[")):
        return msgspec.json.decode(body, type=dict[str, Any])
    return _parse_form(body)


def _parse_form(encoded: bytes) -> dict[str, Any]:
    """Starlette's own parser garbles invalid UTF-8, and text that `curl -d` leaves unescaped."""
    text = encoded.decode()
    pairs = parse_qsl(text, keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS)
    return _grouped(pairs)


def _grouped(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, list[Any]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: given if len(given) > 1 else given[0] for name, given in values.items()}
