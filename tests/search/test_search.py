import itertools
import math
import random

import pytest
import torch

from nmt_cli.search.beam import search, top_k
from nmt_cli.search.options import LengthNorm

EOS = 0


class TableDecoder:
    """`table(source, prefix)` gives the next token's probabilities."""

    eos = EOS

    def __init__(self, table):
        self.table = table
        self.rows_by_step = []

    def encode(self, sources):
        self.rows = [(tuple(source), [()]) for source in sources]
        return torch.full((len(sources), 1), -1)

    def step(self, tokens):
        self.rows = [
            (source, [(*prefix, token) for prefix, token in zip(beam, new, strict=True)])
            for (source, beam), new in zip(self.rows, tokens.tolist(), strict=True)
        ]
        self.rows_by_step.append(tuple(tokens.shape))
        return torch.tensor([[self.table(s, p[1:]) for p in beam] for s, beam in self.rows]).log()

    def reorder(self, rows, parents):
        kept = self.rows if rows is None else [self.rows[row] for row in rows]
        self.rows = [
            (source, [beam[parent] for parent in chosen])
            for (source, beam), chosen in zip(kept, parents.tolist(), strict=True)
        ]


def random_table(size):
    def table(source, prefix):
        rng = random.Random(repr((source, prefix)))
        weights = [rng.random() ** 2 + 0.01 for _ in range(size)]
        return [weight / sum(weights) for weight in weights]

    return table


def plain_search(table, source, cap, beam):
    """The specification, one hypothesis at a time."""
    frontier, finished = [((), 0.0)], []
    while frontier:
        candidates = [
            ((*prefix, token), logprob + math.log(p))
            for prefix, logprob in frontier
            for token, p in enumerate(table(source, prefix))
            if p > 0 and (len(prefix) > 0 if token == EOS else len(prefix) + 1 < cap)
        ]
        kept = sorted(candidates, key=lambda c: -c[1])[: beam - len(finished)]
        finished += [c for c in kept if c[0][-1] == EOS]
        frontier = [c for c in kept if c[0][-1] != EOS]
    return dict(finished)


def run(table, beam, cap=10, source=(1,)):
    (found,) = search(TableDecoder(table), [source], [cap], beam)
    return {tuple(tokens): logprob for tokens, logprob in found}


@pytest.mark.parametrize("beam", [1, 2, 4, 5, 10, 40])
@pytest.mark.parametrize("size", [3, 7])
def test_batched_search_equals_the_plain_one(beam, size):
    table, rng = random_table(size), random.Random(beam)
    sources = [(number,) for number in range(12)]
    caps = [rng.randint(2, 9) for _ in sources]
    results = search(TableDecoder(table), sources, caps, beam)
    for source, cap, found in zip(sources, caps, results, strict=True):
        expected = plain_search(table, source, cap, beam)
        assert len(found) == len(expected)
        assert {tuple(h.tokens): h.logprob for h in found} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_finds_every_sequence_and_so_the_optimum(seed):
    table, source = random_table(4), (seed,)
    bodies = (body for n in (1, 2, 3, 4) for body in itertools.product((1, 2, 3), repeat=n))
    everything = {
        s: sum(math.log(table(source, s[:i])[token]) for i, token in enumerate(s))
        for s in ((*body, EOS) for body in bodies)
    }
    assert run(table, len(everything), 5, source) == pytest.approx(everything, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_width_one_is_greedy(seed):
    table, tokens = random_table(5), ()
    while EOS not in tokens:
        p = table((seed,), tokens)
        tokens += (max(range(0 if tokens else 1, 5), key=p.__getitem__),)
    assert list(run(table, 1, 200, (seed,))) == [tokens]


def test_beam_leaves_the_garden_path():
    steps = {(): [0, 0.6, 0.4], (1,): [0.3, 0.36, 0.34], (2,): [0.9, 0.05, 0.05]}

    def table(_, prefix):
        return steps.get(prefix, [1.0, 0, 0])

    assert run(table, 1) == pytest.approx({(1, 1, EOS): math.log(0.6 * 0.36)})
    assert max(run(table, 2).items(), key=lambda h: h[1]) == (
        (2, EOS),
        pytest.approx(math.log(0.36)),
    )


def test_no_end_at_step_one():
    assert list(run(lambda *_: [0.98, 0.015, 0.005], 1)) == [(1, EOS)]


def test_the_search_goes_on_after_the_top_hypothesis_ends():
    def table(_, prefix):
        if not prefix:
            return [1 - math.exp(-1.0) - math.exp(-1.8), math.exp(-1.0), math.exp(-1.8)]
        return [0, 0, 1.0] if prefix[0] == 2 and len(prefix) < 5 else [1.0, 0, 0]

    found = run(table, 2)
    short, long = (1, EOS), (2, 2, 2, 2, 2, EOS)
    assert found == pytest.approx({short: -1.0, long: -1.8})
    for kind, winner in (("average", long), ("none", short)):
        assert max(found, key=lambda h: LengthNorm(kind)(found[h], len(h))) == winner


def test_the_beam_shrinks_and_finished_sentences_leave():
    def table(_, prefix):  # The hypothesis that starts with n ends after n tokens.
        if not prefix:
            return [0, 0.5, 0.3, 0.2]
        return [1.0, 0, 0, 0] if len(prefix) >= prefix[0] else [0.001, 0.999, 0, 0]

    decoder = TableDecoder(table)
    search(decoder, [(1,), (2,)], [2, 9], 3)
    assert decoder.rows_by_step == [(2, 1), (2, 3), (1, 2), (1, 1)]


@pytest.mark.parametrize(
    ("kind", "alpha", "expected"),
    [
        ("average", None, -6 / 7),
        ("average", 0.5, -6 / 7**0.5),
        ("average", 0.0, -6),
        ("wu", None, -6 / 2**0.6),
        ("wu", 1.0, -3),
        ("none", 0.7, -6),
    ],
)
def test_length_normalisations(kind, alpha, expected):
    assert LengthNorm(kind, alpha)(-6.0, 7) == pytest.approx(expected)


@pytest.mark.parametrize(("size", "k"), [(5000, 1), (5000, 10), (4096, 5), (300, 5)])
def test_two_stage_top_k_equals_torchs(size, k):
    torch.manual_seed(0)
    values = torch.randn(7, 3, size)
    values[0, :, -k:] += 10  # All in the remainder, or in one group.
    torch.testing.assert_close(top_k(values, k), tuple(values.topk(k)))
