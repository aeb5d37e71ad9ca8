"""The ways in which the server refuses a request. Each has a code that stays the same."""

from nmt_cli.errors import DamagedError, LineError, NmtError, NotNumbersError
from nmt_cli.routing.base import NoRouteError

STATUSES = {
    "invalid_request": 400,
    "key_missing": 400,
    "direction_unserved": 400,
    "language_unserved": 400,
    "text_too_long": 400,
    "file_format": 400,
    "file_encoding": 400,
    "file_unreadable": 400,
    "key_wrong": 403,
    "host_refused": 403,
    "origin_refused": 403,
    "corrections_off": 403,
    "not_found": 404,
    "wrong_method": 405,
    "too_slow": 408,
    "too_large": 413,
    "busy": 429,
    "store_full": 456,  # This is DeepL's status for a quota.
    "failed": 500,
    "not_ready": 503,
}


class RefusalError(NmtError):
    def __init__(self, code: str, message: str, language: str | None = None) -> None:
        """`language` is the one that was detected, if that is the cause."""
        super().__init__(message)
        self.code, self.status, self.language = code, STATUSES[code], language


def as_refusal(error: NmtError) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case DamagedError() | NotNumbersError():
            return RefusalError("failed", str(error))
        case NoRouteError():  # With -m auto, the hub may lack a listed direction.
            return RefusalError("direction_unserved", "No model was found for this direction.")
        case LineError():
            return RefusalError("invalid_request", error.cause)
    return RefusalError("invalid_request", str(error))
