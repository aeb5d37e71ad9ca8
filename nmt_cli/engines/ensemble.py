"""Several models as one engine: the mean of their distributions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from nmt_cli.engines.interface import (
    Candidates,
    Capacity,
    Decoder,
    Engine,
    Floats,
    Forced,
    Indices,
    Ints,
    Pair,
)

_LONGEST_FORCED = 512  # A longer target's distributions would take too much memory at once.


class Ensemble:
    """Its members share a vocabulary."""

    def __init__(self, members: Sequence[Engine]) -> None:
        self._members, first = members, members[0]
        self.bos, self.eos, self.banned = first.bos, first.eos, first.banned
        self.precision = " and ".join(dict.fromkeys(member.precision for member in members))

    def capacity(self) -> Capacity:
        streams, rows, tokens = map(min, zip(*(m.capacity() for m in self._members), strict=True))
        return Capacity(streams, rows, tokens // len(self._members))

    @contextmanager
    def decoder(self) -> Iterator[Decoder]:
        with ExitStack() as stack:
            decoders = [stack.enter_context(member.decoder()) for member in self._members]
            yield _EnsembleDecoder(decoders, self)


class _EnsembleDecoder:
    def __init__(self, members: Sequence[Decoder], engine: Ensemble) -> None:
        self._members, self._engine = members, engine

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        for member in self._members:
            member.admit(sources)

    def step(self, tokens: Ints, named: Ints, k: int, *, whole: bool) -> Candidates:
        found = [member.step(tokens, named, 1, whole=True) for member in self._members]
        mean = _log_mean(own.distribution for own in found)
        listed, k = mean.copy(), min(k, mean.shape[1])
        listed[:, [*self._engine.banned, self._engine.eos]] = -np.inf
        best = np.argpartition(listed, -k, 1)[:, -k:].astype(np.int32)
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(listed, best, 1), 1), 1)
        logprobs = np.take_along_axis(mean, named, 1), np.take_along_axis(listed, best, 1)
        distribution = mean if whole else None
        return Candidates(np.hstack(logprobs), np.hstack([named, best]), distribution=distribution)

    def force(self, pairs: Sequence[Pair], attention: bool, whole: bool) -> list[Forced]:
        """The attention is the first member's."""
        fits = whole or max(len(pair.target) for pair in pairs) <= _LONGEST_FORCED
        first, *others = self._members
        found = [first.force(pairs, attention, fits)]
        found += [member.force(pairs, False, fits) for member in others]
        results = []
        for pair, *each in zip(pairs, *found, strict=True):
            logprobs = _log_mean(own.logprobs for own in each)
            if fits:
                mean = _log_mean(own.distribution for own in each)
                best = np.delete(mean, list(self._engine.banned), 1).max(1)
            else:
                best = self._best_by_steps(pair)
            results.append(Forced(logprobs, best, each[0].attention, mean if whole else None))
        return results

    def _best_by_steps(self, pair: Pair) -> Floats:
        self.admit([pair.source])
        inputs = np.array([self._engine.bos, *pair.target[:-1]], np.int32)[:, None]
        ends = np.array([[self._engine.eos]], np.int32)
        best = [self.step(token, ends, 1, whole=False).logprobs.max() for token in inputs]
        self.reorder(np.zeros(0, np.intp))
        return np.array(best, np.float32)

    def reorder(self, parents: Indices) -> None:
        for member in self._members:
            member.reorder(parents)

    def pause(self) -> None:
        for member in self._members:
            member.pause()


def _log_mean(logprobs: Iterable[Floats | None]) -> Floats:
    each = [own for own in logprobs if own is not None]
    with np.errstate(divide="ignore"):
        mean: Floats = np.log(sum(np.exp(own) for own in each) / np.float32(len(each)))
    return mean
