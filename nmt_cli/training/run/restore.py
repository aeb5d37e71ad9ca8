"""What a job starts from: nothing, a model to fine-tune, or its own last checkpoint.

Nothing here writes, so a job that is refused changes nothing.
"""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from nmt_cli.errors import DamagedError, NmtError, option
from nmt_cli.model.architecture import Weights
from nmt_cli.reporting import Reporter
from nmt_cli.store import checkpoint, manifest, migration
from nmt_cli.store.checkpoint import ModelConfig
from nmt_cli.store.data_folder import MANIFEST, DataFolder
from nmt_cli.store.run_folder import TRAINER, RunFolder
from nmt_cli.store.training_record import Plan
from nmt_cli.subwords.extension import extends
from nmt_cli.training.plan.growth import grown_shape
from nmt_cli.training.plan.job import TrainingJob, differences, make_plan
from nmt_cli.training.plan.state import RunState


class StartingPoint(NamedTuple):
    plan: Plan
    resuming: bool
    config: ModelConfig | None  # It belongs to the model that is resumed or fine-tuned.


def check_folders(job: TrainingJob) -> None:
    """Check what must hold before the run's folder is even locked."""
    if (job.model / MANIFEST).exists():
        raise NmtError(f"{job.model} is a data folder. Name another folder with {option('model')}.")
    init, model = job.init and job.init.resolve(), job.model.resolve()
    if init and (init.is_relative_to(model) or model.is_relative_to(init)):
        raise NmtError(
            f"Training in {job.model} could overwrite {job.init}, the model to start from. "
            f"Name a new folder beside it with {option('model')}."
        )


def find_start(job: TrainingJob, data_folder: DataFolder, gpu: bool, cores: int) -> StartingPoint:
    config = _initial_config(job.init, data_folder) if job.init else None
    data, folder, earlier = data_folder.info, RunFolder(job.model), None
    if not job.force and folder.holds_a_model():
        config = checkpoint.load_config(job.model)
        earlier = config.training.plan
        if earlier is None:
            raise _cannot_resume(job.model, "holds an imported model")
        if config.subwords != data.subwords:
            cause = f"was trained with another vocabulary than {job.data}'s"
            raise _cannot_resume(job.model, cause)
    plan = make_plan(job, data, gpu, earlier, cores, config.architecture if config else None)
    if earlier and (changed := differences(plan, earlier)):
        raise _cannot_resume(job.model, f"holds a different run, with {'; '.join(changed)}")
    recipe = plan.recipe
    if foreign := folder.in_the_way(data.subwords["kind"], recipe.max_steps, recipe.average > 1):
        raise NmtError(
            f"Training would overwrite {foreign[0]}, which is not part of a model that nmt wrote. "
            f"Move it, or name another folder with {option('model')}."
        )
    return StartingPoint(plan, earlier is not None, config)


def last_checkpoint(
    folder: RunFolder, shapes: Mapping[str, tuple[int, ...]], reporter: Reporter
) -> tuple[Weights, Weights, RunState]:
    """Return the newest whole checkpoint's weights, optimiser tensors and state."""
    for path in reversed(folder.checkpoints().values()):
        if not (path / TRAINER).exists():
            reporter.note(f"Passing over {path}, which has no {TRAINER}.")
            continue
        try:
            with manifest.reading(path / TRAINER, ""):
                fields = checkpoint.load_facts(path / TRAINER)
                migration.upgrade_run_state(fields)
                state = msgspec.convert(fields, RunState)
            weights = checkpoint.load(path).weights
            return weights, checkpoint.load_tensors(path / TRAINER, shapes), state
        except DamagedError as error:
            reporter.warn(f"Passing over a checkpoint: {error.cause}")
    raise _cannot_resume(folder.path, "holds a model, but no whole checkpoint to go on from")


def check_vocabulary(model: Path, config: ModelConfig, data: DataFolder) -> None:
    """The data must have the model's subwords, to which `preprocess` may have added tokens."""
    same = config.subwords == data.info.subwords
    if not same and not extends(data.subwords(), checkpoint.subwords_of(model, config)):
        options = shlex.join(["--reuse", str(model), "--data", str(data.path), "--force"])
        raise NmtError(
            f"{data.path} was prepared with another vocabulary than {model}'s. "
            f"Prepare it again: nmt preprocess CORPUS {options}"
        )


def _initial_config(init: Path, data: DataFolder) -> ModelConfig:
    config = checkpoint.load_config(init, "init")
    check_vocabulary(init, config, data)
    return replace(config, architecture=grown_shape(config.architecture, data.subwords()))


def _cannot_resume(model: Path, cause: str) -> NmtError:
    return NmtError(
        f"{model} {cause}. Name a new folder with {option('model')}, and add "
        f"{option('init', str(model))} to train on from this model's weights. "
        f"Or replace it with {option('force', True)}."
    )
