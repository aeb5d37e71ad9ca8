"""Where `translate` writes."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from nmt_cli.cli.views.display import Display
from nmt_cli.errors import NmtError
from nmt_cli.store import writer
from nmt_cli.text.lines import DECOMPRESSORS, STDIN


@contextmanager
def opened(output: Path | None, input: Path, display: Display) -> Iterator[TextIO]:
    """A file is replaced only by a whole translation. A broken-off one stays beside it."""
    if output is None or output == STDIN:
        yield sys.stdout
        return
    if output.is_file():
        source = os.fstat(0) if input == STDIN else input.stat()
        if os.path.samestat(output.stat(), source):
            raise NmtError(f"{output} is the input. Name another file with -o.")
    direct = output.is_symlink() or (output.exists() and not output.is_file())  # Such as a pipe.
    partial = output if direct else output.with_name(output.name + writer.PARTIAL)
    with writer.writing(output):
        opener = DECOMPRESSORS.get(output.suffix.lower(), open)
        file = opener(partial, "wt", encoding="utf-8", newline="\n")
    try:
        with file:
            yield file
        if not direct:
            partial.replace(output)
    finally:
        if not direct and partial.exists():
            if partial.stat().st_size:
                display.note(f"The lines translated so far are in {partial}.")
            else:
                partial.unlink()
