import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

import click

from nmt_cli import storage
from nmt_cli.cli import options
from nmt_cli.cli.display import Display, json_line
from nmt_cli.corpus.lines import DECOMPRESSORS, STDIN, count_lines, name_of, read_blocks
from nmt_cli.decoding.results import Translation
from nmt_cli.decoding.settings import MAX_BEAM, SearchSettings
from nmt_cli.errors import LineError, NmtError


@click.command()
@click.argument("input", type=options.PATH, default="-")
@click.option(
    "-o", "--output", type=options.PATH, metavar="FILE", help="[default: standard output]"
)
@options.model
@click.option(
    "--beam", type=int, default=5, metavar="K", help=f"The beam's width, up to {MAX_BEAM}."
)
@click.option("--greedy", is_flag=True, help="The same as --beam 1.")
@click.option(
    "--nbest",
    type=options.POSITIVE,
    metavar="N",
    help="Print the N best hypotheses: line number, score and text, separated by tabs.",
)
@options.length_norm
@options.alpha
@click.option(
    "--max-length",
    type=int,
    metavar="N",
    help="Tokens in a translation.  [default: the source's + 50, or twice the source's]",
)
@click.option("--batch-size", type=int, metavar="SENTENCES", help="[default: by their length]")
@options.output_format
@options.encoding
@options.device
@options.precision
@options.threads
def translate(
    input: Path,
    output: Path | None,
    model: Path,
    beam: int,
    greedy: bool,
    nbest: int | None,
    length_norm: str,
    alpha: float | None,
    max_length: int | None,
    batch_size: int | None,
    output_format: str,
    encoding: str,
    **hardware: Any,
) -> None:
    """Translate INPUT, or standard input: one line out for each line in."""
    from nmt_cli.subwords.marian import check_codes

    search = asdict(SearchSettings(_width(beam, greedy), nbest or 1, max_length, batch_size))
    translator = options.load_translator(model, **hardware)
    total, done, tokens, start = count_lines(input), 0, 0, time.monotonic()
    on_screen = output is None and sys.stdout.isatty()
    with Display(bars=not on_screen) as display, _opened(output, input, display) as file:
        if input != STDIN and not options.typed("input") and options.stdin_is_given():
            display.note(f"Translating {input}, as configured. For standard input, add -")

        def advance(share: float) -> None:
            display.progress("Translating", done + int(share * len(block)), total, "lines")

        for block in read_blocks(input, encoding):
            advance(0)
            try:
                results = translator.translate(
                    block, length_norm=length_norm, alpha=alpha, on_progress=advance, **search
                )
            except LineError as error:
                where = f"{name_of(input)}, line {done + error.index + 1}"
                raise NmtError(f"{where}: {error.cause}") from error
            if not done:
                check_codes(translator.language_codes, block, name_of(input), display)
            for result in results:
                done += 1
                tokens += result.hypotheses[0].length
                if result.parts > 1:
                    display.warn(
                        f"{name_of(input)}, line {done}: too long for this model, so it was "
                        f"split, translated in {result.parts} parts and rejoined."
                    )
                file.write(_render(result, done, output_format, nbest is not None))
            file.flush()
    if not on_screen:
        seconds = time.monotonic() - start
        display.say(
            f"Translated {done:,} lines in {seconds:.1f} s: {tokens / seconds:,.0f} tokens/s."
        )


def _width(beam: int, greedy: bool) -> int:
    """Whichever of --beam and --greedy was typed wins over the other in nmt.toml."""
    if not greedy or not options.typed("beam"):
        return 1 if greedy else beam
    if options.typed("greedy") and beam != 1:
        raise NmtError(f"--greedy is --beam 1, so it cannot go with --beam {beam}.")
    return beam


def _render(result: Translation, number: int, output_format: str, nbest: bool) -> str:
    if output_format == "jsonl":
        hypotheses = [asdict(hypothesis) for hypothesis in result.hypotheses]
        return json_line({"source": result.source, "hypotheses": hypotheses}) + "\n"
    if nbest:
        return "".join(f"{number}\t{h.score:.4f}\t{h.text}\n" for h in result.hypotheses)
    return result.text + "\n"


@contextmanager
def _opened(output: Path | None, input: Path, display: Display) -> Iterator[TextIO]:
    """A file is replaced only by a whole translation. A broken-off one stays beside it."""
    if output is None or output == STDIN:
        yield sys.stdout
        return
    if output.is_file():
        source = os.fstat(0) if input == STDIN else input.stat()
        if os.path.samestat(output.stat(), source):
            raise NmtError(f"{output} is the input. Name another file with -o.")
    direct = output.is_symlink() or (output.exists() and not output.is_file())  # Such as a pipe.
    partial = output if direct else output.with_name(output.name + storage.PARTIAL)
    with storage.writing(output):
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
