"""What a job starts from: nothing, a model to fine-tune, or its own last checkpoint."""

import hashlib
import shlex
from pathlib import Path
from typing import NamedTuple

from nmt_cli.errors import DamagedError, NmtError
from nmt_cli.store import checkpoint, manifest
from nmt_cli.store.checkpoint import ModelConfig
from nmt_cli.store.data_folder import MANIFEST, DataInfo
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.training.plan.job import Job, Origin, Plan, make_plan

_INSTEAD = "Name another folder with --model, or replace it with --force."


class Start(NamedTuple):
    plan: Plan
    resuming: bool
    config: ModelConfig | None  # Of the model that is resumed or fine-tuned.


def check_folders(job: Job) -> None:
    """Before anything is written in the run's folder, even its lock."""
    if (job.model / MANIFEST).exists():
        raise NmtError(f"{job.model} is a data folder. Name another folder with --model.")
    if job.init:
        init, model = job.init.resolve(), job.model.resolve()
        if init.is_relative_to(model) or model.is_relative_to(init):
            raise NmtError(
                f"Training in {job.model} could overwrite {job.init}, the model to start from. "
                "Name a new folder beside it with --model."
            )


def find_start(job: Job, data: DataInfo, gpu: bool, cores: int) -> Start:
    config, origin = _initial_model(job.init, job.data, data) if job.init else (None, None)
    folder = RunFolder(job.model)
    if job.force or not folder.holds_a_model():
        if not job.force and (present := folder.contents()):
            try:
                checkpoint.load_config(job.model)  # Then they are of a run that saved nothing.
            except DamagedError:
                raise NmtError(f"Training would overwrite {present[-1]}. {_INSTEAD}") from None
        return Start(make_plan(job, data, gpu, None, cores, origin), False, config)

    config = checkpoint.load_config(job.model)
    if "imported_from" in config.training:
        raise NmtError(
            f"{job.model} holds an imported model. To fine-tune it, name it with --init, and a "
            "new folder with --model."
        )
    if config.subwords != data.subwords:
        raise NmtError(
            f"{job.model} was trained with another vocabulary than {job.data}'s. {_INSTEAD}"
        )
    with manifest.reading(job.model / checkpoint.CONFIG, _INSTEAD):
        earlier = Plan.from_dict(config.training)
    plan = make_plan(job, data, gpu, earlier, cores, origin)
    if differences := plan.differences(earlier):
        raise NmtError(
            f"{job.model} holds a different run, with {'; '.join(differences)}. {_INSTEAD}"
        )
    return Start(plan, True, config)


def check_vocabulary(model: Path, config: ModelConfig, data_path: Path, data: DataInfo) -> None:
    if config.subwords != data.subwords:
        options = shlex.join(["--reuse", str(model), "--data", str(data_path), "--force"])
        raise NmtError(
            f"{data_path} was prepared with another vocabulary than {model}'s. "
            f"Prepare it again: nmt preprocess CORPUS {options}"
        )


def _initial_model(init: Path, data_path: Path, data: DataInfo) -> tuple[ModelConfig, Origin]:
    config = checkpoint.load_config(init, "--init")
    check_vocabulary(init, config, data_path, data)
    weights = init / checkpoint.WEIGHTS
    with manifest.reading(weights, "Name another model with --init."), weights.open("rb") as file:
        return config, Origin(config.architecture, hashlib.file_digest(file, "sha256").hexdigest())
