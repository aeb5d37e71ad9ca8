import os
from pathlib import Path

import click

from nmt_cli.cli import options
from nmt_cli.cli.display import Display
from nmt_cli.cli.info import describe_data
from nmt_cli.corpus.locate import Languages, locate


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

    corpora = locate(corpus, valid, test, langs)
    settings = Preparation(subword, vocab_size, max_length, encoding, seed, threads or _cores())
    with Display() as display:
        info = prepare(corpora, data, settings, force, display)
    display.say("\n".join(describe_data(info)))
    where = "" if data == Path("nmt-data") else f" --data {data}"
    display.say(f"Wrote {data}. Next: nmt train{where}")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
