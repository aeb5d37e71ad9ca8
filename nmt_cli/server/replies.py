"""Replies in JSON, and the one that each kind of error gets."""

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from nmt_cli.errors import DamagedError, LineError, NmtError, NotNumbersError
from nmt_cli.search.request import CancelledError
from nmt_cli.server.schema import Error

EXPECTED_ERRORS = HTTPException, ClientDisconnect, NmtError
_HUNG_UP = 499  # As nginx logs it.


def json_reply(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, media_type="application/json")


def error_reply(status: int, message: str) -> Response:
    reply = json_reply(Error(message), status)
    if status == 429:
        reply.headers["Retry-After"] = "1"
    return reply


async def reply_to_error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_reply(error.status_code, error.detail)
    if isinstance(error, ClientDisconnect | CancelledError):
        return Response(status_code=_HUNG_UP)
    if isinstance(error, DamagedError | NotNumbersError):
        return error_reply(500, str(error))
    return error_reply(400, error.cause if isinstance(error, LineError) else str(error))
