"""Reads lines typed at a terminal, with editing and history."""

import io
import sys
from collections.abc import Iterator
from contextlib import suppress

from nmt_cli.cli.views.display import printable


def typed_lines(prompt: str, encoding: str) -> Iterator[str]:
    """Yield lines until Ctrl-D. Ctrl-C leaves too, as it does in every command."""
    with suppress(ImportError):  # Windows has no readline, and its console edits lines itself.
        import readline  # noqa: F401  Importing it is what gives `input` its editing.
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding=encoding, errors="surrogateescape")
    while True:
        try:
            yield input(printable(prompt))
        except EOFError:
            print()
            return
