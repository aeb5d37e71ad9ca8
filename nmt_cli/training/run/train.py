"""Setting a run up: new or resumed, on rank 0 (the leader) or on another rank."""

from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from nmt_cli.errors import NmtError, option
from nmt_cli.model import hardware
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.packages import require
from nmt_cli.model.transformer import Transformer
from nmt_cli.reporting import Reporter, WeightsInfo
from nmt_cli.store import checkpoint
from nmt_cli.store.checkpoint import ModelConfig
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.store.training_record import Plan, SourceShares, TrainingRecord
from nmt_cli.training.plan.growth import grown
from nmt_cli.training.plan.job import TrainingJob
from nmt_cli.training.plan.presets import FINE_TUNE
from nmt_cli.training.plan.state import RunState
from nmt_cli.training.run.loop import prepare_learner, run_updates
from nmt_cli.training.run.monitor import Monitor
from nmt_cli.training.run.precision import choose_precision
from nmt_cli.training.run.restore import check_folders, find_start, last_checkpoint
from nmt_cli.training.run.saving import Saver
from nmt_cli.training.run.validation import Validator
from nmt_cli.training.update.batches import Batches
from nmt_cli.training.update.learner import Learner
from nmt_cli.training.update.lexical import initialize_lexically
from nmt_cli.training.update.mixture import Mixture
from nmt_cli.training.update.process_group import ProcessGroup
from nmt_cli.translation.source.repertoire import source_shares

_SAMPLED_SOURCES = 2000
_MIN_SOURCE_LENGTH = 64  # However short the training sources, lines up to this stay whole.


@dataclass(frozen=True)
class RunOutcome:
    step: int  # It is the last step that was saved.
    finished: bool  # It is False after an interruption.
    best: WeightsInfo | None


def run_leader(
    job: TrainingJob,
    device: torch.device,
    group: ProcessGroup,
    joining: AbstractContextManager[None],
    stop: Event,
    reporter: Reporter,
) -> RunOutcome:
    """`joining` connects the ranks. It is entered once the job is known to be sound."""
    data, folder = DataFolder(job.data), RunFolder(job.model)
    if job.tensorboard:
        require("tensorboard", option("tensorboard"))
    check_folders(job)
    with folder.locked():
        cores = torch.get_num_threads() * group.size
        if job.precision in ("auto", "bf16") and hardware.fastest_float(device) == "bf16":
            cores *= 2  # A core with bf16 does the work of two without.
        plan, resuming, given = find_start(job, data, device.type == "cuda", cores)
        shape = given.architecture if given else None
        learner = build_learner(job, plan, data, device, reporter, shape)
        config = model_config(plan, data, learner, given)
        validator = Validator(data, learner, reporter)
        state = _resume(folder, learner, reporter) if resuming else RunState()
        given_adjustment = None
        if job.init and not resuming:
            given_adjustment = _load_initial(job.init, learner)
        _announce(job, plan, learner, group.size, reporter)
        with closing(Saver(folder, config, learner)) as saver:
            with joining:
                group.from_leader((plan, shape, state.step))
                prepare_learner(job, plan, learner, group)
                if learner.micro_tokens * group.size < plan.recipe.batch_tokens:
                    reporter.note(f"Accumulating {learner.micro_tokens:,} tokens at a time.")
                if stop.is_set():  # Nothing has been written or deleted up to here.
                    raise KeyboardInterrupt
                folder.sweep()
                if resuming:
                    folder.rewind(state.step)
                    folder.upgrade(learner.adjustment)
                else:
                    folder.delete_run()
                checkpoint.save_config(job.model, config)
                monitor = Monitor(job, plan, saver, validator, state, reporter, given_adjustment)
                if resuming and given:
                    _announce_resuming(monitor, given.training, reporter)
                finished = run_updates(plan, learner, group, state.step, monitor, stop)
            if finished:
                monitor.finish()
            else:
                monitor.interrupt()
        return RunOutcome(monitor.saved_step, finished, folder.best())


def run_follower(job: TrainingJob, device: torch.device, group: ProcessGroup, stop: Event) -> None:
    """The other ranks need the data folder, but get the plan and the model from the leader."""
    plan, shape, step = group.from_leader(None)
    data = DataFolder(job.data)
    if data.info.checksum != plan.data_checksum:
        raise NmtError(f"{job.data} on rank {group.rank} differs from rank 0's. Copy it again.")
    learner = build_learner(job, plan, data, device, Reporter(), shape)
    prepare_learner(job, plan, learner, group)
    run_updates(plan, learner, group, step, None, stop)


