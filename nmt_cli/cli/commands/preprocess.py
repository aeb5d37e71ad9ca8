import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display
from nmt_cli.cli.views.folder import describe_data
from nmt_cli.cores import available_cores
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import UNNAMED, Languages, are_reversed

if TYPE_CHECKING:
    from nmt_cli.subwords import Subwords

_corpus_option = partial(click.option, multiple=True, type=options.MAYBE_PATH, metavar="CORPUS")


def _check_ratio(_ctx: click.Context, _option: click.Parameter, value: float) -> float:
    if 0 < value <= 1:
        raise NmtError("--max-ratio is the longer side over the shorter: above 1, or 0 for any.")
    return value


@click.command()
@click.argument("corpus", nargs=-1, type=options.MAYBE_PATH)
@options.langs
@_corpus_option("--valid", help="A validation set.  [default: held out]")
@_corpus_option("--test", help="A test set, stored for nmt bleu.")
@_corpus_option("--synthetic", help="Pairs whose sources a model wrote, as from nmt backtranslate.")
@click.option("--multilingual", is_flag=True, help="Each corpus has the languages in its name.")
@click.option("--both-directions", is_flag=True, help="Also learn the reverse of each corpus.")
@options.columns
@click.option("--subword", type=click.Choice(["bpe", "wordpiece"]), default="bpe")
@click.option(
    "--vocab-size",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help="Tokens.  [default: 37,000 for bpe, 32,000 for wordpiece; fewer on a small corpus]",
)
@click.option(
    "--max-length",
    type=click.IntRange(1, 8192),
    default=256,
    metavar="N",
    help="Drop training pairs with more tokens on either side.",
)
@click.option(
    "--max-ratio",
    type=options.Real(min=0),
    callback=_check_ratio,
    default=3,
    metavar="X",
    help="Drop training pairs with a side this many times too long for the other. 0 keeps all.",
)
@click.option("--keep-duplicates", is_flag=True, help="Keep repeats of a training pair.")
@click.option(
    "--keep-overlap", is_flag=True, help="Keep training pairs with a validation or test source."
)
@click.option(
    "--reuse",
    type=options.PATH,
    metavar="MODEL",
    help="Take the subwords of this model or hf:ID, to fine-tune it with nmt train --init.",
)
@options.data
@options.encoding
@options.seed
@options.threads
@click.option("--force", is_flag=True, help="Replace an existing data folder.")
def preprocess(
    corpus: tuple[str, ...],
    langs: Languages | None,
    valid: tuple[str, ...],
    test: tuple[str, ...],
    synthetic: tuple[str, ...],
    multilingual: bool,
    both_directions: bool,
    columns: tuple[str, ...],
    reuse: Path | None,
    data: Path,
    encoding: str,
    threads: int | None,
    force: bool,
    **subwords_and_cleaning: Any,
) -> None:
    """Learn subwords from parallel text and write a data folder.

    A CORPUS is two line-aligned or SGML files (SOURCE TARGET, or SOURCE,TARGET in an option); a
    prefix P that stands for P.en and P.de; or one file with both sides: TSV, CSV, Excel, JSONL,
    Parquet, TMX, XLIFF, PO, WMT's XML or an OPUS zip. Files may be compressed (gz, xz, bz2).
    Several corpora are joined, and --valid, --test and --synthetic may be repeated.
    With no CORPUS, train.*, valid.* and test.* are taken from the current folder.
    """
    options.import_numpy()
    from nmt_cli.cli.views.corpus import describe_findings
    from nmt_cli.corpus.locate import locate
    from nmt_cli.corpus.prepare import Preparation, prepare
    from nmt_cli.corpus.reading.base import BilingualFile, ReadOptions, paths_of
    from nmt_cli.mining.dirt import signs_of_dirt
    from nmt_cli.store.data_folder import DROPPED

    subwords, known = _model_vocabulary(reuse) if reuse else (None, UNNAMED)
    reading = ReadOptions(langs, known, columns, encoding)
    corpora = locate(corpus, valid, test, reading, synthetic, multilingual)
    first, languages, _ = corpora.train[0]
    if both_directions and languages == UNNAMED:
        raise NmtError("--both-directions needs the names of the languages. Give --langs.")
    settings = Preparation(
        encoding=encoding,
        workers=threads or available_cores(),
        reuse=subwords,
        multilingual=multilingual,
        both_directions=both_directions,
        **subwords_and_cleaning,
    )
    with Display() as display:
        for warning in corpora.warnings:
            display.warn(warning)
        # A model with several directions takes any. Otherwise the codes may differ only in
        # spelling, as eng and en do, so only a reversed direction gets a warning.
        several = subwords and subwords.directions.groups and not subwords.language_codes
        if UNNAMED != known != languages and not (several or multilingual):
            tell = display.warn if are_reversed(languages, known) else display.note
            tell(f"{reuse} translates {known}, and this corpus is {languages}.")
        if not (langs or multilingual or both_directions) and isinstance(first, BilingualFile):
            display.note(_direction_note(languages))
        info, findings = prepare(corpora, data, settings, force, display)
    report = describe_findings(findings, data / DROPPED, display.console.width)
    for line in [*report, *describe_data(info)]:
        display.note(line)
    if signs := "; ".join(signs_of_dirt(findings)):
        named = ["--langs", str(langs)] if langs else []
        named += ["--columns", ",".join(columns)] if columns else []
        named += ["--encoding", encoding] if encoding != "utf-8" else []
        files = ["CORPUS"] if len(corpora.train) > 1 else map(str, paths_of(first))
        cleaning = shlex.join(["nmt", "clean", *files, *named, "-o", "clean.tsv"])
        display.warn(f"The corpus looks dirty: {signs}. To keep only its sound pairs: {cleaning}")
    command = ["nmt", "train", *([] if data == Path("nmt-data") else ["--data", str(data)])]
    if reuse:
        command += ["--init", str(reuse), "--model", f"{reuse.resolve().name}-tuned"]
    display.note(f"Wrote {data}. Next: {shlex.join(command)}")


def _direction_note(languages: Languages) -> str:
    if languages == UNNAMED:
        return "No languages are named. --langs names them, and --columns picks each side."
    return f"Taking the corpus as {languages}. For the other way: --langs {languages.reverse()}"


def _model_vocabulary(model: Path) -> tuple["Subwords", Languages]:
    if options.typed("subword") or options.typed("vocab_size"):
        raise NmtError("--reuse takes the model's subwords. Leave out --subword and --vocab-size.")
    from nmt_cli.store import checkpoint

    model = options.locate_model(model)
    config = checkpoint.load_config(model, "reuse")
    return checkpoint.subwords_of(model, config), config.languages
