import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nmt_cli.cli import options
from nmt_cli.cli.display import Display
from nmt_cli.cli.info import describe_data
from nmt_cli.corpus.locate import UNNAMED, Languages, locate
from nmt_cli.errors import NmtError

if TYPE_CHECKING:
    from nmt_cli.subwords import Subwords


@click.command()
@click.argument("corpus", nargs=-1)
@options.langs
@click.option("--valid", metavar="CORPUS", help="The validation set.  [default: held out]")
@click.option("--test", metavar="CORPUS", help="A test set, stored for nmt bleu.")
@click.option("--subword", type=click.Choice(["bpe", "wordpiece"]), default="bpe")
@click.option(
    "--vocab-size",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help="Entries.  [default: 37,000 for bpe, 32,000 for wordpiece; fewer on a small corpus]",
)
@click.option(
    "--max-length",
    type=click.IntRange(1, 8192),
    default=256,
    metavar="N",
    help="Drop training pairs with more tokens on either side.",
)
@click.option(
    "--reuse",
    type=options.PATH,
    metavar="MODEL",
    help="Take this model's subwords, to fine-tune it with nmt train --init.",
)
@options.data
@options.encoding
@options.seed
@options.threads
@click.option("--force", is_flag=True, help="Replace an existing data folder.")
def preprocess(
    corpus: tuple[str, ...],
    langs: Languages | None,
    valid: str | None,
    test: str | None,
    subword: str,
    vocab_size: int | None,
    max_length: int,
    reuse: Path | None,
    data: Path,
    encoding: str,
    seed: int,
    threads: int | None,
    force: bool,
) -> None:
    """Learn subwords from parallel text and write a data folder.

    A CORPUS is two line-aligned files (SOURCE TARGET, or SOURCE,TARGET in an option), or a
    prefix P that stands for P.en and P.de. Files may be compressed (gz, xz, bz2). With no
    CORPUS, train.*, valid.* and test.* are taken from the current folder.
    """
    from nmt_cli.corpus.prepare import Preparation, prepare

    subwords, known = _model_vocabulary(reuse) if reuse else (None, UNNAMED)
    corpora = locate(corpus, valid, test, langs, known)
    workers = threads or _cores()
    settings = Preparation(subword, vocab_size, max_length, encoding, seed, workers, subwords)
    with Display() as display:
        if UNNAMED != known != corpora.languages:  # Perhaps only spelled otherwise, as eng for en.
            tell = display.warn if corpora.languages == known[::-1] else display.note
            tell(f"{reuse} translates {known}, and this corpus is {corpora.languages}.")
        info = prepare(corpora, data, settings, force, display)
    display.say("\n".join(describe_data(info)))
    command = ["nmt", "train", *([] if data == Path("nmt-data") else ["--data", str(data)])]
    if reuse:
        command += ["--init", str(reuse), "--model", f"{reuse.resolve().name}-tuned"]
    display.say(f"Wrote {data}. Next: {shlex.join(command)}")


def _model_vocabulary(model: Path) -> tuple["Subwords", Languages]:
    if options.typed("subword") or options.typed("vocab_size"):
        raise NmtError("--reuse takes the model's subwords. Leave out --subword and --vocab-size.")
    from nmt_cli import checkpoint

    config = checkpoint.load_config(model, "--reuse")
    return checkpoint.subwords_of(model, config), config.languages


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
