"""Setting a run up: new or resumed, as the leader or as one of its followers."""

import math
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from threading import Event

import torch

from nmt_cli.errors import NmtError
from nmt_cli.model import hardware
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Transformer
from nmt_cli.reporting import Record, Reporter
from nmt_cli.store import checkpoint, writer
from nmt_cli.store.checkpoint import Checkpoint, ModelConfig
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.store.metrics_log import require_tensorboard
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.training.plan.job import Job, Plan
from nmt_cli.training.plan.presets import FINE_TUNE
from nmt_cli.training.plan.state import State
from nmt_cli.training.run.loop import run_updates
from nmt_cli.training.run.restore import check_folders, find_start
from nmt_cli.training.run.supervisor import Supervisor
from nmt_cli.training.run.validation import Validator
from nmt_cli.training.update.batches import Batches
from nmt_cli.training.update.learner import Learner
from nmt_cli.training.update.process_group import ProcessGroup

_MIN_SOURCE_LENGTH = 64  # However short the training sources, lines up to this stay whole.


@dataclass(frozen=True)
class Outcome:
    step: int
    finished: bool  # False after an interruption.
    best: Record


def lead(
    job: Job,
    device: torch.device,
    group: ProcessGroup,
    gathering: AbstractContextManager[None],
    stop: Event,
    reporter: Reporter,
) -> Outcome:
    """`gathering` brings the group together. It is entered once the job is known to be sound."""
    data, folder = DataFolder(job.data), RunFolder(job.model)
    if job.tensorboard:
        require_tensorboard()
    check_folders(job)
    with folder.locked():
        cores = torch.get_num_threads() * group.size
        plan, resuming, given = find_start(job, data.info, device.type == "cuda", cores)
        shape = given.architecture if given else None
        learner = build_learner(job, plan, data, device, reporter, shape)
        model = as_checkpoint(plan, data, learner, given)
        validator, state = Validator(data, learner, reporter), State()
        if resuming:
            shapes = {name: tuple(x.shape) for name, x in learner.optimizer.state.items()}
            weights, tensors, stored = folder.restore(shapes, reporter)
            learner.model.load_weights(weights)
            for name, array in tensors.items():
                learner.optimizer.state[name].copy_(torch.from_numpy(array))
            state = State(**stored)
        elif job.init:
            learner.model.load_weights(checkpoint.load(job.init).weights)
        _announce(job, plan, data, learner, group, reporter)
        with gathering:
            group.from_leader((plan, shape, state.step))
            _get_ready(job, plan, learner, group)
            if learner.micro_tokens * group.size < plan.recipe.batch_tokens:
                reporter.note(f"Accumulating {learner.micro_tokens:,} tokens at a time.")
            if stop.is_set():  # Nothing has been replaced yet, even under --force.
                raise KeyboardInterrupt
            for path in [] if resuming else folder.contents():
                writer.remove(path)
            checkpoint.save_config(job.model, model.config)
            supervisor = Supervisor(job, plan, model, learner, validator, state, reporter)
            if resuming and supervisor.progress < 1:
                reporter.note(f"Resuming from step {state.step:,}.")
            elif resuming and not supervisor.limits.out_of_patience():
                reporter.note("This run has ended. Raise --max-steps or --max-minutes to go on.")
            finished = run_updates(plan, learner, group, state.step, supervisor, stop)
        if finished:
            supervisor.finish()
        else:
            supervisor.interrupt()
        return Outcome(supervisor.saved_step, finished, folder.best())


def follow(job: Job, device: torch.device, group: ProcessGroup, stop: Event) -> None:
    """Followers need the data folder, but get the model from the leader."""
    plan, shape, step = group.from_leader(None)
    data = DataFolder(job.data)
    if data.info.checksum != plan.data_checksum:
        raise NmtError(f"{job.data} on rank {group.rank} differs from rank 0's. Copy it again.")
    learner = build_learner(job, plan, data, device, Reporter(), shape)
    _get_ready(job, plan, learner, group)
    run_updates(plan, learner, group, step, None, stop)


