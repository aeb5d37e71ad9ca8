"""What a model folder holds, and how its run has gone. Free of torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from nmt_cli.reporting import Facts, Reporter, ValidationRow
from nmt_cli.store import checkpoint
from nmt_cli.store.checkpoint import ModelConfig
from nmt_cli.store.facts import as_json, read_facts
from nmt_cli.store.metrics_log import read_validations
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.subwords.directions import Directions
from nmt_cli.training.plan.job import Plan
from nmt_cli.training.run.restore import stored_plan


@dataclass(frozen=True)
class ModelInfo:
    config: ModelConfig
    plan: Plan | None  # None for an imported model, like `weights`.
    parameters: int
    weights: Facts | None
    language_codes: list[str]
    directions: Directions
    shortlist: bool
    checkpoints: list[int]
    validations: list[ValidationRow]

    @classmethod
    def read(cls, folder: Path, reporter: Reporter) -> Self:
        """It reads every weight, so that damage shows."""
        with checkpoint.open_lazily(folder) as model:
            parameters = sum(array.size for array in model.weights.values())
        return cls(
            config=model.config,
            plan=stored_plan(folder, model.config),
            parameters=parameters,
            weights=read_facts(folder),
            language_codes=list(model.subwords.language_codes),
            directions=model.subwords.directions,
            shortlist=(folder / checkpoint.SHORTLIST).exists(),
            checkpoints=list(RunFolder(folder).checkpoints()),
            validations=read_validations(folder, reporter),
        )

    def to_dict(self) -> dict[str, Any]:
        """The config's keys, which include the plan, and then the others."""
        return asdict(self.config) | {
            "parameters": self.parameters,
            "weights": as_json(self.weights),
            "language_codes": self.language_codes,
            "directions": self.directions.to_json(),
            "shortlist": self.shortlist,
            "checkpoints": self.checkpoints,
            "validations": [as_json(row) for row in self.validations],
        }
