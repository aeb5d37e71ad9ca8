"""Neural machine translation. The names below are the public API; every module is internal."""

from importlib import import_module
from typing import TYPE_CHECKING

from nmt_cli import corpus as _corpus
from nmt_cli.errors import LineError, NmtError
from nmt_cli.translation.results import Extension, Hypothesis, Score, Trace, TraceStep, Translation

if TYPE_CHECKING:
    from nmt_cli.documents.job import translate_document
    from nmt_cli.memory import Memory
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.glossary import Glossary
    from nmt_cli.translation.translator import Translator

__all__ = [
    "Extension",
    "Glossary",
    "Hypothesis",
    "LineError",
    "Memory",
    "NmtError",
    "Router",
    "Score",
    "Trace",
    "TraceStep",
    "Translation",
    "Translator",
    "translate_document",
]

# These import numpy and more, and `nmt --help` comes through here too.
_LAZY = {
    "Glossary": "translation.glossary",
    "Router": "routing.router",
    "Memory": "memory",
    "Translator": "translation.translator",
    "translate_document": "documents.job",
}
_corpus.catalogues = lambda: import_module("nmt_cli.documents.corpora")


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"nmt_cli.{_LAZY[name]}"), name)
