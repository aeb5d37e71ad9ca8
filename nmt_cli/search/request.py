"""The two kinds of work that the scheduler takes: a sentence to search, and a pair to force."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import NamedTuple, Protocol

from nmt_cli.engines.interface import Floats, Forced, Ints, Pair
from nmt_cli.errors import NmtError
from nmt_cli.search.processors.interface import Processor

_FORCED_LOAD = 8  # Forcing works on all of a pair's tokens at once, so a batch takes fewer.


class Finished(NamedTuple):
    tokens: list[int]  # They follow the prefix, and end with end-of-sentence.
    logprob: float  # The model's own, whatever the processors have done.


class Observer(Protocol):
    extra_candidates: int  # How many extensions it wants to see beyond those that are kept.

    def observe(
        self, history: Ints, tokens: Ints, logprobs: Floats, scores: Floats, places: int
    ) -> None:
        """See a step after the prefix. The beam keeps the `places` extensions that score highest.

        `history` and `tokens` are as in `Extensions`. The others count a whole hypothesis.
        """


@dataclass(eq=False)
class Request:
    """A sentence to search. Requests that differ in any of their fields can share a batch."""

    source: Sequence[int]
    cap: int = 2  # The most tokens that may follow the prefix.
    beam: int = 1
    prefix: Sequence[int] = ()  # Every hypothesis is forced to start with it.
    batch_size: int | None = None  # The most sentences in a batch that it joins.
    processors: Sequence[Processor] = ()
    observer: Observer | None = None

    finished: list[Finished] = field(default_factory=list)  # They are not ranked.
    prefix_logprobs: list[float] = field(default_factory=list)

    @property
    def load(self) -> int:
        """How much of `Capacity.tokens` it takes."""
        return self.beam * max(len(self.source), len(self.prefix))


@dataclass(eq=False)
class ForceRequest:
    """A pair to force. To the scheduler, it is a sentence with a beam of one."""

    pair: Pair
    attention: bool
    batch_size: int | None = None
    forced: Forced = field(init=False)

    beam = 1

    @property
    def load(self) -> int:
        return _FORCED_LOAD * max(map(len, self.pair))


class CancelledError(NmtError):
    pass


def check_wanted(cancel: Event | None) -> None:
    if cancel and cancel.is_set():
        raise CancelledError("The translation was cancelled.")
