"""One sentence to search, and what the search finds for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import NamedTuple

from nmt_cli.engines.interface import Floats
from nmt_cli.errors import NmtError
from nmt_cli.search.processors.constraint import Constraint
from nmt_cli.search.processors.sampling import Sampler


class Finished(NamedTuple):
    tokens: list[int]  # After the prefix, with end-of-sentence.
    logprob: float


class Step(NamedTuple):
    """The extensions that one step looked at: each one's tokens so far, and log-probability."""

    kept: list[tuple[list[int], float]]  # Best first.
    pruned: list[tuple[list[int], float]]  # The best few of the others.


@dataclass(eq=False)
class Request:
    """Requests that differ in any of this can share a batch."""

    source: Sequence[int]
    cap: int = 2  # No hypothesis is longer.
    beam: int = 1
    prefix: Sequence[int] = ()  # Forced first. If it holds a whole target, it is only scored.
    batch_size: int | None = None  # The most sentences in a batch that it joins.
    traced: bool = False
    constraint: Constraint | None = None  # On what follows the prefix.
    attending: bool = False
    sampler: Sampler | None = None  # Each place in the beam is then a sample of its own.
    seed: Sequence[int] = ()
    penalties: tuple[float, float] = (0, 0)  # For ending, and for repeating. They only steer.

    finished: list[Finished] = field(default_factory=list)  # Unranked.
    prefix_logprobs: list[float] = field(default_factory=list)
    attention: list[Floats] = field(default_factory=list)  # [layers, S] for each of the prefix
    steps: list[Step] = field(default_factory=list)  # If it is traced.

    def reset(self) -> None:
        self.finished, self.prefix_logprobs, self.attention, self.steps = [], [], [], []


class CancelledError(NmtError):
    pass


def check_wanted(cancel: Event | None) -> None:
    if cancel and cancel.is_set():
        raise CancelledError("The translation was cancelled.")
