"""This toolkit, through its command."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.train.corpus import NMT, Corpus, read_lines, write_lines
from benchmarks.train.process import Command, options
from benchmarks.train.task import NEVER, Mark, Model, Task
from nmt_cli.reporting import TrainingRow
from nmt_cli.store.checkpoint import load_config
from nmt_cli.store.metrics_log import read_metrics
from nmt_cli.training.plan.presets import PRESETS

SAMPLED, FULL, FULL_IN_FP32 = "sampled-softmax", "full-softmax", "fp32"


class Ours:
    name = "nmt"

    def __init__(self, extra: Sequence[str]) -> None:
        self.extra = extra
        self.environment: dict[str, object] = {}
        # Our small presets sample the softmax. The peers do not, and most run only in fp32.
        self.variants = [SAMPLED, FULL, FULL_IN_FP32]

    def endless(self, task: Task) -> Command:
        values = {"preset": task.preset, "batch-tokens": task.model.batch_tokens}
        values |= {"dropout-ramp": 0}  # The peers pay for dropout from the first update.
        negatives = PRESETS[task.preset].negatives or PRESETS["small"].negatives
        values["negatives"] = negatives if task.variant == SAMPLED else 0
        values["precision"] = "fp32" if task.variant == FULL_IN_FP32 else "auto"
        never = dict.fromkeys(["max-steps", "valid-every", "save-every"], NEVER)
        return self._train(task.corpus, task.folder, values | never)

    def timed(self, corpus: Corpus, folder: Path, minutes: float, seed: int) -> Command:
        return self._train(corpus, folder, {"max-minutes": minutes, "seed": seed})

    def marks(self, task: Task) -> list[Mark]:
        return self.marks_in(task.folder)

    def marks_in(self, folder: Path) -> list[Mark]:
        rows = read_metrics(folder / "model")
        return [Mark(r.seconds, r.step, r.tokens) for r in rows if isinstance(r, TrainingRow)]

    def chosen_model(self, folder: Path) -> Model:
        plan = load_config(folder / "model").training.plan
        assert plan
        return Model.from_recipe(plan.recipe)

    def translate(self, corpus: Corpus, folder: Path, beam: int) -> list[str]:
        source, output = write_lines(folder / "source.txt", corpus.held_out), folder / "output.txt"
        values = {"model": folder / "model", "output": output, "beam": beam, "device": "cpu"}
        words = [*NMT, "translate", source, *options(values)]
        Command(words, folder / "translate.log", self.environment).run()
        return read_lines(output)

    def _train(self, corpus: Corpus, folder: Path, values: dict[str, object]) -> Command:
        values = {"data": corpus.data, "model": folder / "model", "device": "cpu"} | values
        words = [*NMT, "train", *options(values), *self.extra]
        return Command(words, folder / "train.log", self.environment)


class Baseline(Ours):
    """Another checkout of this toolkit, with its kernels built."""

    name = "baseline"

    def __init__(self, checkout: Path) -> None:
        super().__init__([])
        self.environment = {"PYTHONPATH": checkout}
