"""The two kinds of work that the scheduler takes: a sentence to search, and a pair to force."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import NamedTuple

from nmt_cli.engines.interface import Forced, Pair
from nmt_cli.errors import NmtError
from nmt_cli.search.processors.interface import Processor
from nmt_cli.search.tracer import Tracer

_FORCED_LOAD = 8  # Forcing works on all of a pair's tokens at once, so a batch takes fewer.


class Finished(NamedTuple):
    tokens: list[int]  # They follow the prefix, and end with end-of-sentence.
    logprob: float  # It is the model's own, whatever the processors have done.
    bonus: float = 0.0  # The processors have added this to it, in all.


@dataclass(eq=False)
class Request:
    """A sentence to search. Requests that differ in any of their fields can share a batch."""

    source: Sequence[int]
    cap: int = 2  # The most tokens that may follow the prefix.
    beam: int = 1
    prefix: Sequence[int] = ()  # Every hypothesis is forced to start with it.
    batch_size: int | None = None  # The most sentences in a batch that it joins.
    processors: Sequence[Processor] = ()
    observer: Tracer | None = None

    finished: list[Finished] = field(default_factory=list)  # They are not ranked.
    prefix_logprobs: list[float] = field(default_factory=list)

    @property
    def candidates(self) -> int:
        """Return how many of a hypothesis's most probable tokens the search must look at."""
        spare = sum([processor.extra_candidates for processor in self.processors])
        return self.beam + spare + (self.observer.extra_candidates if self.observer else 0)

    @property
    def length(self) -> int:
        return max(len(self.source), len(self.prefix))

    @property
    def load(self) -> int:
        """Return how much of `Capacity.tokens` this request takes."""
        return self.beam * self.length


@dataclass(eq=False)
class ForceRequest:
    """A pair to force. To the scheduler, it is a sentence with a beam of one."""

    pair: Pair
    attention: bool
    batch_size: int | None = None
    forced: Forced = field(init=False)

    beam = 1

    @property
    def length(self) -> int:
        return max(map(len, self.pair))

    @property
    def load(self) -> int:
        return _FORCED_LOAD * self.length


class CancelledError(NmtError):
    pass


def check_wanted(cancel: Event | None) -> None:
    if cancel and cancel.is_set():
        raise CancelledError("The translation was cancelled.")
