import gc
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from nmt_cli.cli import options, streams
from nmt_cli.cli.prompt import typed_lines
from nmt_cli.cli.views.display import Display, json_line, printable
from nmt_cli.cli.views.flags import Summary, meaning
from nmt_cli.corpus.reading.monolingual import count_lines, raw_blocks
from nmt_cli.errors import LineError, NmtError
from nmt_cli.search.options import MAX_BEAM, SearchOptions
from nmt_cli.text.lines import STDIN, name_of
from nmt_cli.text.normalization import normalize
from nmt_cli.translation.glossary import Glossary
from nmt_cli.translation.options import MARKUPS, compile_patterns
from nmt_cli.translation.results import Hypothesis, Translation

if TYPE_CHECKING:
    from nmt_cli.translation.translator import Translator


@click.command()
@click.argument("input", type=options.PATH, default="-")
@click.option(
    "-o", "--output", type=options.PATH, metavar="FILE", help="[default: standard output]"
)
@options.model
@options.direction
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
@click.option(
    "--glossary", type=options.MAYBE_PATH, metavar="FILE", help="Terms: any corpus, or a TBX file."
)
@click.option("--columns", metavar="A,B", help="Of the glossary, if it has more than two.")
@click.option(
    "--markup", type=click.Choice(MARKUPS), default="none", help="Lines have tags and entities."
)
@click.option("--protect", multiple=True, metavar="REGEX", help="Keep what matches. Repeatable.")
@click.option(
    "--raw", is_flag=True, help="Give the model each line as it is: protect and copy nothing."
)
@click.option("--alignment", is_flag=True, help="Link each word with its source word.")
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
    beam: int,
    greedy: bool,
    nbest: int | None,
    length_norm: str,
    alpha: float | None,
    max_length: int | None,
    batch_size: int | None,
    split_sentences: bool,
    glossary: str | None,
    columns: str | None,
    markup: str,
    protect: tuple[str, ...],
    raw: bool,
    alignment: bool,
    trace: bool,
    output_format: str,
    encoding: str,
    **model: Any,
) -> None:
    """Translate INPUT, or standard input: one line out for each line in.

    INPUT is plain text, a one-column CSV, or a WMT test set in SGML or XML.
    At a terminal with no input, it is a prompt.
    """
    streams.check_output(output, [input, *map(Path, [glossary] if glossary else [])])
    search = SearchOptions(
        beam=_width(beam, greedy),
        nbest=nbest or 1,
        length_norm=length_norm,
        alpha=alpha,
        max_length=max_length,
        batch_size=batch_size,
    )
    compile_patterns(protect)  # So that a mistake is refused before the model is loaded.
    keywords = asdict(search) | {"split_sentences": split_sentences, "markup": markup}
    keywords |= {"protect": protect, "raw": raw, "alignment": alignment}
    render = partial(_render, output_format=output_format, nbest=nbest is not None)
    on_screen = output in (None, STDIN) and sys.stdout.isatty()
    with Display(bars=not (on_screen or trace)) as display:
        streams.warn_of_unused_input(display, input=input)
        translator = options.load_translator(**model)
        gc.freeze()  # The collector need not go through the modules and the vocabulary again.
        if glossary:
            # --langs may name a region, to choose among a termbase's en-GB and en-US.
            languages = model["langs"] or translator.direction().languages
            titles = columns.split(",") if columns else ()
            keywords["glossary"] = Glossary.load(glossary, languages, encoding, titles)
        drawn = alignment and on_screen and output_format == "text"
        render = partial(render, links=alignment and not drawn)
        job = _Job(translator, keywords, trace, drawn, render, on_screen, display, Summary())
        if on_screen and input == STDIN and os.isatty(0):
            return job.prompt(encoding)
        start = time.monotonic()
        with streams.open_output(output, display) as file:
            lines, tokens = job.translate_file(input, encoding, file)
    if not on_screen:
        seconds = time.monotonic() - start
        display.say(
            f"Translated {lines:,} line{'s' * (lines != 1)} in {seconds:.1f} s, "
            f"in {translator.precision}"
            f"{' with the shortlist' if translator.shortlist else ''}: "
            f"{tokens / max(seconds, 1e-3):,.0f} tokens/s."
        )
    for line in job.summary.lines(lines, split_sentences):
        display.say(line, "yellow")


@dataclass(frozen=True)
class _Job:
    translator: "Translator"
    keywords: dict[str, Any]
    trace: bool
    draws_alignment: bool
    render: Callable[[Translation, int], str]
    on_screen: bool
    display: Display
    summary: Summary

    def translate_file(self, input: Path, encoding: str, file: TextIO) -> tuple[int, int]:
        """Write each block of lines as soon as it is translated. Counts lines and tokens."""

        def advance(share: float) -> None:
            self.display.progress("Translating", done + int(share * len(block)), total, "lines")

        total, done, tokens = count_lines(input), 0, 0
        blocks = raw_blocks(input, encoding)
        for block in ([line] for lines in blocks for line in lines) if self.trace else blocks:
            advance(0)
            try:
                results = self._translate(block, advance)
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
        for number, line in enumerate(typed_lines(f"{source}> ", encoding), 1):
            try:
                (result,) = self._translate([line])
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
        self, lines: list[str], on_progress: Callable[[float], None] | None = None
    ) -> list[Translation]:
        if not self.trace:
            return self.translator.translate(lines, on_progress=on_progress, **self.keywords)
        from nmt_cli.cli.views.trace import trace_view

        (line,) = lines
        result, traces = self.translator.trace(line, **self.keywords)
        for trace in traces:
            self.display.console.print(trace_view(trace))
        return [result]

    def _check_codes(self, lines: list[str], name: str) -> None:
        codes = self.translator.language_codes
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


def _width(beam: int, greedy: bool) -> int:
    """Whichever of --beam and --greedy was typed wins over the other in nmt.toml."""
    if not greedy or not options.typed("beam"):
        return 1 if greedy else beam
    if options.typed("greedy") and beam != 1:
        raise NmtError(f"--greedy is --beam 1, so it cannot go with --beam {beam}.")
    return beam


def _render(result: Translation, number: int, output_format: str, nbest: bool, links: bool) -> str:
    if output_format == "jsonl":
        # An alignment counts the characters of the line as it was given.
        source = result.source if links else normalize(result.source)
        fields = ({k: v for k, v in vars(h).items() if v is not None} for h in result.hypotheses)
        return json_line({"source": source, "hypotheses": [*fields], "flags": result.flags}) + "\n"

    def text(hypothesis: Hypothesis) -> str:
        pairs = " ".join("{}:{}-{}:{}".format(*link) for link in hypothesis.alignment or ())
        return f"{hypothesis.text}\t{pairs}\n" if links else f"{hypothesis.text}\n"

    if nbest:
        return "".join(f"{number}\t{h.score:.4f}\t{text(h)}" for h in result.hypotheses)
    return text(result.hypotheses[0])
