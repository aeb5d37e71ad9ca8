"""Reading a request's fields from JSON, a form or the query."""

from contextlib import suppress
from io import BytesIO
from typing import Any, TypeVar
from urllib.parse import parse_qsl
from zipfile import BadZipFile, ZipFile

import msgspec
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from nmt_cli.errors import NmtError
from nmt_cli.server import limits

Body = TypeVar("Body")

_MOST_FIELDS = limits.TEXTS + 20
_MULTIPART = "multipart/form-data"


async def read_fields(request: Request) -> dict[str, Any]:
    """The body's, over the query's. A field that is repeated is a list."""
    try:
        pairs: list[tuple[str, Any]] = _pairs(request.scope["query_string"])
        if request.headers.get("content-type", "").lower().startswith(_MULTIPART):
            form = await request.form(max_files=1, max_part_size=limits.BODY_BYTES)
            return _grouped(pairs) | _grouped(form.multi_items())
        # By its look, as `curl -d` and a browser's `fetch` give JSON another type.
        body = (await request.body()).removeprefix(b"\xef\xbb\xbf")
        if body.lstrip().startswith((b"{", b"[")):
            return _grouped(pairs) | msgspec.json.decode(body, type=dict[str, Any])
        return _grouped(pairs) | _grouped(_pairs(body))
    except UnicodeDecodeError:
        raise NmtError("Invalid request: it is not in UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise NmtError(f"Invalid request: {error}.") from None


def checked(fields: dict[str, Any], kind: type[Body]) -> Body:
    """Clients send null or an empty string for a field that they do not use."""
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    try:
        if isinstance(glossary := given.get("glossary"), str):
            given["glossary"] = msgspec.json.decode(glossary)
    except (ValueError, RecursionError):
        raise NmtError('Invalid request: glossary must be JSON, as in {"dog": "Hund"}.') from None
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise NmtError(f"Invalid request: {error}.") from None


def content_of(upload: UploadFile) -> bytes:
    """A Word file is an archive, which may be small and hold a great deal."""
    content = upload.file.read()
    with (
        suppress(BadZipFile, NotImplementedError, ValueError),
        ZipFile(BytesIO(content)) as archive,
    ):
        if sum(member.file_size for member in archive.infolist()) > limits.UNZIPPED_BYTES:
            most = limits.UNZIPPED_BYTES >> 20
            raise HTTPException(413, f"Unzipped, the file is over the limit of {most} MiB.")
    return content


def _pairs(encoded: bytes) -> list[tuple[str, str]]:
    """Starlette's own parser would garble what is not UTF-8, and what `curl -d` leaves raw."""
    return parse_qsl(encoded.decode(), errors="strict", max_num_fields=_MOST_FIELDS)


def _grouped(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, list[Any]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: own if len(own) > 1 else own[0] for name, own in values.items()}
