"""All that the search knows of a model. Shapes: N rows, one for each live hypothesis."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Indices = NDArray[np.intp]
Floats = NDArray[np.float32]


class Candidates(NamedTuple):
    """Each row's M named tokens, then its k most probable. They are valid until the next step.

    The most probable never include end-of-sentence or a banned token. A row that has too few is
    padded with -inf, or is shorter if the whole vocabulary is.
    """

    logprobs: Floats  # [N, M + k]
    tokens: Ints  # [N, M + k]
    distribution: Floats | None = None  # [N, V]: every token's log-probability


class Pair(NamedTuple):
    source: Sequence[int]
    target: Sequence[int]  # It has at least one token, and does not start with `bos`.


class Forced(NamedTuple):
    """The results of forcing a target of T tokens, given a source of S."""

    logprobs: Floats  # [T]: each target token's log-probability
    best: Floats  # [T]: the highest log-probability of a token that is not banned
    attention: Floats | None  # [T, decoder layers, S]: the mean over the heads
    distribution: Floats | None  # [T, V]: every token's log-probability


class Decoder(Protocol):
    """A batch of sentences, on one thread."""

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        """Encode these sentences, and add a row for each at the end."""

    def step(self, tokens: Ints, named: Ints, k: int, *, whole: bool) -> Candidates:
        """Extend each row by its token, and say what could follow. `named` is [N, M].

        `whole` asks for the distribution too. It is exact even where the candidates are previewed.
        """

    def reorder(self, parents: Indices) -> None:
        """Row n continues row `parents[n]`. A sentence with no row leaves the batch.

        If this is not called between two steps, each row continues itself.
        """

    def pause(self) -> None:
        """Lend this batch's threads to the others until its next step."""

    def force(self, pairs: Sequence[Pair], attention: bool, whole: bool) -> list[Forced]:
        """Run whole pairs in one pass. The batch must be empty.

        Its probabilities are the true ones: they include any logit adjustment, and `step`'s do not.
        """


class Capacity(NamedTuple):
    streams: int  # The most batches that run at a time.
    rows: int  # The most rows in a batch.
    tokens: int  # The most tokens in a batch, where each row counts those of its source.


class Engine(Protocol):
    bos: int
    eos: int
    banned: Sequence[int]  # They have probabilities, but are never generated.
    precision: str

    def capacity(self) -> Capacity: ...

    def decoder(self) -> AbstractContextManager[Decoder]:
        """Lend out a decoder with an empty batch."""
