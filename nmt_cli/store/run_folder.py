"""The folder of a run: its locks, its best model and its checkpoints.

The folder may hold anyone's files. So nothing here removes or replaces a folder whole: it writes
and deletes single files, and only those that can be shown to be ours.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from nmt_cli.errors import NmtError, option
from nmt_cli.model.architecture import Weights
from nmt_cli.reporting import ValidationResult, WeightsInfo
from nmt_cli.store import checkpoint, writer
from nmt_cli.store.checkpoint import ADJUSTMENT, CONFIG, SHORTLIST, WEIGHTS, Checkpoint
from nmt_cli.store.metrics_log import METRICS, TENSORBOARD, our_event_files
from nmt_cli.store.weights_info import as_json, quality, read_weights_info
from nmt_cli.subwords import FILE_NAMES, file_names

CHECKPOINTS = "checkpoints"
TRAINER = "trainer.safetensors"
AVERAGE = "average"
RESUMABLE = 3  # This many checkpoints keep the trainer's state.

_MODEL_FILES = (TRAINER, WEIGHTS, ADJUSTMENT, SHORTLIST, *FILE_NAMES, CONFIG)
_STEP = re.compile(r"step-(0|[1-9][0-9]*)")
_DAMAGED = re.compile(r"step-[0-9]+\.damaged(-[0-9]+)?")
_TRAINING_LOCK, _PRUNING_LOCK = ".nmt-train.lock", ".nmt-prune.lock"


class TrainerFile(NamedTuple):
    """What resuming needs beside the weights."""

    tensors: Weights
    state: Mapping[str, Any]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. If nothing is written meanwhile, no trace is left."""
        with ExitStack() as stack:
            with writer.writing(self.path):
                for folder in reversed([self.path, *self.path.parents]):
                    if not folder.is_dir():
                        folder.mkdir(exist_ok=True)
                        stack.callback(_remove_if_empty, folder)
                remedy = f"Wait for it, stop it, or name another folder with {option('model')}."
                busy = f"Another nmt train is using {self.path}. {remedy}"
                stack.enter_context(writer.locked(self.path / _TRAINING_LOCK, busy))
            yield

    @contextmanager
    def pruning_paused(self) -> Iterator[None]:
        """Keep a run that is training here from deleting checkpoints while they are read."""
        with ExitStack() as stack:
            if (self.path / CHECKPOINTS).is_dir():
                with suppress(OSError):  # A read-only folder can still be read.
                    stack.enter_context(writer.locked(self.path / _PRUNING_LOCK))
            yield

    def checkpoints(self) -> dict[int, Path]:
        """Return the checkpoints that nmt wrote, by step, oldest first."""
        return {step: path for step, path in self._step_folders().items() if _our_files(path)}

    def best(self) -> WeightsInfo | None:
        return read_weights_info(self.path)

    def holds_a_model(self) -> bool:
        return self.path / WEIGHTS in _our_files(self.path) or bool(self.checkpoints())

    def in_the_way(self, subwords: str, last_step: int | None, averaging: bool) -> list[Path]:
        """List other programs' files where a run with that kind of subwords would write."""
        folders = [self.path, *([self.path / AVERAGE] if averaging else [])]
        folders += [p for step, p in self._step_folders().items() if step <= (last_step or step)]
        needed = [self.path / CHECKPOINTS, *folders]
        found = [path for path in needed if os.path.lexists(path) and not path.is_dir()]
        for folder in folders:
            ours = _our_files(folder)
            paths = [folder / name for name in _model_files(subwords)]
            found += [path for path in reversed(paths) if path.exists() and path not in ours]
        if (self.path / METRICS).exists() and not self._our_logs():
            found.append(self.path / METRICS)
        return found

    def delete_run(self) -> None:
        """Delete our files. The config goes last, so that an interruption leaves them known."""
        if logs := self._our_logs():
            for path in logs:
                path.unlink(missing_ok=True)
            if len(logs) > 1:
                _remove_if_empty(self.path / TENSORBOARD)
        damaged = (p for p in (self.path / CHECKPOINTS).glob("*") if _DAMAGED.fullmatch(p.name))
        for folder in [*self.checkpoints().values(), *damaged, self.path / AVERAGE]:
            _delete_model(folder)
        for path in _our_files(self.path):
            path.unlink()

    def sweep(self) -> None:
        """Remove what was half written when a run was killed."""
        writer.sweep(self.path, {*_MODEL_FILES, METRICS, AVERAGE}.__contains__)
        writer.sweep(self.path / CHECKPOINTS, _STEP.fullmatch)

    def save_checkpoint(
        self, model: Checkpoint, info: WeightsInfo, trainer: TrainerFile | None
    ) -> None:
        _write_model(self.path / CHECKPOINTS / f"step-{info.step}", model, info, trainer)

    def save_average(self, model: Checkpoint, info: WeightsInfo) -> None:
        _write_model(self.path / AVERAGE, model, info)

    def save_best(self, model: Checkpoint, info: WeightsInfo) -> None:
        checkpoint.save(self.path, model, as_json(info))

    def save_if_best(self, model: Checkpoint, info: WeightsInfo) -> None:
        """Until there has been a validation, the newest model counts as the best."""
        best = self.best()
        if not isinstance(best, ValidationResult) or quality(info) > quality(best):
            self.save_best(model, info)

    def rewind(self, step: int) -> None:
        """Clear the checkpoints after `step`, which the run is about to write again."""
        for path in (path for later, path in self.checkpoints().items() if later > step):
            if (path / TRAINER).exists():  # Resuming passed over it, so it is damaged.
                path.rename(writer.unused_path(path.with_suffix(".damaged")))
            else:
                _delete_model(path)

    def upgrade(self, adjustment: NDArray[Any] | None) -> None:
        """Rewrite the run's models in today's format version, which stores the logit adjustment."""
        for folder in [self.path.resolve(), *self.checkpoints().values(), self.path / AVERAGE]:
            if not folder.is_symlink():
                with suppress(NmtError):  # It is missing, damaged or read-only.
                    checkpoint.save_config(folder, checkpoint.load_config(folder))
                    if adjustment is not None and not (folder / ADJUSTMENT).exists():
                        checkpoint.save_adjustment(folder, adjustment)

    def to_average(self, every: int, count: int) -> list[Path]:
        """Return the newest checkpoint and the regular ones before it, `count` in all.

        Those that an interruption or the clock caused are left out, so they change no average.
        """
        found = {step: path for step, path in self.checkpoints().items() if step}  # 0 is untrained.
        regular = [path for step, path in found.items() if step % every == 0 or step == max(found)]
        return regular[-count:]

    def prune(self, every: int, count: int) -> None:
        """Delete what resuming and averaging do not need, unless `nmt average` is reading."""
        with suppress(NmtError), writer.locked(self.path / _PRUNING_LOCK, "It is being read."):
            # Keep one more than is averaged, since the newest may be an irregular one.
            averaged, paths = self.to_average(every, count + 1), self.checkpoints().values()
            resumable = [path for path in paths if (path / TRAINER).exists()][-RESUMABLE:]
            for path in (path for path in paths if path not in resumable):
                if path in averaged and not path.is_symlink():
                    (path / TRAINER).unlink(missing_ok=True)
                elif path not in averaged:
                    _delete_model(path)

    def _step_folders(self) -> dict[int, Path]:
        matches = ((_STEP.fullmatch(p.name), p) for p in (self.path / CHECKPOINTS).glob("*"))
        return dict(sorted((int(match[1]), path) for match, path in matches if match))

    def _our_logs(self) -> list[Path]:
        if not (_our_files(self.path) or self.checkpoints()):
            return []
        return [self.path / METRICS, *our_event_files(self.path)]


