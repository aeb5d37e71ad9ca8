"""What the user asked for, and the complete plan that follows from it. Free of torch."""

import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from nmt_cli.corpus.folder import DataInfo
from nmt_cli.training import presets
from nmt_cli.training.presets import Recipe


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
    started: float = field(default_factory=time.monotonic)  # The budget counts from here.


@dataclass(frozen=True)
class Plan:
    """Stored in config.json, where it tells the same run from a different one."""

    preset: str
    recipe: Recipe
    max_minutes: float | None
    seed: int
    data_checksum: str

    @property
    def open_ended(self) -> bool:
        return self.recipe.max_steps is None and self.max_minutes is None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return replace(cls(**stored), recipe=Recipe(**stored["recipe"]))

    def differences(self, earlier: Self) -> list[str]:
        """Why this plan cannot continue the run that `earlier` began."""
        found = [] if self.data_checksum == earlier.data_checksum else ["other training data"]
        if self.preset != earlier.preset:
            return [*found, f"--preset {earlier.preset}, not {self.preset}"]
        now, then = (asdict(plan.recipe) | {"seed": plan.seed} for plan in (self, earlier))
        return found + [
            f"--{name.replace('_', '-')} {then[name] if then[name] is not None else 'unset'}"
            for name in now
            if now[name] != then[name] and name not in presets.ADJUSTABLE
        ]


def make_plan(job: Job, data: DataInfo, gpu: bool, earlier: Plan | None, cores: int = 1) -> Plan:
    """A run being resumed keeps its own recipe, whatever the presets have become since."""
    name = job.preset or (earlier.preset if earlier else None)
    name = name or presets.choose_preset(data.pairs["train"], gpu, job.max_minutes, cores)
    minutes = job.max_minutes
    if earlier is None:
        recipe = presets.fitted(name, *data.languages, gpu)
    elif minutes is None and "max_steps" not in job.overrides:
        recipe, minutes = earlier.recipe, earlier.max_minutes
    else:  # New limits replace both of the old.
        recipe = replace(earlier.recipe, max_steps=presets.PRESETS[name].max_steps)
    return Plan(name, replace(recipe, **job.overrides), minutes, job.seed, data.checksum)
