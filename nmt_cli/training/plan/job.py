"""What the user asked for, and the complete plan that follows from it."""

import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from nmt_cli.errors import NmtError, option
from nmt_cli.model.architecture import SIZES, Architecture
from nmt_cli.store.checkpoint import weights_checksum
from nmt_cli.store.data_folder import DataInfo
from nmt_cli.store.training_record import Plan
from nmt_cli.training.plan import presets

DEFAULT_SEED = 1
# These may change when a run is resumed.
_ADJUSTABLE = "max_steps", "valid_every", "save_every", "average", "patience", "metric", "fit_after"


@dataclass(frozen=True)
class TrainingJob:
    data: Path
    model: Path
    preset: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)  # They replace the preset's values.
    max_minutes: float | None = None
    seed: int | None = None  # None is the seed of the run that is resumed, or else the default.
    device: str = "auto"
    devices: int = 1
    precision: str = "auto"
    threads: int | None = None
    micro_batch_tokens: int | None = None
    compile: bool | None = None
    tensorboard: bool = False
    force: bool = False
    init: Path | None = None
    started: float = field(default_factory=time.monotonic)  # The budget counts from here.


def differences(plan: Plan, earlier: Plan) -> list[str]:
    """List the reasons why `plan` cannot continue the run that `earlier` began."""
    found = [] if plan.data_checksum == earlier.data_checksum else ["other training data"]
    if plan.init_checksum != earlier.init_checksum:
        found.append(f"{'another' if earlier.init_checksum else 'no'} {option('init')}")
    if plan.preset != earlier.preset:
        return [*found, f"{option('preset', earlier.preset)}, not {plan.preset}"]
    now, then = (asdict(each.recipe) | {"seed": each.seed} for each in (plan, earlier))
    return found + [
        f"{option(name)} unset" if then[name] is None else option(name, then[name])
        for name in now
        if now[name] != then[name] and name not in _ADJUSTABLE
    ]


def make_plan(
    job: TrainingJob,
    data: DataInfo,
    gpu: bool,
    earlier: Plan | None,
    cores: int = 1,
    initial: Architecture | None = None,
) -> Plan:
    """`initial` is the model that is fine-tuned or resumed. A run keeps its seed and recipe."""
    name = job.preset or (earlier and earlier.preset) or (initial and presets.FINE_TUNE)
    real = sum(each.pairs for each in data.sections["train"] if not each.synthetic)
    rare_tokens = real >= presets.LARGE_CORPUS or data.multilingual
    if not name:
        name = presets.choose_preset(data.pairs["train"], rare_tokens, gpu, job.max_minutes, cores)
        if name == "mini" and job.overrides.keys() & {"width", "heads"}:
            name = "tiny"  # Its width and heads are powers of two, which suit the user's own.
    given = (asdict(earlier.recipe) if earlier else _sizes(job, initial)) | job.overrides
    if initial and name == presets.FINE_TUNE:
        tokens = max(data.tokens.values())
        recipe = presets.fine_tuning(initial, tokens, given.get("batch_tokens"), gpu)
    else:
        recipe = presets.recipe_for(name, *data.languages, gpu)
        if rare_tokens and name in ("tiny", "mini", "small"):
            recipe = presets.for_rare_tokens(recipe)
    minutes = job.max_minutes
    if earlier and minutes is None and "max_steps" not in job.overrides:
        minutes = earlier.max_minutes
    elif earlier:  # New limits replace both of the old.
        given["max_steps"] = job.overrides.get("max_steps", recipe.max_steps)
    seed, init = (earlier.seed, earlier.init_checksum) if earlier else (DEFAULT_SEED, None)
    seed = seed if job.seed is None else job.seed
    init = weights_checksum(job.init) if job.init else init
    return Plan(name, replace(recipe, **given), minutes, seed, data.checksum, init)


def _sizes(job: TrainingJob, initial: Architecture | None) -> dict[str, Any]:
    sizes = {name: getattr(initial, name) for name in SIZES} if initial else {}
    for name, size in sizes.items():
        if job.overrides.get(name, size) != size:
            raise NmtError(
                f"{job.init} has {option(name, size)}, and {option('init')} keeps its shape."
            )
    return sizes
