"""What a model folder holds, and how its run has gone."""

from pathlib import Path
from typing import Any

from nmt_cli.reporting import Reporter
from nmt_cli.store import checkpoint
from nmt_cli.store.metrics_log import read_validations
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.store.weights_info import as_json, read_weights_info


class ModelInfo:
    def __init__(self, folder: Path, reporter: Reporter) -> None:
        with checkpoint.open_lazily(folder) as model:  # Reading every weight shows any damage.
            self.parameters = sum(array.size for array in model.weights.values())
        self.config = model.config
        self.weights = read_weights_info(folder)
        self.language_codes = list(model.subwords.language_codes)
        self.directions = model.subwords.directions
        self.checkpoints = list(RunFolder(folder).checkpoints())
        self.validations = read_validations(folder, reporter)

    def to_dict(self) -> dict[str, Any]:
        return self.config.to_json() | {
            "parameters": self.parameters,
            "weights": as_json(self.weights),
            "language_codes": self.language_codes,
            "directions": self.directions.to_json(),
            "checkpoints": self.checkpoints,
            "validations": [as_json(row) for row in self.validations],
        }