def build_learner(
    job: Job,
    plan: Plan,
    data: DataFolder,
    device: torch.device,
    reporter: Reporter,
    shape: Architecture | None = None,
) -> Learner:
    """With new weights, in `shape` or else in the recipe's."""
    if job.precision == "int8":
        raise NmtError("--precision int8 is for decoding. Train in auto, fp32, bf16 or fp16.")
    precision = hardware.fastest_float(device) if job.precision == "auto" else job.precision
    if device.type == "cpu" and precision not in ("fp32", hardware.fastest_float(device)):
        reporter.warn(f"{precision} is likely to be slower on this CPU than --precision auto.")
    recipe, subwords = plan.recipe, data.subwords()
    sides = data.sentences("source"), data.sentences("target")
    batches = Batches(*sides, subwords, recipe.batch_tokens, plan.seed, recipe.length_band)
    torch.manual_seed(plan.seed)
    if shape is None:
        source_size = len(subwords.source_pieces) if subwords.separate else None
        shape = replace(recipe.architecture(len(subwords.pieces)), source_vocab_size=source_size)
    model = Transformer(shape, recipe.dropout, recipe.initializer)
    return Learner(model.to(device), batches, recipe, precision, reporter)


def as_checkpoint(
    plan: Plan, data: DataFolder, learner: Learner, given: ModelConfig | None = None
) -> Checkpoint:
    least = given.max_source_length if given else _MIN_SOURCE_LENGTH
    longest = max(least, int(learner.batches.source.lengths.max()) - 1)
    info = data.info
    config = ModelConfig(learner.model.shape, info.languages, info.subwords, longest, asdict(plan))
    return Checkpoint(config, learner.model.weights(), learner.batches.subwords)


def _get_ready(job: Job, plan: Plan, learner: Learner, group: ProcessGroup) -> None:
    group.copy_from_leader([learner.optimizer.weights, *learner.optimizer.state.values()])
    if _compiling_pays(plan, learner.device) if job.compile is None else job.compile:
        learner.compile()
    learner.find_micro_batch(group.size, job.micro_batch_tokens)


def _compiling_pays(plan: Plan, device: torch.device) -> bool:
    if device.type != "cuda" or torch.cuda.get_device_capability(device)[0] < 8:
        return False
    if plan.open_ended or plan.recipe.dropout_ramp:  # It may be short, or compile for each rate.
        return False
    steps, minutes = plan.recipe.max_steps or math.inf, plan.max_minutes or math.inf
    return steps >= 5000 and minutes >= 15 and find_spec("triton") is not None


def _announce(
    job: Job,
    plan: Plan,
    data: DataFolder,
    learner: Learner,
    group: ProcessGroup,
    reporter: Reporter,
) -> None:
    recipe = plan.recipe
    why = "" if job.preset else f", chosen for {data.info.pairs['train']:,} pairs on this device"
    what = f"Preset {plan.preset}{why}"
    if plan.init_checksum:
        what = f"Fine-tuning on {data.info.pairs['train']:,} pairs"
        what += "" if plan.preset == FINE_TUNE else f", with the recipe of {plan.preset}"
    reporter.note(
        f"{what}: {recipe.encoder_layers}+{recipe.decoder_layers} layers of "
        f"width {recipe.width}, {learner.optimizer.weights.numel():,} parameters."
    )
    limits = [f"{recipe.max_steps:,} steps"] if recipe.max_steps else []
    limits += [f"{plan.max_minutes:g} min"] if plan.max_minutes else []
    where = (
        f"{group.size} ranks of {learner.device.type}" if group.size > 1 else str(learner.device)
    )
    length = f"for {' or '.join(limits)}" if limits else "until validation stops improving"
    reporter.note(
        f"Training on {where} in {learner.precision} {length}, "
        f"with {recipe.batch_tokens:,} tokens an update."
    )
