from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from nmt_cli.cli import options, routes, translating
from nmt_cli.cli.views.display import Display
from nmt_cli.errors import NmtError
from nmt_cli.store.identity import is_auto
from nmt_cli.text.languages import UNNAMED, Languages, are_reversed
from nmt_cli.text.lines import STDIN

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEU

    from nmt_cli.evaluation.inputs import Translation
    from nmt_cli.evaluation.stored import StoredTestSet
    from nmt_cli.memory import Memory
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.translator import Translator

_TOKENIZERS = ["13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none"]


@click.command()
@click.argument("reference", nargs=-1, type=options.PATH)
@click.option(
    "--hyp",
    multiple=True,
    type=options.PATH,
    metavar="FILE",
    help="A system's output. Repeat it to compare systems.  [default: standard input]",
)
@click.option(
    "--num-refs",
    type=options.POSITIVE,
    metavar="N",
    help="Each line of a REFERENCE holds this many references, with tabs between them.",
)
@click.option(
    "--source", type=options.PATH, metavar="FILE", help="The source text, to show in the report."
)
@click.option(
    "--report",
    type=options.PATH,
    metavar="FILE.html",
    help="Also write a page that shows where the systems fail, and how they differ.",
)
@click.option("--per-line", is_flag=True, help="Print each line's scores instead of the totals.")
@options.langs
@click.option("--lowercase", is_flag=True, help="Ignore case.")
@click.option("--tokenize", type=click.Choice(_TOKENIZERS), help="[default: by target language]")
@click.option(
    "--chrf-word-order",
    type=click.IntRange(0, 6),
    default=0,
    metavar="N",
    help="chrF also counts word n-grams up to N. 2 is chrF++.",
)
@click.option(
    "--paper", is_flag=True, help="Count as Vaswani et al. did. Not comparable with sacreBLEU."
)
@options.seed_option(default=12345, help="For resampling. The default is sacrebleu's.")
@options.output_format
@options.encoding
@options.data
@options.routed_models
@translating.memory
@options.device
@options.precision
@options.threads
def bleu(
    reference: tuple[Path, ...],
    hyp: tuple[Path, ...],
    num_refs: int | None,
    source: Path | None,
    report: Path | None,
    per_line: bool,
    langs: Languages | None,
    lowercase: bool,
    tokenize: str | None,
    chrf_word_order: int,
    paper: bool,
    seed: int,
    output_format: str,
    encoding: str,
    data: Path,
    model: tuple[Path, ...],
    memory: tuple[str, ...],
    **hardware: Any,
) -> None:
    """Print BLEU and chrF against REFERENCE files: plain text, WMT's XML or SGML.

    Several --hyp files give one table, with confidence intervals and a paired bootstrap test.

    With no REFERENCE, the test set in the data folder is used. With no hypotheses either,
    the model translates that test set first, or each direction's in a multilingual folder.
    """
    from nmt_cli.cli.views.bleu import PAPER_NOTE, show, show_directions, show_lines
    from nmt_cli.evaluation.inputs import Reader, Translation
    from nmt_cli.evaluation.metrics import Statistics, evaluate
    from nmt_cli.evaluation.significance import FEW_LINES, compare
    from nmt_cli.evaluation.stored import StoredTestSet
    from nmt_cli.evaluation.tokenizers import tokenizer_warning

    if paper and tokenize:
        if options.typed("paper") == options.typed("tokenize"):
            raise NmtError("--paper has its own tokenizer, so it cannot go with --tokenize.")
        paper = options.typed("paper")
    display = Display()
    if options.stdin_is_given():
        hyp = hyp or (STDIN,)
        if STDIN not in hyp and not options.typed("hyp"):
            display.note(f"Scoring {hyp[0]}, as configured. For standard input, add --hyp -")
    inputs = [*reference, *hyp, source] if source else [*reference, *hyp]
    if inputs.count(STDIN) > 1:
        raise NmtError("Standard input can stand for only one file. Name the others.")
    if memory and hyp and options.typed("memory"):
        raise NmtError("--memory is for translating the test set, so it cannot go with hypotheses.")
    if options.typed("source") and not report:
        display.warn("Only the report shows --source. To get one, add --report FILE.html.")
    reader = Reader(encoding, display)
    caveats = [PAPER_NOTE] if paper else []  # The report repeats them.

    def warn(message: str) -> None:
        display.warn(message)
        caveats.append(message)

    def metric_for(references: list[Translation], language: str | None) -> "BLEU":
        metric = _metric(langs.target if langs else language, tokenize, lowercase, paper, display)
        if warning := tokenizer_warning([line for one in references for line in one.lines], metric):
            warn(warning)
        return metric

    def translate(sets: list[StoredTestSet]) -> list[Translation]:
        return _translate_sets(sets, model, langs, memory, encoding, hardware, display)

    with _open_report(report, inputs) as page_file:
        if reference:
            references, language = reader.references(reference, num_refs), reader.language
            if not (systems := reader.systems(hyp)):
                raise NmtError(
                    "There are no hypotheses. Pipe them in, or name their file with --hyp."
                )
            sources = reader.sources(source, references[0])
        else:
            if num_refs not in (None, 1) and options.typed("num_refs"):
                raise NmtError("A stored test set has one reference. For --num-refs, name a file.")
            stored, *others = sets = StoredTestSet.read_all(data, langs)
            if others and (hyp or report or per_line):
                raise NmtError(
                    f"{data} has a test set for each direction. Say which to score, as in "
                    f"--langs {stored.languages}."
                )
            if others:
                metrics = [metric_for([each.reference], each.languages.target) for each in sets]
                results = {}
                for each, metric, system in zip(sets, metrics, translate(sets), strict=True):
                    (lines,), targets = reader.pair([system], [each.reference])
                    results[str(each.languages)] = evaluate(lines, targets, metric, chrf_word_order)
                return show_directions(system.name, results, output_format, paper)
            references, language = [stored.reference], stored.languages.target
            systems = [stored.normalized(system, display) for system in reader.systems(hyp)]
            sources = reader.sources(source, stored.reference) if source else stored.sources
        metric = metric_for(references, language)
        systems = systems or translate(sets)
        names = [system.name for system in systems]
        outputs, targets = reader.pair(systems, references)
        statistics = Statistics(outputs, targets, metric, chrf_word_order)
        if page_file or (len(systems) > 1 and not per_line):
            if len(targets[0]) < FEW_LINES:
                warn(f"On fewer than {FEW_LINES} lines, intervals and p-values mean little.")
            comparison = compare(statistics, seed)
        if page_file:
            from nmt_cli.evaluation.report.page import Page

            page = Page(statistics, names, sources, langs.target if langs else language)
            page_file.write(page.render(comparison, [each.name for each in references], caveats))
    if report:
        display.note(f"Wrote {report}.")
    if per_line:
        show_lines(names, statistics, output_format, paper)
    else:
        show(
            names, comparison if len(names) > 1 else statistics.evaluation(0), output_format, paper
        )


