"""A run's metrics.jsonl, and the files of its copy for TensorBoard."""

import codecs
import json
from pathlib import Path

import msgspec

from nmt_cli.reporting import MetricsRow, Reporter, TrainingRow, ValidationRow
from nmt_cli.store import writer
from nmt_cli.store.weights_info import as_json

METRICS = "metrics.jsonl"
TENSORBOARD = "tensorboard"
_MAX_SECONDS = 1e12  # No run is this long, and a much larger figure cannot be shown as a time.


def read_metrics(folder: Path, reporter: Reporter | None = None) -> list[MetricsRow]:
    """Return the rows that can be read, and warn `reporter` of any others."""
    return [row for _, row in _read(folder / METRICS, reporter or Reporter()) if row]


def read_validations(folder: Path, reporter: Reporter | None = None) -> list[ValidationRow]:
    return [row for row in read_metrics(folder, reporter) if isinstance(row, ValidationRow)]


def our_event_files(folder: Path) -> list[Path]:
    """TensorBoard's files do not say who wrote them, but ours begin with these figures."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(4096)
        return all(name in start for name in (b"epoch", b"learning_rate", b"tokens_per_second"))

    paths = (folder / TENSORBOARD).glob("events.out.tfevents.*")
    return [path for path in paths if path.is_file() and is_ours(path)]


class MetricsLog:
    def __init__(self, folder: Path, step: int, reporter: Reporter) -> None:
        """Open the log of a run that goes on from `step`, and drop the rows of later steps."""
        self.path = folder / METRICS
        lines = _read(self.path, reporter)
        kept = [(line, row) for line, row in lines if row is None or row.step <= step]
        with writer.staged(self.path) as aside:
            aside.write_bytes(b"".join(line + b"\n" for line, _ in kept))
        reporter.history([row for _, row in kept if isinstance(row, ValidationRow)])

    def append(self, row: MetricsRow) -> None:
        with writer.writing(self.path), self.path.open("ab") as file:
            file.write(json.dumps(as_json(row), ensure_ascii=False).encode() + b"\n")


def _read(path: Path, reporter: Reporter) -> list[tuple[bytes, MetricsRow | None]]:
    """Return each line with its row, or with None if it is not a row."""
    lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).split(b"\n") if path.is_file() else []
    found: list[tuple[bytes, MetricsRow | None]] = []
    faults = []
    for number, line in enumerate(lines, 1):
        try:
            found.append((line, _parse(line)))
        except (ValueError, RecursionError) as error:
            # A last line with no line end is being written, or was when the run was killed.
            if line.strip() and number < len(lines):
                found.append((line, None))
                faults.append(f"{path}, line {number} is not a row of metrics ({error}).")
    if faults:
        others = f", with {len(faults) - 1:,} more" if len(faults) > 1 else ""
        reporter.warn(f"{faults[0]} It is left out{others}.")
    return found


def _parse(line: bytes) -> MetricsRow:
    fields = msgspec.json.decode(line, type=dict)
    kind: type[MetricsRow] = ValidationRow if "valid_bleu" in fields else TrainingRow
    row = msgspec.convert(fields, kind)
    if not 0 <= row.seconds < _MAX_SECONDS:
        raise ValueError("`seconds` is out of range")
    return row
