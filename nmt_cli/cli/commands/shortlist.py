from pathlib import Path

import click

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display

_SAFE_COVERAGE = 0.9


@click.command()
@options.data
@options.model
@click.option(
    "--common",
    type=options.POSITIVE,
    default=2048,
    metavar="N",
    help="Every sentence gets the N commonest tokens.",
)
@click.option(
    "--translations",
    type=click.IntRange(1, 1000),
    default=24,
    metavar="N",
    help="Each source token adds up to N more.",
)
def shortlist(data: Path, model: Path, common: int, translations: int) -> None:
    """Add a vocabulary shortlist to a model, to translate faster on a CPU.

    It is learned from the training pairs of the data folder.
    """
    from nmt_cli.shortlist.learning import coverage, learn_shortlist
    from nmt_cli.shortlist.table import save_shortlist
    from nmt_cli.store import checkpoint
    from nmt_cli.store.data_folder import DataFolder
    from nmt_cli.training.run.restore import check_vocabulary

    model = options.locate_model(model)
    config, folder, display = checkpoint.load_config(model), DataFolder(data), Display()
    check_vocabulary(model, config, folder)
    learned = learn_shortlist(folder, common, translations).within(config.subwords["size"])
    share, length = coverage(learned, folder)
    save_shortlist(model, config, learned)
    display.note(
        f"Wrote {model / checkpoint.SHORTLIST}. A validation sentence gets {length:,.0f} of "
        f"{config.architecture.vocab_size:,} tokens, which cover {share:.1%} of its reference."
    )
    if share < _SAFE_COVERAGE:
        display.warn(
            "That may cost quality. Compare translate with and without --shortlist, and learn it "
            "from more text or raise --common."
        )