def build_learner(
    job: TrainingJob,
    plan: Plan,
    data: DataFolder,
    device: torch.device,
    reporter: Reporter,
    shape: Architecture | None = None,
) -> Learner:
    """Build a learner with new weights, in `shape` or else in the recipe's shape."""
    precision = choose_precision(job, device, shape, reporter)
    recipe, subwords = plan.recipe, data.subwords()
    sides = data.sentences("source"), data.sentences("target")
    mixture = None
    if len(sections := data.info.sections["train"]) > 1:
        lengths = np.maximum(*(side.lengths for side in sides))
        mixture = Mixture(sections, lengths, recipe.language_temperature, recipe.synthetic_share)
    batches = Batches(*sides, subwords, recipe.batch_tokens, plan.seed, recipe.length_band, mixture)
    torch.manual_seed(plan.seed)
    lexical = recipe.initializer == "lexical"
    if new := shape is None:
        source_size = len(subwords.source_pieces) if subwords.separate else None
        shape = recipe.architecture(len(subwords.pieces))
        shape = replace(shape, source_vocab_size=source_size, output_bias=lexical)
    model = Transformer(shape, recipe.dropout, "small" if lexical else recipe.initializer)
    if new and lexical:
        initialize_lexically(model, batches, recipe.logit_adjustment)
    return Learner(model.to(device), batches, recipe, precision, reporter)


def model_config(
    plan: Plan, data: DataFolder, learner: Learner, given: ModelConfig | None = None
) -> ModelConfig:
    """`given` is the config of the model that is resumed or fine-tuned."""
    least = given.max_source_length if given else _MIN_SOURCE_LENGTH
    longest = max(least, int(learner.batches.source.lengths.max()) - 1)
    licence = given.training.licence if given else None  # It covers a tuned copy too.
    training = TrainingRecord(plan, licence=licence, sources=_source_shares(learner, data))
    info = data.info
    return ModelConfig(learner.model.shape, info.languages, info.subwords, longest, training)


def _source_shares(learner: Learner, data: DataFolder) -> SourceShares:
    """Measure the kinds of source that the model sees, which translating may leave to it."""
    subwords, source = learner.batches.subwords, learner.batches.source
    rows = np.arange(0, len(source.lengths), len(source.lengths) // _SAMPLED_SOURCES + 1)
    tokens, lengths = source.take(rows)
    direction = subwords.directions.default or subwords.directions.find(data.info.directions[0])
    given = len(direction.source_prefix) if direction else 0
    sentences = np.split(tokens, lengths.cumsum()[:-1])
    return source_shares(subwords, [ids[given:-1].tolist() for ids in sentences])


def _load_initial(init: Path, learner: Learner) -> NDArray[Any] | None:
    """Load the weights to fine-tune, and return the logit adjustment that goes with them."""
    model = grown(checkpoint.load(init), learner.batches.subwords)
    learner.model.load_weights(model.weights)
    return model.adjustment


def _resume(folder: RunFolder, learner: Learner, reporter: Reporter) -> RunState:
    shapes = {name: tuple(tensor.shape) for name, tensor in learner.optimizer.state.items()}
    weights, tensors, state = last_checkpoint(folder, shapes, reporter)
    learner.model.load_weights(weights)
    for name, array in tensors.items():
        learner.optimizer.state[name].copy_(torch.from_numpy(array))
    return state


def _announce_resuming(monitor: Monitor, earlier: TrainingRecord, reporter: Reporter) -> None:
    for name, value in (earlier.retired or {}).items():
        reporter.note(f"nmt no longer has {option(name, value)}, so the run goes on without it.")
    if monitor.progress < 1:
        reporter.note(f"Resuming from step {monitor.state.step:,}.")
    elif not monitor.limits.out_of_patience():
        limits = f"{option('max_steps')} or {option('max_minutes')}"
        reporter.note(f"This run has ended. Raise {limits} to go on.")


def _announce(
    job: TrainingJob, plan: Plan, learner: Learner, ranks: int, reporter: Reporter
) -> None:
    recipe = plan.recipe
    pairs = len(learner.batches.source.lengths)
    why = "" if job.preset else f", chosen for {pairs:,} pairs, this device and the budget"
    what = f"Preset {plan.preset}{why}"
    if plan.init_checksum:
        what = f"Fine-tuning on {pairs:,} pairs"
        what += "" if plan.preset == FINE_TUNE else f", with the recipe of {plan.preset}"
    reporter.note(
        f"{what}: {recipe.encoder_layers}+{recipe.decoder_layers} layers of "
        f"width {recipe.width}, {learner.optimizer.weights.numel():,} parameters."
    )
    limits = [f"{recipe.max_steps:,} steps"] if recipe.max_steps else []
    limits += [f"{plan.max_minutes:g} min"] if plan.max_minutes else []
    where = f"{ranks} ranks of {learner.device.type}" if ranks > 1 else str(learner.device)
    length = f"for {' or '.join(limits)}" if limits else "until validation stops improving"
    reporter.note(
        f"Training on {where} in {learner.precision} {length}, "
        f"with {recipe.batch_tokens:,} tokens an update."
    )
