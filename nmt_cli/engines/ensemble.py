"""Several models as one engine: the mean of their distributions."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Candidates, Capacity, Decoder, Engine, Ints


class Ensemble:
    """Its members share a vocabulary. It uses no shortlist, as theirs may differ."""

    def __init__(self, members: Sequence[Engine]) -> None:
        self._members, first = members, members[0]
        self.bos, self.eos, self.banned = first.bos, first.eos, first.banned
        self.precision = " and ".join(dict.fromkeys(member.precision for member in members))

    def capacity(self) -> Capacity:
        streams, rows, tokens = map(min, zip(*(m.capacity() for m in self._members), strict=True))
        return Capacity(streams, rows, tokens // len(self._members))

    @contextmanager
    def decoder(self, shortlist: bool) -> Iterator[Decoder]:
        with ExitStack() as stack:
            decoders = [stack.enter_context(member.decoder(False)) for member in self._members]
            yield _EnsembleDecoder(decoders, [*self.banned, self.eos])


class _EnsembleDecoder:
    def __init__(self, members: Sequence[Decoder], unlisted: list[int]) -> None:
        self._members, self._unlisted = members, unlisted

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        for member in self._members:
            member.admit(sources)

    def step(self, tokens: Ints, named: Ints, k: int, attention: bool, whole: bool) -> Candidates:
        """The attention is the first member's."""
        first, *others = self._members
        found = [first.step(tokens, named, 1, attention, True)]
        found += [member.step(tokens, named, 1, False, True) for member in others]
        each = [own.distribution for own in found if own.distribution is not None]
        with np.errstate(divide="ignore"):
            mean = np.log(sum(np.exp(own) for own in each) / np.float32(len(each)))
        listed, k = mean.copy(), min(k, mean.shape[1])
        listed[:, self._unlisted] = -np.inf
        best = np.argpartition(listed, -k, 1)[:, -k:].astype(np.int32)
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(listed, best, 1), 1), 1)
        logprobs = np.take_along_axis(mean, named, 1), np.take_along_axis(listed, best, 1)
        options = np.hstack([named, best])
        return Candidates(np.hstack(logprobs), options, found[0].attention, mean if whole else None)

    def reorder(self, parents: NDArray[np.intp]) -> None:
        for member in self._members:
            member.reorder(parents)

    def pause(self) -> None:
        for member in self._members:
            member.pause()
