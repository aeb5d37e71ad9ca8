"""Neural machine translation. The names below are the public API; every module is internal."""

from typing import TYPE_CHECKING

from nmt_cli.errors import LineError, NmtError
from nmt_cli.translation.results import Extension, Hypothesis, Score, Trace, TraceStep, Translation

if TYPE_CHECKING:
    from nmt_cli.translation.translator import Translator

__all__ = [
    "Extension",
    "Hypothesis",
    "LineError",
    "NmtError",
    "Score",
    "Trace",
    "TraceStep",
    "Translation",
    "Translator",
]


def __getattr__(name: str) -> object:
    # Importing torch takes seconds, and `nmt --help` comes through here too.
    if name == "Translator":
        from nmt_cli.translation.translator import Translator

        return Translator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
