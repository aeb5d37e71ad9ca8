"""metrics.jsonl, and its optional copy for TensorBoard."""

import json
from importlib.util import find_spec
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.reporting import Record
from nmt_cli.store import writer

METRICS = "metrics.jsonl"
TENSORBOARD = "tensorboard"


def read_metrics(folder: Path) -> list[Record]:
    if not (folder / METRICS).is_file():
        return []
    records = []
    for line in (folder / METRICS).read_bytes().split(b"\n"):
        try:
            records.append(json.loads(line))
        except ValueError:  # The last line, if the run was killed while writing it.
            continue
    return records


def require_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise NmtError("--tensorboard needs an extra package: pip install tensorboard")


class MetricsLog:
    def __init__(self, folder: Path, step: int, tensorboard: bool) -> None:
        """Open the log of a run that goes on from `step`, and forget what came after it."""
        self.path = folder / METRICS
        self.earlier = [record for record in read_metrics(folder) if record["step"] <= step]
        with writer.staged(self.path) as aside:
            aside.write_bytes(b"".join(map(_line, self.earlier)))
        self.board = None
        if tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.board = SummaryWriter(str(folder / TENSORBOARD), purge_step=step + 1)

    def append(self, record: Record) -> None:
        with writer.writing(self.path), self.path.open("ab") as file:
            file.write(_line(record))
        if self.board:
            for name, value in record.items():
                if isinstance(value, float):
                    self.board.add_scalar(name, value, record["step"])
            self.board.flush()


def _line(record: Record) -> bytes:
    return json.dumps(record, ensure_ascii=False).encode() + b"\n"
