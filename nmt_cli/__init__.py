"""Neural machine translation. The names below are the public API; every module is internal."""

from typing import TYPE_CHECKING

from nmt_cli.errors import LineError, NmtError
from nmt_cli.translation.results import Extension, Hypothesis, Score, Trace, TraceStep, Translation

if TYPE_CHECKING:
    from nmt_cli.translation.glossary import Glossary
    from nmt_cli.translation.translator import Translator

__all__ = [
    "Extension",
    "Glossary",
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
    # These import numpy and more, and `nmt --help` comes through here too.
    if name == "Translator":
        from nmt_cli.translation.translator import Translator

        return Translator
    if name == "Glossary":
        from nmt_cli.translation.glossary import Glossary

        return Glossary
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
