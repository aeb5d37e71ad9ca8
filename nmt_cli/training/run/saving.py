"""Writing checkpoints without keeping a GPU waiting for the disk."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import asdict
from functools import partial

import torch
from torch import Tensor

from nmt_cli.model.architecture import Weights
from nmt_cli.reporting import WeightsInfo
from nmt_cli.store.checkpoint import Checkpoint, ModelConfig
from nmt_cli.store.run_folder import RunFolder, TrainerFile
from nmt_cli.training.plan.state import RunState
from nmt_cli.training.update.learner import Learner


def writes_in_background(device: torch.device) -> bool:
    """On a CPU, that would cost a copy of every tensor and a core that the updates are using."""
    return device.type != "cpu"


class Saver:
    """At most one write is in flight, so the host holds at most one copy of the tensors."""

    def __init__(self, folder: RunFolder, config: ModelConfig, learner: Learner) -> None:
        self.folder, self.config, self.learner = folder, config, learner
        self.background_seconds = 0.0  # The slowest write in the background took this long.
        background = writes_in_background(learner.device)
        self._thread = ThreadPoolExecutor(max_workers=1) if background else None
        self._pending: Future[float] | None = None

    def snapshot(self) -> Checkpoint:
        """Return the current model. On a CPU it shares the weights, until the next update."""
        self.wait()
        weights = self._on_host(self.learner.model.state_dict())
        return Checkpoint(
            self.config, weights, self.learner.batches.subwords, self.learner.adjustment
        )

    def save(self, model: Checkpoint, state: RunState, resumable: bool) -> None:
        """`model` is a snapshot. A checkpoint that is not `resumable` serves only the average."""
        trainer = None
        if resumable:
            trainer = TrainerFile(self._on_host(self.learner.optimizer.state), asdict(state))
        write = partial(self._write, model, state.weights_info, trainer)
        if self._thread:  # The context says how an error's message spells an option.
            self._pending = self._thread.submit(copy_context().run, write)
        else:
            write()

    def check(self) -> None:
        """Raise the error of a write that has failed, without waiting for one that goes on."""
        if self._pending and self._pending.done():
            self.wait()

    def wait(self) -> None:
        """Let the write in flight end, and raise its error if it fails."""
        pending, self._pending = self._pending, None
        if pending:
            self.background_seconds = max(self.background_seconds, pending.result())

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown()

    def _on_host(self, tensors: Mapping[str, Tensor]) -> Weights:
        copy = self._thread is not None
        return {name: tensor.to("cpu", copy=copy).numpy() for name, tensor in tensors.items()}

    def _write(self, model: Checkpoint, info: WeightsInfo, trainer: TrainerFile | None) -> float:
        """The checkpoint comes before the best model, so that a model can always be resumed."""
        start, recipe = time.monotonic(), self.learner.recipe
        self.folder.save_checkpoint(model, info, trainer)
        self.folder.save_if_best(model, info)
        self.folder.prune(recipe.save_every, recipe.average)
        return time.monotonic() - start
