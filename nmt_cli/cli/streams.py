"""Opens a command's input and output, and checks that they are different files."""

import io
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display, printable
from nmt_cli.errors import NmtError
from nmt_cli.store import writer
from nmt_cli.text.formulas import guarded
from nmt_cli.text.lines import STDIN, name_of


def check_output(output: Path | None, inputs: Sequence[Path], flag: str = "-o") -> None:
    """Refuse to write over an input, or over a file of a model or data folder."""
    named = None if output == STDIN else output
    written = _regular_file(named or 1)
    for path in inputs:
        read = _regular_file(0 if path == STDIN else path)
        if written and read and os.path.samestat(written, read):
            raise NmtError(
                f"{named} is the input. Name another file with {flag}."
                if named
                else f"The output goes to the same file as {name_of(path)}. Name another file."
            )
    if named:
        from nmt_cli.store import checkpoint, data_folder

        real = Path(os.path.realpath(named))
        for kind, owns in (("model", checkpoint.owns), ("data", data_folder.owns)):
            if owns(named) or owns(real):  # A link may lead into the folder or out of it.
                raise NmtError(
                    f"{named} is part of a {kind} folder. Name another file with {flag}."
                )


def warn_of_unused_input(display: Display, **inputs: Path) -> None:
    """Warn if a pipe goes unread because nmt.toml names the input. The keys are parameters' names.

    The pipe does not win, because a script may have inherited it without meaning it as input.
    """
    configured = [str(path) for name, path in inputs.items() if not options.typed(name)]
    if configured and STDIN not in inputs.values() and options.stdin_is_given():
        display.warn(
            f"Reading {' and '.join(configured)}, as configured, and not standard input. "
            "To read that, give - as the file."
        )


def typed_lines(prompt: str, encoding: str) -> Iterator[str]:
    """Yield the lines that are typed at a terminal, until Ctrl-D."""
    with suppress(ImportError):  # Windows has no readline, and its console edits lines itself.
        import readline  # noqa: F401  Importing it gives `input` its editing and history.
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding=encoding, errors="surrogateescape")
    with suppress(EOFError):
        while True:
            yield input(printable(prompt))
    print()


@contextmanager
def open_output(output: Path | None, display: Display) -> Iterator[TextIO]:
    def keep(partial: Path) -> None:
        display.note(f"The lines written so far are in {partial}.")

    if output is None or output == STDIN:
        yield sys.stdout
    else:
        if not options.typed("output"):  # Explain why `> file` stays empty.
            display.note(f"Writing {output}, as configured. For standard output, add -o -")
        with writer.text_file(output, keep) as file:
            yield file


def csv_row(cells: Sequence[str]) -> str:
    """Quote every cell, and put an apostrophe before what a spreadsheet would run."""
    # A spreadsheet that splits at semicolons sees only the first cell's quotation marks.
    texts = (guarded(cell, may_split=len(cells) > 1).replace('"', '""') for cell in cells)
    return ",".join(f'"{text}"' for text in texts)


def _regular_file(file: Path | int) -> os.stat_result | None:
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None
