"""What a system is asked to train, and what it tells of its progress."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from benchmarks.train.corpus import Corpus
from benchmarks.train.process import Command
from nmt_cli.store.training_record import Recipe
from nmt_cli.training.plan.presets import PRESETS

NEVER = 10**9  # No run reaches this many steps.
SCRIPTS = Path(__file__).parent / "scripts"  # These run in the peers' environment.


@dataclass(frozen=True)
class Model:
    """The part of our recipe that the peers share."""

    encoder_layers: int
    decoder_layers: int
    width: int
    feed_forward: int
    heads: int
    dropout: float
    label_smoothing: float
    batch_tokens: int  # For a peer, it is the mean of real target tokens in an update.

    @classmethod
    def from_recipe(cls, recipe: Recipe) -> Self:
        return cls(**{field.name: getattr(recipe, field.name) for field in fields(cls)})

    @classmethod
    def from_preset(cls, name: str) -> Self:
        return cls.from_recipe(PRESETS[name])


@dataclass(frozen=True)
class Task:
    corpus: Corpus
    preset: str
    model: Model
    variant: str
    folder: Path
    seed: int = 1

    @property
    def log(self) -> Path:
        return self.folder / "train.log"


class Mark(NamedTuple):
    """Running totals after an update. Tokens are real target tokens, end-of-sentence included."""

    seconds: float  # They may count from any origin.
    step: int
    tokens: int


class System(Protocol):
    name: str
    variants: list[str]  # Any of these settings could be the fastest on this CPU.

    def endless(self, task: Task) -> Command:
        """Prepare a run that never validates, saves or ends."""

    def marks(self, task: Task) -> list[Mark]:
        """Return the run's progress so far."""


def running_totals(updates: Iterable[tuple[float, int]]) -> list[Mark]:
    """Make running totals from each update's time and tokens."""
    marks, total = [], 0
    for step, (seconds, tokens) in enumerate(updates, 1):
        total += tokens
        marks.append(Mark(seconds, step, total))
    return marks


def fresh(folder: Path) -> Path:
    """Return an empty folder, since any system would resume a run that it found."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
