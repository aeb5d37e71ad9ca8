"""All that the search knows of a model. Shapes: N rows, one for each live hypothesis."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]


class Candidates(NamedTuple):
    """Each row's M named tokens, then its k most probable. They are valid until the next step.

    The most probable never include end-of-sentence or a banned entry. -inf fills a row that has
    too few.
    """

    logprobs: Floats  # [N, M + k]
    tokens: Ints  # [N, M + k]
    attention: Floats | None = None  # [N, decoder layers, S]
    distribution: Floats | None = None  # [N, V]: every entry's log-probability


class Pair(NamedTuple):
    source: Sequence[int]
    target: Sequence[int]  # It has at least one token, and does not start with `bos`.


class Forced(NamedTuple):
    """What the model makes of a known target of T tokens, given a source of S."""

    logprobs: Floats  # [T]: each target token's log-probability
    best: Floats  # [T]: the highest log-probability of a token that is not banned
    attention: Floats | None  # [T, decoder layers, S]: the mean over the heads
    distribution: Floats | None  # [T, V]: every token's log-probability


class Decoder(Protocol):
    """A batch of sentences, on one thread."""

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        """Encode these sentences, and add a row for each at the end."""

    def step(self, tokens: Ints, named: Ints, k: int, attention: bool, whole: bool) -> Candidates:
        """Extend each row by its token, and say what could follow. `named` is [N, M].

        `whole` asks for the distribution too, which a decoder with a shortlist does not have.
        """

    def reorder(self, parents: NDArray[np.intp]) -> None:
        """Row n continues row `parents[n]`. A sentence that is left with no row is let go."""

    def pause(self) -> None:
        """Until its next step, other batches may have its threads."""


class Capacity(NamedTuple):
    streams: int  # Batches at a time.
    rows: int  # In a batch.
    tokens: int  # In a batch: each row counts its source's.


class Engine(Protocol):
    bos: int
    eos: int
    banned: Sequence[int]  # They have probabilities, but are never generated.
    precision: str

    def capacity(self) -> Capacity: ...

    def decoder(self, shortlist: bool) -> AbstractContextManager[Decoder]:
        """An empty batch."""
