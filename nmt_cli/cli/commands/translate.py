import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from nmt_cli.cli import inputs, options, routes, streams, translating
from nmt_cli.cli.views.display import Display, json_line, printable
from nmt_cli.cli.views.flags import Summary, meaning
from nmt_cli.corpus.reading.monolingual import count_lines
from nmt_cli.errors import LineError, NmtError
from nmt_cli.text.lines import STDIN, name_of, suffix_of
from nmt_cli.text.markup import MARKUPS
from nmt_cli.text.normalization import normalize
from nmt_cli.translation.options import load_memory
from nmt_cli.translation.results import Translation

if TYPE_CHECKING:
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.translator import Translator


@click.command()
@click.argument("input", type=options.PATH, default="-")
@click.option(
    "-o", "--output", type=options.PATH, metavar="FILE", help="[default: standard output]"
)
@options.routed_models
@options.routed_direction
@translating.search
@click.option(
    "--nbest",
    type=options.POSITIVE,
    metavar="N",
    help="Print N hypotheses or samples, best first: line number, score and text, between tabs.",
)
@click.option(
    "--split-sentences", is_flag=True, help="Lines are paragraphs: translate each sentence alone."
)
@click.option(
    "--markup", type=click.Choice(MARKUPS), default="none", help="Lines have tags and entities."
)
@translating.memory
@translating.text
@click.option("--alignment", is_flag=True, help="Link each word with its source word.")
@click.option("--trace", is_flag=True, help="Draw each step of the search, on standard error.")
@options.output_format
@options.encoding
@translating.hardware
def translate(
    input: Path,
    output: Path | None,
    nbest: int | None,
    split_sentences: bool,
    markup: str,
    alignment: bool,
    trace: bool,
    output_format: str,
    encoding: str,
    **given: Any,
) -> None:
    """Translate INPUT, or standard input: one line out for each line in.

    INPUT is plain text, a one-column CSV, or a WMT test set in SGML or XML.
    At a terminal with no input, it is a prompt.
    """
    streams.check_output(
        output, [input, *map(Path, filter(None, [given["glossary"], *given["memory"]]))]
    )
    inputs.check_name(input)
    is_csv = output is not None and suffix_of(output) == ".csv"
    if is_csv and output_format == "jsonl":
        raise NmtError(f"--format jsonl does not write CSV. Name another file than {output}.")
    given["nbest"] = nbest or 1
    on_screen = output in (None, STDIN) and sys.stdout.isatty()
    display = Display(bars=not (on_screen or trace))
    by_direction = routes.take_by_direction(given, encoding, display)
    keywords, text_keywords = translating.take_search(given), translating.take_text(given)
    keywords |= {"split_sentences": split_sentences, "markup": markup, "alignment": alignment}
    with display:
        streams.warn_of_unused_input(display, input=input)
        langs, memories = given.pop("langs"), given.pop("memory")
        translator = routes.load(given.pop("model"), [langs] if langs else [], display, **given)
        if trace:
            routes.single(translator, "--trace")
        if memories:
            languages = langs or translator.direction().languages
            keywords["memory"] = memory = load_memory(memories, languages, encoding)
            streams.check_output(output, memory.paths if memory else [])  # A name may be a prefix.
        keywords |= text_keywords(translator, encoding) | by_direction
        drawn = alignment and on_screen and output_format == "text"
        if output_format == "jsonl":
            render = partial(_as_json, links=alignment, detects=routes.detects(langs))
        else:
            row = streams.csv_row if is_csv else "\t".join
            render = partial(_as_rows, row=row, nbest=bool(nbest), links=alignment and not drawn)
        session = _Session(
            translator, keywords, trace, drawn, render, on_screen, display, Summary()
        )
        if on_screen and input == STDIN and os.isatty(0):
            return session.prompt(encoding)
        start = time.monotonic()
        with streams.open_output(output, display) as file:
            lines, tokens = session.translate_file(input, encoding, file)
    if not on_screen:
        seconds = time.monotonic() - start
        display.say(
            f"Translated {lines:,} line{'s' * (lines != 1)} in {seconds:.1f} s, "
            f"{routes.describe(translator)}: {tokens / max(seconds, 1e-3):,.0f} tokens/s."
        )
    for line in session.summary.lines(lines, split_sentences):
        display.say(line, "yellow")


