"""A copy of the metrics for TensorBoard, which is an optional package."""

from pathlib import Path

from nmt_cli.reporting import MetricsRow
from nmt_cli.store.metrics_log import TENSORBOARD


class TensorBoardLog:
    def __init__(self, folder: Path, step: int) -> None:
        """Open the log of a run that goes on from `step`. TensorBoard hides any later events."""
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder / TENSORBOARD), purge_step=step + 1)

    def append(self, row: MetricsRow) -> None:
        for name, value in vars(row).items():
            if isinstance(value, float):
                self._writer.add_scalar(name, value, row.step)
        for direction, scores in (getattr(row, "directions", None) or {}).items():
            for name, value in vars(scores).items():
                self._writer.add_scalar(f"valid_{name}/{direction}", value, row.step)
        self._writer.flush()
