"""Turn target-language text into synthetic pairs (Sennrich et al. 2016), in a resumable run.

Finished pairs go to OUTPUT.partial, after a first line that says how they were made.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import BinaryIO

from nmt_cli.errors import NmtError, option
from nmt_cli.reporting import Reporter
from nmt_cli.store import writer
from nmt_cli.text.lines import DECOMPRESSORS, read_bytes, split_lines

_BLOCK_LINES = 1000  # An interrupted run loses at most this many lines.

NumberedLines = Iterator[tuple[int, str]]


def shard_of(lines: Iterable[str], index: int, count: int) -> NumberedLines:
    """Yield every `count`th line from line `index` on, with its number, unless it is empty."""
    numbered = islice(enumerate(lines, 1), index - 1, None, count)
    return ((number, line) for number, line in numbered if line)


def backtranslate(
    lines: NumberedLines,
    translate: Callable[[list[tuple[int, str]]], list[str]],
    output: Path,
    settings: dict[str, object],
    force: bool,
    reporter: Reporter,
) -> int:
    """Return the number of pairs. A run resumes only with the `settings` that it began with."""
    journal = output.with_name(output.name + writer.PARTIAL)
    header = json.dumps(settings, sort_keys=True).encode() + b"\n"
    if output.exists() and not (force or journal.exists()):  # A forced run may have been stopped.
        done = _count_complete(output, lines)
        reporter.note(f"{output} is complete already. {option('force', True)} makes it again.")
        return done
    with writer.staged(output) as aside, journal.open("a+b") as file:
        file.seek(0)
        if force or not file.peek(1):
            file.truncate(0)
            file.write(header)
            file.flush()
            done = 0
        else:
            done = _resume(file, header, lines, journal)
            reporter.note(f"Resuming after {done:,} pairs.")
        while block := list(islice(lines, _BLOCK_LINES)):
            pairs = zip(translate(block), block, strict=True)
            file.write("".join(f"{source}\t{target}\n" for source, (_, target) in pairs).encode())
            file.flush()
            os.fsync(file.fileno())
            done += len(block)
        file.seek(len(header))
        with DECOMPRESSORS.get(output.suffix.lower(), open)(aside, "wb") as whole:
            whole.writelines(file)
    journal.unlink()
    return done


def _resume(file: BinaryIO, header: bytes, lines: NumberedLines, journal: Path) -> int:
    """Skip the lines that are done and return their count. Cut off a half-written pair."""
    mismatch = NmtError(
        f"{journal} is from a run with another text, model or options. Name another file with "
        f"{option('output')}, or start again with {option('force', True)}."
    )
    if file.readline() != header:
        raise mismatch
    done, end = 0, len(header)
    for pair in file:
        if not pair.endswith(b"\n"):
            break
        if not _has_target(pair, next(lines, None)):
            raise mismatch
        done, end = done + 1, end + len(pair)
    file.truncate(end)
    return done


def _count_complete(output: Path, lines: NumberedLines) -> int:
    done = 0
    pairs = chain.from_iterable(split_lines(read_bytes(output), output, "utf-8"))
    for pair, line in zip_longest(pairs, lines):
        if not _has_target(f"{pair}\n".encode(), line):
            raise NmtError(
                f"{output} exists, and is not from this text. Name another file with "
                f"{option('output')}, or replace it with {option('force', True)}."
            )
        done += 1
    return done


def _has_target(pair: bytes, line: tuple[int, str] | None) -> bool:
    return line is not None and pair.endswith(f"\t{line[1]}\n".encode())