def _our_files(folder: Path) -> list[Path]:
    """List the files of the model in `folder`, its config last, if nmt wrote that model.

    The config shows it. If the config is lost or damaged, the step stored with the weights does.
    """
    names: Iterable[str]
    try:
        config = json.loads((folder / CONFIG).read_bytes())
    except (OSError, ValueError, RecursionError):
        names = _MODEL_FILES if (folder / WEIGHTS).is_file() and read_weights_info(folder) else ()
    else:
        match config:
            case {"format_version": int(), "architecture": {}, "subwords": {"kind": str(kind)}}:
                names = _model_files(kind)
            case _:
                names = ()
    return [folder / name for name in names if (folder / name).is_file()]


def _model_files(subwords: str) -> list[str]:
    return [TRAINER, WEIGHTS, ADJUSTMENT, SHORTLIST, *file_names(subwords), CONFIG]


def _write_model(
    folder: Path, model: Checkpoint, info: WeightsInfo, trainer: TrainerFile | None = None
) -> None:
    """A new folder appears whole. One that exists is written file by file, to spare the others."""
    with ExitStack() as stack:
        ours = _our_files(folder)
        paths = (folder / name for name in _model_files(model.config.subwords["kind"]))
        if foreign := [path for path in paths if path.exists() and path not in ours]:
            raise NmtError(f"{foreign[-1]} is not nmt's. Move it, and run the same command again.")
        if not folder.exists():
            folder = stack.enter_context(writer.new_folder(folder))
        elif not ours:
            checkpoint.save_config(folder, model.config)  # The config marks the rest as ours.
        checkpoint.save(folder, model, as_json(info))
        if trainer:
            checkpoint.save_tensors(folder / TRAINER, trainer.tensors, trainer.state)


def _delete_model(folder: Path) -> None:
    if not (files := _our_files(folder)):
        return
    if folder.is_symlink():  # What it points to is not this run's to delete.
        folder.unlink()
        return
    writer.sweep(folder, _MODEL_FILES.__contains__)
    for path in files:
        path.unlink()
    _remove_if_empty(folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
