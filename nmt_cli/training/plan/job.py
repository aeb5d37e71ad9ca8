"""What the user asked for, and the complete plan that follows from it. Free of torch."""

import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from nmt_cli.errors import NmtError
from nmt_cli.model.architecture import SIZES, Architecture
from nmt_cli.store.data_folder import DataInfo
from nmt_cli.training.plan import presets
from nmt_cli.training.plan.presets import Recipe


@dataclass(frozen=True)
class Job:
    data: Path
    model: Path
    preset: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)  # Of the preset's values.
    max_minutes: float | None = None
    seed: int = 1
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


@dataclass(frozen=True)
class Plan:
    """Stored in config.json, where it tells the same run from a different one."""

    preset: str
    recipe: Recipe
    max_minutes: float | None
    seed: int
    data_checksum: str
    init_checksum: str | None = None  # Of the weights that are fine-tuned.

    @property
    def open_ended(self) -> bool:
        return self.recipe.max_steps is None and self.max_minutes is None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return replace(cls(**stored), recipe=Recipe(**stored["recipe"]))

    def differences(self, earlier: Self) -> list[str]:
        """Why this plan cannot continue the run that `earlier` began."""
        found = [] if self.data_checksum == earlier.data_checksum else ["other training data"]
        if self.init_checksum != earlier.init_checksum:
            found.append("another --init" if earlier.init_checksum else "no --init")
        if self.preset != earlier.preset:
            return [*found, f"--preset {earlier.preset}, not {self.preset}"]
        now, then = (asdict(plan.recipe) | {"seed": plan.seed} for plan in (self, earlier))
        return found + [
            f"--{name.replace('_', '-')} {then[name] if then[name] is not None else 'unset'}"
            for name in now
            if now[name] != then[name] and name not in presets.ADJUSTABLE
        ]


class Origin(NamedTuple):
    """The model that `--init` names."""

    architecture: Architecture
    checksum: str


def make_plan(
    job: Job,
    data: DataInfo,
    gpu: bool,
    earlier: Plan | None,
    cores: int = 1,
    origin: Origin | None = None,
) -> Plan:
    """A run being resumed keeps its own recipe, whatever the presets have become since."""
    name = job.preset or (earlier.preset if earlier else presets.FINE_TUNE if origin else None)
    name = name or presets.choose_preset(data.pairs["train"], gpu, job.max_minutes, cores)
    given = (asdict(earlier.recipe) if earlier else _sizes(job, origin)) | job.overrides
    if name == presets.FINE_TUNE:
        tokens = max(data.tokens.values())
        recipe = presets.fine_tuning(given["width"], tokens, given.get("batch_tokens"), gpu)
    else:
        recipe = presets.fitted(name, *data.languages, gpu)
    minutes = job.max_minutes
    if earlier and minutes is None and "max_steps" not in job.overrides:
        minutes = earlier.max_minutes
    elif earlier:  # New limits replace both of the old.
        given["max_steps"] = job.overrides.get("max_steps", recipe.max_steps)
    init = origin.checksum if origin else earlier.init_checksum if earlier else None
    return Plan(name, replace(recipe, **given), minutes, job.seed, data.checksum, init)


def _sizes(job: Job, origin: Origin | None) -> dict[str, Any]:
    sizes = {name: getattr(origin.architecture, name) for name in SIZES} if origin else {}
    for name, size in sizes.items():
        if job.overrides.get(name, size) != size:
            option = f"--{name.replace('_', '-')}"
            raise NmtError(f"{job.init} has {option} {size}, and --init keeps its shape.")
    return sizes
