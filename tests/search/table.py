"""An engine made of a table of probabilities, and the search's specification."""

import math
import random
from contextlib import contextmanager

import numpy as np

from nmt_cli.engines.interface import Candidates, Capacity, Forced
from nmt_cli.search.processors.constraint import Constraint
from nmt_cli.search.processors.penalties import Penalties

EOS = 0


class TableDecoder:
    """`table(source, prefix)` gives the next token's probabilities."""

    def __init__(self, table, on_step=lambda rows: None):
        self.table, self.on_step, self.rows = table, on_step, []

    def admit(self, sources):
        self.rows += [(tuple(source), ()) for source in sources]

    def step(self, tokens, named, k, whole):
        self.rows = [(s, (*p, t)) for (s, p), t in zip(self.rows, tokens.tolist(), strict=True)]
        self.on_step(self.rows)
        with np.errstate(divide="ignore"):
            logprobs = np.log([self.table(s, p[1:]) for s, p in self.rows], dtype=np.float32)
        best = 1 + np.argsort(-logprobs[:, 1:])[:, :k]
        options = np.column_stack([named, best]).astype(np.int32)
        return Candidates(
            np.take_along_axis(logprobs, options, 1),
            options,
            distribution=logprobs if whole else None,
        )

    def force(self, pairs, attention, whole):
        rows = [[(tuple(s), tuple(t[:n])) for n in range(len(t))] for s, t in pairs]
        self.on_step([row for own in rows for row in own])
        results = []
        for (_, target), own in zip(pairs, rows, strict=True):
            logprobs = np.log([self.table(*row) for row in own], dtype=np.float32)
            of_target = logprobs[range(len(target)), list(target)]
            results.append(Forced(of_target, logprobs.max(1), None, logprobs if whole else None))
        return results

    def reorder(self, parents):
        self.rows = [self.rows[parent] for parent in parents]

    def pause(self):
        pass


class TableEngine:
    bos, eos, banned, precision = -1, EOS, (), "fp32"

    def __init__(self, table, streams=1, rows=1000, on_step=lambda rows: None):
        self.table, self.on_step = table, on_step
        self.capacity = lambda: Capacity(streams, rows, 10_000)

    @contextmanager
    def decoder(self):
        yield TableDecoder(self.table, self.on_step)


def random_table(size):
    def table(source, prefix):
        rng = random.Random(repr((source, prefix)))
        weights = [rng.random() ** 2 + 0.01 for _ in range(size)]
        return [weight / sum(weights) for weight in weights]

    return table


def follows(tokens, paths):
    """Whether the tokens are on one of the paths, as far as both go."""
    return any(all(map(frozenset.__contains__, path, tokens)) for path in paths)


def penalty(tokens, end, repetition):
    """For ending, and for each token that is among the twelve before it."""
    repeats = sum(token in tokens[:n][-12:] for n, token in enumerate(tokens))
    return end * (tokens[-1] == EOS) + repetition * repeats


def plain_search(table, source, cap, beam, forced=(), paths=((),), bonus=lambda tokens: 0):
    """The specification, one hypothesis at a time."""
    frontier, finished = [((), 0.0)], []
    while frontier:
        candidates = [
            ((*prefix, token), logprob + math.log(p))
            for prefix, logprob in frontier
            for token, p in enumerate(table(source, (*forced, *prefix)))
            if p > 0 and (len(prefix) > 0 if token == EOS else len(prefix) + 1 < cap)
            if follows((*prefix, token), paths) or len(prefix) + 1 == cap
        ]
        candidates.sort(key=lambda c: -c[1] - bonus(c[0]))
        kept = candidates[: beam - len(finished)]
        finished += [c for c in kept if c[0][-1] == EOS]
        frontier = [c for c in kept if c[0][-1] != EOS]
    return dict(finished)


def expected_for(table, request):
    own = {type(processor): processor for processor in request.processors}
    paths = own[Constraint].paths if Constraint in own else ((),)
    penalties = own.get(Penalties, Penalties(0, 0))

    def bonus(tokens):
        return -penalty(tokens, penalties.end, penalties.repetition)

    return plain_search(
        table, request.source, request.cap, request.beam, request.prefix, paths, bonus
    )


def found_for(request):
    found = {tuple(tokens): logprob for tokens, logprob, _ in request.finished}
    assert len(found) == len(request.finished)
    return found
