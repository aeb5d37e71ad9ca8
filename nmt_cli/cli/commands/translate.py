import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nmt_cli.cli import options, streams
from nmt_cli.cli.prompt import typed_lines
from nmt_cli.cli.views.display import Display, json_line, printable
from nmt_cli.cli.views.trace import trace_view
from nmt_cli.errors import LineError, NmtError
from nmt_cli.search.options import MAX_BEAM, SearchOptions
from nmt_cli.text.lines import STDIN, count_lines, name_of, read_blocks
from nmt_cli.translation.results import Translation

if TYPE_CHECKING:
    from nmt_cli.translation.translator import Translator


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
@click.option(
    "--split-sentences", is_flag=True, help="Lines are paragraphs: translate each sentence alone."
)
@click.option("--trace", is_flag=True, help="Draw each step of the search, on standard error.")
@options.output_format
@options.encoding
@options.device
@options.precision
@click.option(
    "--shortlist/--no-shortlist",
    default=None,
    help="Use the one that nmt shortlist added.  [default: on a CPU, unless --precision is fp32]",
)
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
    split_sentences: bool,
    trace: bool,
    output_format: str,
    encoding: str,
    **hardware: Any,
) -> None:
    """Translate INPUT, or standard input: one line out for each line in.

    At a terminal with no input, it is a prompt.
    """
    streams.check_output(output, [input])

    settings = SearchOptions(
        _width(beam, greedy),
        nbest or 1,
        length_norm,
        alpha,
        max_length,
        batch_size,
        split_sentences,
    )
    translator = options.load_translator(model, **hardware)
    search = _Search(translator, settings, trace)
    render = partial(_render, output_format=output_format, nbest=nbest is not None)
    on_screen = output in (None, STDIN) and sys.stdout.isatty()
    with Display(bars=not (on_screen or trace)) as display:
        if on_screen and input == STDIN and os.isatty(0):
            return _converse(search, render, encoding, display)
        if input != STDIN and not options.typed("input") and options.stdin_is_given():
            display.note(f"Translating {input}, as configured. For standard input, add -")
        done, tokens, start = 0, 0, time.monotonic()
        with streams.open_output(output, display) as file:
            for results in _translate_file(search, input, encoding, display):
                for result in results:
                    done += 1
                    tokens += result.hypotheses[0].length
                    _warn_if_cut(result, f"{name_of(input)}, line {done}", display)
                    file.write(
                        printable(render(result, done)) if on_screen else render(result, done)
                    )
                file.flush()
    if not on_screen:
        seconds = time.monotonic() - start
        display.say(
            f"Translated {done:,} lines in {seconds:.1f} s, in {translator.precision}"
            f"{' with the shortlist' if translator.shortlist else ''}: "
            f"{tokens / seconds:,.0f} tokens/s."
        )


@dataclass(frozen=True)
class _Search:
    translator: "Translator"
    settings: SearchOptions
    trace: bool

    def __call__(
        self, lines: list[str], display: Display, on_progress: Callable[[float], None] | None = None
    ) -> list[Translation]:
        """A trace takes one line at a time."""
        keywords = asdict(self.settings)
        if not self.trace:
            return self.translator.translate(lines, on_progress=on_progress, **keywords)
        result, traces = self.translator.trace(lines[0], **keywords)
        for trace in traces:
            display.console.print(trace_view(trace))
        return [result]


def _translate_file(
    search: _Search, input: Path, encoding: str, display: Display
) -> Iterator[list[Translation]]:
    from nmt_cli.subwords.marian import check_codes

    def advance(share: float) -> None:
        display.progress("Translating", done + int(share * len(block)), total, "lines")

    total, done, blocks = count_lines(input), 0, read_blocks(input, encoding)
    for block in ([line] for lines in blocks for line in lines) if search.trace else blocks:
        advance(0)
        try:
            results = search(block, display, advance)
        except LineError as error:
            raise error.in_file(name_of(input), done) from error
        if not done:
            check_codes(search.translator.language_codes, block, name_of(input), display)
        done += len(block)
        yield results


def _converse(
    search: _Search, render: Callable[[Translation, int], str], encoding: str, display: Display
) -> None:
    """A mistake costs one line, not the prompt."""
    from nmt_cli.subwords.marian import check_codes

    source, target = search.translator.languages
    display.note(f"Type a line to translate it from {source} to {target}. Ctrl-D ends.")
    for number, line in enumerate(typed_lines(f"{source}> ", encoding), 1):
        try:
            (result,) = search([line], display)
        except LineError as error:
            display.say(f"Error: {error.cause}", "red")
            continue
        if number == 1:
            check_codes(search.translator.language_codes, [line.strip()], "The input", display)
        _warn_if_cut(result, f"Line {number}", display)
        click.echo(printable(render(result, number)), nl=False)


def _warn_if_cut(result: Translation, where: str, display: Display) -> None:
    if result.parts > result.sentences:
        display.warn(
            f"{where}: too long for this model, so it was split, translated in "
            f"{result.parts} parts and rejoined."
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
