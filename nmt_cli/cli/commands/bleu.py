from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display
from nmt_cli.corpus.formats.readers import read_side
from nmt_cli.corpus.formats.sgml import Segment, in_order_of, is_sgml, read_sets
from nmt_cli.corpus.prefixes import language_of
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import Languages
from nmt_cli.text.lines import STDIN, align, name_of

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEU

    from nmt_cli.evaluation.metrics import Evaluation
    from nmt_cli.evaluation.significance import Comparison

_TOKENIZERS = ["13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none"]
_FEW_LINES = 100

Named = tuple[str, list[str]]  # A file's name and its lines.


@click.command()
@click.argument("reference", nargs=-1, type=options.PATH)
@click.option(
    "--hyp",
    multiple=True,
    type=options.PATH,
    metavar="FILE",
    help="A system's output. Repeat it to compare systems.  [default: standard input]",
)
@options.langs
@click.option("--lowercase", is_flag=True, help="Ignore case.")
@click.option("--tokenize", type=click.Choice(_TOKENIZERS), help="[default: by target language]")
@click.option(
    "--paper", is_flag=True, help="Count as Vaswani et al. did. Not comparable with sacreBLEU."
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=12345,  # As in sacrebleu, so that the two print the same figures.
    metavar="N",
    help="For the resampling that compares several systems.",
)
@options.output_format
@options.encoding
@options.data
@options.model
@options.device
@options.precision
@options.threads
def bleu(
    reference: tuple[Path, ...],
    hyp: tuple[Path, ...],
    langs: Languages | None,
    lowercase: bool,
    tokenize: str | None,
    paper: bool,
    seed: int,
    output_format: str,
    encoding: str,
    data: Path,
    model: Path,
    **hardware: Any,
) -> None:
    """Print BLEU and chrF against one or more REFERENCE files, in plain text or WMT's SGML.

    Several --hyp files give one table, with confidence intervals and a paired bootstrap test.

    With no REFERENCE, the test set in the data folder is used. With no hypotheses either,
    the model translates that test set first.
    """
    from nmt_cli.cli.views.bleu import show
    from nmt_cli.evaluation.metrics import needs_segmenting

    if paper and tokenize:
        if options.typed("paper") == options.typed("tokenize"):
            raise NmtError("--paper has its own tokenizer, so it cannot go with --tokenize.")
        paper = options.typed("paper")
    display = Display()
    if options.stdin_is_given():
        hyp = hyp or (STDIN,)
        if STDIN not in hyp and not options.typed("hyp"):
            display.note(f"Scoring {hyp[0]}, as configured. For standard input, add --hyp -")
    if reference and not hyp:
        raise NmtError("There are no hypotheses. Pipe them in, or name their file with --hyp.")
    reader = _Reader(encoding, display)
    if reference:
        references = list(reader.read(reference, several=True))
        language = language_of(reference[0])
    else:
        sources, targets, language = _test_set(data)
        references = [(f"the test set in {data}", targets)]
    metric = _metric(langs.target if langs else language, tokenize, lowercase, paper, display)
    if not tokenize and needs_segmenting(references[0][1], metric):
        display.warn("The reference looks Chinese or Japanese. Give --langs, or BLEU is too low.")
    systems = list(reader.read(hyp, several=False))
    systems = systems or [(str(model), _translate(sources, model, hardware, display))]
    result = _score(systems, references, metric, seed, display)
    show([name for name, _ in systems], result, output_format, paper)


def _metric(
    language: str | None, tokenize: str | None, lowercase: bool, paper: bool, display: Display
) -> "BLEU":
    from nmt_cli.evaluation.metrics import bleu_metric

    if not paper:
        return bleu_metric(language, tokenize, lowercase)
    from nmt_cli.evaluation.paper import PaperBLEU

    if not language:
        display.warn("Tokenising as English. For another target language, give --langs.")
    return PaperBLEU(language or "en", lowercase)


def _score(
    systems: list[Named], references: list[Named], metric: "BLEU", seed: int, display: Display
) -> "Evaluation | Comparison":
    from nmt_cli.evaluation.metrics import evaluate
    from nmt_cli.evaluation.significance import compare

    rows = list(align([(name, iter(lines)) for name, lines in systems + references]))
    columns = list(zip(*rows, strict=True))
    outputs, targets = columns[: len(systems)], columns[len(systems) :]
    if len(outputs) == 1:
        return evaluate(outputs[0], targets, metric)
    if len(rows) < _FEW_LINES:
        display.warn(f"On fewer than {_FEW_LINES} lines, intervals and p-values mean little.")
    return compare(outputs, targets, metric, seed)


class _Reader:
    """Reads each SGML file with its documents in the order of the first."""

    def __init__(self, encoding: str, display: Display) -> None:
        self._encoding, self._display = encoding, display
        self._first: tuple[str, list[Segment]] | None = None

    def read(self, paths: tuple[Path, ...], several: bool) -> Iterator[Named]:
        """With `several`, an SGML file may hold more than one translation."""
        for path in paths:
            name = name_of(path)
            if is_sgml(path):
                for segments in read_sets(path, self._encoding, several):
                    yield name, [segment.text for segment in self._ordered(name, segments)]
            elif lines := list(read_side(path, self._encoding)):
                yield name, lines
            else:
                raise NmtError(f"Nothing to score: {name} is empty.")

    def _ordered(self, name: str, segments: list[Segment]) -> list[Segment]:
        first, model = self._first = self._first or (name, segments)
        if not (ordered := in_order_of(model, segments, (first, name))):
            self._display.warn(f"{name} and {first} have different docids: pairing by position.")
        return ordered or segments


def _test_set(path: Path) -> tuple[list[str], list[str], str]:
    from nmt_cli.store.data_folder import MANIFEST, DataFolder

    if not (path / MANIFEST).exists() or not (data := DataFolder(path)).info.pairs["test"]:
        raise NmtError(
            f"No reference was named, and there is no test set in {path}. "
            "Name a reference file, or store a test set with nmt preprocess --test."
        )
    return *data.text("test"), data.info.languages.target


def _translate(
    lines: list[str], model: Path, hardware: dict[str, Any], display: Display
) -> list[str]:
    translator = options.load_translator(model, **hardware)
    display.note(f"No hypotheses given: translating the test set with {model}, beam 5.")

    def advance(share: float) -> None:
        display.progress("Translating", int(share * len(lines)), len(lines), "lines")

    with display:
        advance(0)
        return [result.text for result in translator.translate(lines, on_progress=advance)]
