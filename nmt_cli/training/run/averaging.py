"""The mean of several models' weights."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmt_cli.errors import NmtError, option
from nmt_cli.reporting import Reporter, WeightsInfo
from nmt_cli.store import checkpoint, writer
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.run_folder import CHECKPOINTS, RunFolder
from nmt_cli.store.weights_info import as_json, read_weights_info
from nmt_cli.training.plan.growth import grown
from nmt_cli.training.plan.job import differences


def average(folders: Sequence[Path]) -> Checkpoint:
    """Average models of one shape. Only the first may have tokens that the others lack."""
    with checkpoint.open_lazily(folders[0]) as first:
        sums = {name: array.astype(np.float32) for name, array in first.weights.items()}
    adjustments = [first.adjustment]
    for folder in folders[1:]:
        with checkpoint.open_lazily(folder) as stored:
            same = stored.config.architecture == first.config.architecture
            model = stored if same else grown(stored, first.subwords)
            adjustments.append(model.adjustment)
            for name, array in model.weights.items():
                sums[name] += array
    for array in sums.values():
        array /= len(folders)
    config = replace(first.config, penalties={})  # They were fitted to other weights.
    present = [each for each in adjustments if each is not None]
    adjustment = np.sum(present, axis=0) / len(folders) if present else None
    return Checkpoint(config, sums, first.subwords, adjustment)


def write_average(folders: Sequence[Path], output: Path, reporter: Reporter) -> None:
    parents = {folder.resolve().parent for folder in folders}
    with ExitStack() as stack:
        for run in sorted(parent.parent for parent in parents if parent.name == CHECKPOINTS):
            stack.enter_context(RunFolder(run).pruning_paused())
        _write(folders, output, reporter)


def write_average_of_last(run: Path, count: int, output: Path, reporter: Reporter) -> list[Path]:
    """Return the checkpoints that went into the average."""
    with RunFolder(run).pruning_paused():
        folders = list(RunFolder(run).checkpoints().values())[-count:]
        if len(folders) < count:
            raise NmtError(
                f"{run} has {len(folders)} checkpoints, fewer than {option('last', count)}. "
                "nmt train --average N keeps N of them."
            )
        _write(folders, output, reporter)
    return folders


def _write(folders: Sequence[Path], output: Path, reporter: Reporter) -> None:
    with writer.new_folder(output) as aside:
        first, *others = sorted(folders, key=_most_tuned, reverse=True)
        for folder in others:
            _check_related(first, folder, reporter)
        step = max((info.step for info in map(read_weights_info, folders) if info), default=0)
        info = WeightsInfo(step=step, averaged=[folder.name for folder in folders])
        checkpoint.save(aside, average([first, *others]), as_json(info))


def _most_tuned(folder: Path) -> tuple[int, bool]:
    """Rank a fine-tuned model first, as the mean needs the tokens and directions that it added."""
    config = checkpoint.load_config(folder)
    plan = config.training.plan
    return config.subwords["size"], bool(plan and plan.init_checksum)


def _check_related(first: Path, second: Path, reporter: Reporter) -> None:
    """A mean makes sense only for weights that were trained on from the same ones."""
    a, b = checkpoint.load_config(first), checkpoint.load_config(second)
    remedy = "Average checkpoints of one run, or models fine-tuned from one model."
    one, other = a.training.plan, b.training.plan
    inits = [plan.init_checksum if plan else None for plan in (one, other)]
    if inits[0] and inits[0] != inits[1] and inits[0] == checkpoint.weights_checksum(second):
        return  # The first is a fine-tuned copy of the second.
    if (a.architecture, a.subwords, a.languages) != (b.architecture, b.subwords, b.languages):
        raise NmtError(f"{second} and {first} differ in shape, vocabulary or languages. {remedy}")
    if any(inits):  # Both must be tuned from one model, or the second from the first.
        related = inits[0] == inits[1] or inits[1] == checkpoint.weights_checksum(first)
    elif one and other:
        if (one.seed, one.recipe.initializer) != (other.seed, other.recipe.initializer):
            cause = f"seeds {other.seed} and {one.seed}" if one.seed != other.seed else None
            raise NmtError(
                f"{second} and {first} began from different random weights "
                f"({cause or 'other initializers'}), so their mean would be noise. {remedy}"
            )
        related = not differences(one, other)
    else:
        related = a.training == b.training  # Imports are related if they have one origin.
    if not related:
        reporter.warn(
            f"{second} and {first} are neither from one run nor fine-tuned from one model, "
            "so their mean may be noise. Check it with nmt bleu."
        )