def _open_report(path: Path | None, inputs: list[Path]) -> AbstractContextManager[TextIO | None]:
    if not path:
        return nullcontext()
    from nmt_cli.cli.streams import check_output
    from nmt_cli.store import writer

    # Someone who takes --report for a flag would otherwise lose the file that follows it.
    if path.suffix.lower() not in (".html", ".htm"):
        raise NmtError(f"--report names the page to write, so it must end in .html: not {path}.")
    check_output(path, inputs, "--report")
    return writer.text_file(path, Path.unlink)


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


def _load(
    models: tuple[Path, ...], languages: Languages, hardware: dict[str, Any], display: Display
) -> "Translator | Router":
    from nmt_cli.routing.base import NoRouteError
    from nmt_cli.store import checkpoint

    routes.check_for_model(models)
    if languages != UNNAMED and (len(models) > 1 or is_auto(models[0])):
        try:
            return routes.load(models, [languages], display, **hardware)
        except NoRouteError:  # They may still be an ensemble that names its languages otherwise.
            configs = map(checkpoint.load_config, map(options.locate_model, models))
            if any(map(is_auto, models)) or len({each.languages for each in configs}) > 1:
                raise
    folder, *_ = folders = list(map(options.locate_model, models))
    # A model of one pair is not asked for a direction, as it may name its languages otherwise.
    directions = checkpoint.subwords_of(folder, checkpoint.load_config(folder)).directions
    langs = languages if directions.groups and languages != UNNAMED else None
    translator = options.load_translator(folders, langs=langs, **hardware)
    if are_reversed(Languages(*translator.languages), languages):
        display.warn(f"The test set is {languages}, but {models[0]} translates the other way.")
    return translator


def _translate_sets(
    sets: list["StoredTestSet"],
    models: tuple[Path, ...],
    langs: Languages | None,
    memory: tuple[str, ...],
    encoding: str,
    hardware: dict[str, Any],
    display: Display,
) -> list["Translation"]:
    from nmt_cli.evaluation.inputs import Translation
    from nmt_cli.translation.options import load_memory

    name = " + ".join(map(str, models))
    translator = _load(models, langs or sets[0].languages, hardware, display)
    display.note(f"No hypotheses given: translating the test set with {name}, beam 5.")
    outputs = []
    for each in sets:
        direction = each.languages if len(sets) > 1 else None
        approved = load_memory(memory, direction or translator.direction().languages, encoding)
        lines = _translate(each.sources, direction, translator, approved, display)
        outputs.append(Translation(name, lines))
    return outputs


def _translate(
    lines: list[str],
    langs: Languages | None,
    translator: "Translator | Router",
    memory: "Memory | None",
    display: Display,
) -> list[str]:
    def advance(share: float) -> None:
        display.progress("Translating", int(share * len(lines)), len(lines), "lines")

    with display:
        advance(0)
        results = translator.translate(lines, langs=langs, memory=memory, on_progress=advance)
    return [result.text for result in results]