@dataclass(frozen=True)
class _Session:
    """Translates a file or a prompt's lines, and writes each result as it comes."""

    translator: "Translator | Router"
    keywords: dict[str, Any]
    trace: bool
    draws_alignment: bool
    render: Callable[[Translation, int], str]
    on_screen: bool
    display: Display
    summary: Summary

    def translate_file(self, input: Path, encoding: str, file: TextIO) -> tuple[int, int]:
        """Write each block of lines as soon as it is translated. Return the lines and tokens."""

        def advance(share: float) -> None:
            self.display.progress("Translating", done + int(share * len(block)), total, "lines")

        total = count_lines(input)
        blocks = inputs.read_blocks(input, encoding)
        done = tokens = 0
        for block in ([line] for lines in blocks for line in lines) if self.trace else blocks:
            advance(0)
            try:
                results = self._translate(block, done + 1, advance)
            except LineError as error:
                raise error.in_file(name_of(input), done) from error
            if not done:
                self._check_codes(block, name_of(input))
            for result in results:
                done, tokens = done + 1, tokens + result.hypotheses[0].length
                self._write(result, done, name_of(input), file)
            file.flush()
        return done, tokens

    def prompt(self, encoding: str) -> None:
        """A line with a mistake gets its error, and the prompt goes on."""
        source, target = self.translator.direction().languages
        self.display.note(f"Type a line to translate it from {source} to {target}. Ctrl-D ends.")
        for number, line in enumerate(streams.typed_lines(f"{source}> ", encoding), 1):
            try:
                (result,) = self._translate([line], number)
            except LineError as error:
                self.display.say(f"Error: {error.cause}", "red")
                continue
            if number == 1:
                self._check_codes([line], "The input")
            self._write(result, number, "The input", sys.stdout)
            sys.stdout.flush()
            if result.flags:
                self.display.say(f"Check: {'; '.join(map(meaning, result.flags))}.", "yellow")

    def _translate(
        self, lines: list[str], first: int, on_progress: Callable[[float], None] | None = None
    ) -> list[Translation]:
        if not self.trace:
            numbers = range(first, first + len(lines))
            return self.translator.translate(
                lines, line_numbers=numbers, on_progress=on_progress, **self.keywords
            )
        from nmt_cli.cli.views.trace import trace_view

        (line,) = lines
        translator = routes.single(self.translator, "--trace")
        result, traces = translator.trace(line, line_number=first, **self.keywords)
        for trace in traces:
            self.display.console.print(trace_view(trace))
        return [result]

    def _check_codes(self, lines: list[str], name: str) -> None:
        from nmt_cli.translation.translator import Translator

        # A router always names the target language itself.
        codes = self.translator.language_codes if isinstance(self.translator, Translator) else ()
        if codes and not self.translator.direction().source_prefix:
            from nmt_cli.subwords.marian import check_codes

            check_codes(codes, list(map(normalize, lines)), name, self.display)

    def _write(self, result: Translation, number: int, name: str, file: TextIO) -> None:
        if result.parts > result.sentences:
            self.display.warn(
                f"{name}, line {number}: too long for this model, so it was split, translated in "
                f"{result.parts} parts and rejoined."
            )
        text = self.render(result, number)
        file.write(printable(text) if self.on_screen else text)
        self.summary.add(number, result.flags)
        if self.draws_alignment:
            from nmt_cli.cli.views.alignment import alignment_view

            file.flush()
            self.display.console.print(alignment_view(result, self.display.console.width))


def _as_json(result: Translation, _number: int, links: bool, detects: bool) -> str:
    # An alignment counts the characters of the line as it was given.
    line = result.source if links else normalize(result.source)
    fields = [{k: v for k, v in vars(h).items() if v is not None} for h in result.hypotheses]
    record: dict[str, Any] = {"source": line, "hypotheses": fields, "flags": result.flags}
    record["origin"] = result.origin
    if detects:
        record["language"] = result.language
    return json_line(record) + "\n"


def _as_rows(
    result: Translation, number: int, row: Callable[[Sequence[str]], str], nbest: bool, links: bool
) -> str:
    text = ""
    for hypothesis in result.hypotheses if nbest else result.hypotheses[:1]:
        cells = [str(number), f"{hypothesis.score:.4f}"] if nbest else []
        cells.append(hypothesis.text)
        if links:
            cells.append(
                " ".join("{}:{}-{}:{}".format(*each) for each in hypothesis.alignment or ())
            )
        text += row(cells) + "\n"
    return text
