"""The folder of a run: its lock, its best model and its checkpoints."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from nmt_cli.errors import DamagedError, NmtError
from nmt_cli.model.architecture import Weights
from nmt_cli.reporting import Record, Reporter
from nmt_cli.store import checkpoint, writer
from nmt_cli.store.checkpoint import CONFIG, SHORTLIST, WEIGHTS, Checkpoint
from nmt_cli.store.metrics_log import METRICS, TENSORBOARD
from nmt_cli.subwords import FILE_NAMES

TRAINER = "trainer.safetensors"
AVERAGE = "average"
RESUMABLE = 3  # The newest checkpoints, which keep the trainer's state.


def facts_of(model: Path) -> Record:
    """The step and the scores of a model. Empty if there is none that opens."""
    try:
        return checkpoint.load_facts(model / WEIGHTS)
    except DamagedError:
        return {}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system holds the lock, so it ends with the process, however that ends."""
        lock = FileLock(self.path / ".lock", timeout=0)
        with writer.writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise NmtError(
                    f"Another nmt train is using {self.path}. "
                    "Wait for it, stop it, or name another folder with --model."
                ) from None
        try:
            for folder in (self.path, self.path / "checkpoints"):
                for leftover in folder.glob(f".*{writer.PARTIAL}"):
                    writer.remove(leftover)
            yield
        finally:
            lock.release()

    def checkpoints(self) -> dict[int, Path]:
        """By step, oldest first."""
        matches = (re.fullmatch(r"step-(\d+)", p.name) for p in self.path.glob("checkpoints/*"))
        return {step: self._checkpoint(step) for step in sorted(int(m[1]) for m in matches if m)}

    def holds_a_model(self) -> bool:
        return (self.path / WEIGHTS).exists() or bool(self.checkpoints())

    def contents(self) -> list[Path]:
        """What is here of the files that a run writes."""
        names = (WEIGHTS, SHORTLIST, METRICS, TENSORBOARD, AVERAGE, *FILE_NAMES, CONFIG)
        paths = [*self.path.glob("checkpoints/step-*"), *(self.path / name for name in names)]
        return [path for path in paths if path.exists()]

    def best(self) -> Record:
        return facts_of(self.path)

    def save(self, model: Checkpoint, facts: Record, tensors: Weights, state: Record) -> None:
        with writer.staged(self._checkpoint(facts["step"])) as aside:
            checkpoint.save(aside, model, facts)
            checkpoint.save_tensors(aside / TRAINER, tensors, state)

    def restore(
        self, shapes: Mapping[str, tuple[int, ...]], reporter: Reporter
    ) -> tuple[Weights, Weights, Record]:
        """The newest whole checkpoint's weights, optimiser tensors of `shapes`, and state."""
        damaged: list[Path] = []
        for path in reversed(self.checkpoints().values()):
            try:
                weights = checkpoint.load(path).weights
                tensors = checkpoint.load_tensors(path / TRAINER, shapes)
            except DamagedError as error:
                reporter.warn(f"Passing over a checkpoint: {error.cause}")
                damaged.append(path)
                continue
            for newer in damaged:  # Out of the way of pruning, which keeps the newest.
                writer.remove(newer.with_suffix(".damaged"))
                newer.rename(newer.with_suffix(".damaged"))
            return weights, tensors, checkpoint.load_facts(path / TRAINER)
        raise NmtError(
            f"{self.path} holds a model, but no whole checkpoint to go on from. "
            "Name another folder with --model, or start again with --force."
        )

    def spaced(self, every: int, count: int) -> list[Path]:
        """The newest checkpoint and the regular ones before it, `count` in all.

        Those that an interruption or the clock caused are left out, so they change no average.
        """
        found = {step: path for step, path in self.checkpoints().items() if step}  # 0 is untrained.
        return [path for step, path in found.items() if step % every == 0 or step == max(found)][
            -count:
        ]

    def prune(self, every: int, count: int) -> None:
        # One more than is averaged, since the newest may be an irregular one.
        wanted = self.spaced(every, count + 1)
        for path in list(self.checkpoints().values())[:-RESUMABLE]:
            writer.remove(path / TRAINER if path in wanted else path)

    def _checkpoint(self, step: int) -> Path:
        return self.path / "checkpoints" / f"step-{step}"
