import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from nmt_cli.cli import options
from nmt_cli.cli.options import POSITIVE, Real
from nmt_cli.model.architecture import SIZES
from nmt_cli.model.packages import require
from nmt_cli.training.plan.presets import METRICS, PRESETS

_FRACTION = Real(0, 1, max_open=True)
_ABOVE_ZERO = Real(0, min_open=True)

# Each value of a preset has an option.
OVERRIDES: dict[str, tuple["click.ParamType[Any]", str]] = {
    "max_steps": (POSITIVE, "Updates in the whole run."),
    "batch_tokens": (POSITIVE, "Tokens a side in an update, over all devices."),
    "length_band": (POSITIVE, "A batch mixes lengths within a band this many tokens wide."),
    "save_every": (POSITIVE, "Steps between checkpoints."),
    "valid_every": (POSITIVE, "Steps between validations."),
    "patience": (click.IntRange(0), "Stop after this many validations with no gain. 0 never does."),
    "metric": (
        click.Choice(METRICS),
        "Chooses the best model. auto: BLEU, or chrF while that is low.",
    ),
    "fit_after": (click.IntRange(0), "A run this long fits the search's penalties. 0: never."),
    "average": (POSITIVE, "Checkpoints to keep, and to average at the end."),
    "encoder_layers": (POSITIVE, "Layers in the encoder."),
    "decoder_layers": (POSITIVE, "Layers in the decoder."),
    "width": (POSITIVE, "The model's width, d_model."),
    "feed_forward": (POSITIVE, "The inner width of the feed-forward layers."),
    "heads": (POSITIVE, "Attention heads."),
    "initializer": (
        click.Choice(["xavier", "small", "lexical"]),
        "small starts layers near the identity. lexical also starts a word near its translation.",
    ),
    "dropout": (_FRACTION, "On embeddings and on each sub-layer's output."),
    "word_dropout": (_FRACTION, "The share of the input tokens that are hidden, on both sides."),
    "language_temperature": (Real(0.1, 1000), "1 samples directions by size, and more evens them."),
    "synthetic_share": (_FRACTION, "The most of a direction's tokens that are synthetic."),
    "dropout_ramp": (click.IntRange(0), "Epochs over which both dropouts rise from 0."),
    "logit_adjustment": (_FRACTION, "Favours rare tokens, by this power of their frequency."),
    "negatives": (click.IntRange(0), "Tokens drawn for a sampled softmax. 0 scores them all."),
    "label_smoothing": (_FRACTION, "The share of each target spread over the tokens scored."),
    "optimizer": (click.Choice(["adam", "muon"]), "muon leaves embeddings and vectors to Adam."),
    "learning_rate": (_ABOVE_ZERO, "The peak rate."),
    "embedding_rate": (_ABOVE_ZERO, "The embedding's rate, as a multiple of the others'."),
    "warmup": (POSITIVE, "Steps to reach the peak."),
    "schedule": (click.Choice(["inverse-sqrt", "linear"]), "How the rate falls from the peak."),
    "adam_beta1": (_FRACTION, "The decay of Adam's momentum."),
    "adam_beta2": (_FRACTION, "The decay of Adam's variance."),
    "adam_epsilon": (_ABOVE_ZERO, "Added to Adam's denominator."),
    "weight_decay": (Real(0), "Decoupled, on matrices."),
    "embedding_epsilon": (_ABOVE_ZERO, "The embedding's own Adam epsilon."),
    "embedding_decay": (Real(0), "The embedding's own weight decay."),
    "clip_norm": (Real(0), "The largest gradient norm. 0 is no limit."),
}


def _overrides(command: Callable[..., None]) -> Callable[..., None]:
    for name, (kind, text) in reversed(OVERRIDES.items()):
        metavar = None if isinstance(kind, click.Choice) else "X" if isinstance(kind, Real) else "N"
        flag = f"--{name.replace('_', '-')}"
        command = click.option(flag, type=kind, metavar=metavar, help=text)(command)
    return command


@click.command()
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    help="base and big are the paper's.  [default: by corpus, device and budget]",
)
@click.option(
    "--max-minutes",
    type=Real(0, 1e7, min_open=True),
    metavar="X",
    help="A budget for the whole run. The schedule is fitted to it.",
)
@options.data
@options.model
@click.option(
    "--init",
    type=options.PATH,
    metavar="MODEL",
    help="Fine-tune a copy of this model, on data from nmt preprocess --reuse.",
)
@click.option(
    "--force", is_flag=True, help="Replace the run in the model folder. Other files stay."
)
@options.device
@click.option(
    "--devices", type=POSITIVE, default=1, metavar="N", help="GPUs, or processes on a CPU."
)
@click.option(
    "--precision",
    type=click.Choice(("auto", "fp32", "bf16", "fp16", "int16")),
    default="auto",
    help="auto follows the hardware. int16 is for a CPU.",
)
@options.threads
@options.seed
@click.option(
    "--micro-batch-tokens",
    type=POSITIVE,
    metavar="N",
    help="The most tokens on a device at a time.  [default: what fits]",
)
@click.option(
    "--compile/--no-compile",
    "compile_layers",
    default=None,
    help="Use torch.compile.  [default: for long runs on CUDA]",
)
@click.option("--tensorboard", is_flag=True, help="Also log to MODEL/tensorboard.")
@_overrides
def train(model: Path, compile_layers: bool | None, **given: Any) -> None:
    """Train a model on a data folder. The same command again resumes it.

    The options from --max-steps on override the preset's values.
    """
    started = time.monotonic()  # Importing torch counts against the budget.
    require("torch", "Training")
    from nmt_cli.cli.views.folder import describe_model
    from nmt_cli.cli.views.training import TrainingView
    from nmt_cli.exchange.hub import locate
    from nmt_cli.training.plan.job import TrainingJob
    from nmt_cli.training.run import spawn_ranks

    if model.as_posix().startswith("hf:"):
        raise click.UsageError(f"--model names the folder to write. To fine-tune: --init {model}")
    if options.typed("init"):  # A preset or size in nmt.toml is meant for a new model.
        given |= {name: None for name in ("preset", *SIZES) if not options.typed(name)}
    if click.get_current_context().get_parameter_source("seed") == ParameterSource.DEFAULT:
        given["seed"] = None  # A run that is resumed keeps its own.
    overrides = {name: value for name in OVERRIDES if (value := given.pop(name)) is not None}
    with TrainingView() as view:
        given["init"] = given["init"] and locate(given["init"], view)
        job = TrainingJob(
            model=model, overrides=overrides, compile=compile_layers, started=started, **given
        )
        outcome = spawn_ranks.train(job, view)
    if outcome is None:
        return
    if not outcome.finished:
        saved = f"Step {outcome.step:,} is saved" if outcome.step else "There was nothing to save"
        again = "the same command without --force" if job.force else "the same command again"
        view.say(f"Interrupted. {saved}. To resume, run {again}.")
        raise KeyboardInterrupt
    if outcome.best:
        view.say(f"{model} holds the best model: {describe_model(outcome.best)}.")
