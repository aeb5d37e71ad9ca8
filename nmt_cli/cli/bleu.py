from pathlib import Path
from typing import Any

import click

from nmt_cli.cli import options
from nmt_cli.cli.display import Display, json_line, printable
from nmt_cli.corpus.lines import STDIN, align, name_of, read_lines
from nmt_cli.corpus.locate import Languages, language_of
from nmt_cli.errors import NmtError

_TOKENIZERS = ["13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none"]

Named = tuple[str, list[str]]  # A file's name and its lines.


@click.command()
@click.argument("reference", nargs=-1, type=options.PATH)
@click.option(
    "--hyp",
    multiple=True,
    type=options.PATH,
    metavar="FILE",
    help="A system's output. Repeat it for several.  [default: standard input]",
)
@options.langs
@click.option("--lowercase", is_flag=True, help="Ignore case.")
@click.option("--tokenize", type=click.Choice(_TOKENIZERS), help="[default: by target language]")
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
    output_format: str,
    encoding: str,
    data: Path,
    model: Path,
    **hardware: Any,
) -> None:
    """Print BLEU and chrF against one or more REFERENCE files.

    With no REFERENCE, the test set in the data folder is used. With no hypotheses either,
    the model translates that test set first.
    """
    from nmt_cli.evaluation.metrics import bleu_metric, evaluate, needs_segmenting

    display = Display()
    if options.stdin_is_given():
        hyp = hyp or (STDIN,)
        if STDIN not in hyp and not options.typed("hyp"):
            display.note(f"Scoring {hyp[0]}, as configured. For standard input, add --hyp -")
    if reference and not hyp:
        raise NmtError("There are no hypotheses. Pipe them in, or name their file with --hyp.")
    if reference:
        references = [_read(path, encoding) for path in reference]
        language = language_of(reference[0])
    else:
        sources, targets, language = _test_set(data)
        references = [(f"the test set in {data}", targets)]
    metric = bleu_metric(langs.target if langs else language, tokenize, lowercase)
    if not tokenize and needs_segmenting(references[0][1], metric):
        display.warn("The reference looks Chinese or Japanese. Give --langs, or BLEU is too low.")
    systems = [_read(path, encoding) for path in hyp]
    systems = systems or [(str(model), _translate(sources, model, hardware, display))]

    # Align them all before printing any.
    tables = [list(align([(n, iter(lines)) for n, lines in (s, *references)])) for s in systems]
    for (name, _), rows in zip(systems, tables, strict=True):
        hypotheses, *columns = zip(*rows, strict=True)
        result = evaluate(hypotheses, columns, metric)
        if output_format == "jsonl":
            figures = {"bleu": result.bleu, "chrf": result.chrf, "signatures": result.signatures}
            click.echo(json_line({"system": name, **figures}))
            continue
        if len(systems) > 1:
            click.echo(printable(name))
        click.echo(f"BLEU {result.bleu:.2f}  {result.signatures['bleu']}")
        click.echo(f"chrF {result.chrf:.2f}  {result.signatures['chrf']}")
        click.echo(result.details)


def _read(path: Path, encoding: str) -> Named:
    if lines := list(read_lines(path, encoding)):
        return name_of(path), lines
    raise NmtError(f"Nothing to score: {name_of(path)} is empty.")


def _test_set(path: Path) -> tuple[list[str], list[str], str]:
    from nmt_cli.corpus.folder import MANIFEST, DataFolder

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
