"""Setting a run up: new or resumed, as the leader or as one of its followers."""

import math
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from threading import Event

import torch

from nmt_cli import checkpoint, hardware, storage
from nmt_cli.checkpoint import Checkpoint, ModelConfig
from nmt_cli.corpus.folder import DataFolder
from nmt_cli.errors import NmtError
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Transformer
from nmt_cli.reporting import Record, Reporter
from nmt_cli.training.batches import Batches
from nmt_cli.training.learner import Learner
from nmt_cli.training.loop import run_updates
from nmt_cli.training.metrics_log import require_tensorboard
from nmt_cli.training.plan import Job, Plan
from nmt_cli.training.presets import FINE_TUNE
from nmt_cli.training.run_folder import RunFolder
from nmt_cli.training.start import check_folders, find_start
from nmt_cli.training.state import State
from nmt_cli.training.supervisor import Supervisor
from nmt_cli.training.team import Team
from nmt_cli.training.validation import Validator

_MIN_SOURCE_LENGTH = 64  # However short the training sources, lines up to this stay whole.


@dataclass(frozen=True)
class Outcome:
    step: int
    finished: bool  # False after an interruption.
    best: Record


def lead(
    job: Job,
    device: torch.device,
    team: Team,
    gathering: AbstractContextManager[None],
    stop: Event,
    reporter: Reporter,
) -> Outcome:
    """`gathering` brings the team together. It is entered once the job is known to be sound."""
    data, folder = DataFolder(job.data), RunFolder(job.model)
    if job.tensorboard:
        require_tensorboard()
    check_folders(job)
    with folder.locked():
        cores = torch.get_num_threads() * team.size
        plan, resuming, given = find_start(job, data.info, device.type == "cuda", cores)
        shape = given.architecture if given else None
        learner = build_learner(job, plan, data, device, reporter, shape)
        model = as_checkpoint(plan, data, learner, given)
        validator, state = Validator(data, learner, reporter), State()
        if resuming:
            state = State(**folder.restore(model, learner.optimizer.state, reporter))
        elif job.init:
            learner.model.load_state_dict(checkpoint.load(job.init).model.state_dict())
        _announce(job, plan, data, learner, team, reporter)
        with gathering:
            team.from_leader((plan, shape, state.step))
            _get_ready(job, plan, learner, team)
            if learner.micro_tokens * team.size < plan.recipe.batch_tokens:
                reporter.note(f"Accumulating {learner.micro_tokens:,} tokens at a time.")
            if stop.is_set():  # Nothing has been replaced yet, even under --force.
                raise KeyboardInterrupt
            for path in [] if resuming else folder.contents():
                storage.remove(path)
            checkpoint.save_config(job.model, model.config)
            supervisor = Supervisor(job, plan, model, learner, validator, state, reporter)
            if resuming and supervisor.progress < 1:
                reporter.note(f"Resuming from step {state.step:,}.")
            elif resuming and not supervisor.limits.out_of_patience():
                reporter.note("This run has ended. Raise --max-steps or --max-minutes to go on.")
            finished = run_updates(plan, learner, team, state.step, supervisor, stop)
        if finished:
            supervisor.finish()
        else:
            supervisor.interrupt()
        return Outcome(supervisor.saved_step, finished, folder.best())


def follow(job: Job, device: torch.device, team: Team, stop: Event) -> None:
    """Followers need the data folder, but get the model from the leader."""
    plan, shape, step = team.from_leader(None)
    data = DataFolder(job.data)
    if data.info.checksum != plan.data_checksum:
        raise NmtError(f"{job.data} on rank {team.rank} differs from rank 0's. Copy it again.")
    learner = build_learner(job, plan, data, device, Reporter(), shape)
    _get_ready(job, plan, learner, team)
    run_updates(plan, learner, team, step, None, stop)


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
    return Checkpoint(config, learner.model, learner.batches.subwords)


def _get_ready(job: Job, plan: Plan, learner: Learner, team: Team) -> None:
    team.copy_from_leader([learner.optimizer.weights, *learner.optimizer.state.values()])
    if _compiling_pays(plan, learner.device) if job.compile is None else job.compile:
        learner.compile()
    learner.find_micro_batch(team.size, job.micro_batch_tokens)


def _compiling_pays(plan: Plan, device: torch.device) -> bool:
    if device.type != "cuda" or torch.cuda.get_device_capability(device)[0] < 8:
        return False
    if plan.open_ended or plan.recipe.dropout_ramp:  # It may be short, or compile for each rate.
        return False
    steps, minutes = plan.recipe.max_steps or math.inf, plan.max_minutes or math.inf
    return steps >= 5000 and minutes >= 15 and find_spec("triton") is not None


def _announce(
    job: Job, plan: Plan, data: DataFolder, learner: Learner, team: Team, reporter: Reporter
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
    where = f"{team.size} ranks of {learner.device.type}" if team.size > 1 else str(learner.device)
    length = f"for {' or '.join(limits)}" if limits else "until validation stops improving"
    reporter.note(
        f"Training on {where} in {learner.precision} {length}, "
        f"with {recipe.batch_tokens:,} tokens an update."
    )
