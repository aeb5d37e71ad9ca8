import itertools
import math
import random

import pytest

from nmt_cli.search.options import SearchOptions
from nmt_cli.search.processors.penalties import Penalties
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.search.tracer import Tracer
from tests.search.table import EOS, TableEngine, expected_for, found_for, random_table


def run(table, beam, cap=10, source=(1,)):
    Scheduler(TableEngine(table)).run([request := Request(source, cap, beam)])
    return found_for(request)


@pytest.mark.parametrize("beam", [1, 2, 4, 5, 10, 40])
@pytest.mark.parametrize("size", [3, 7])
def test_batched_search_equals_the_plain_one(beam, size):
    table, rng = random_table(size), random.Random(beam)
    requests = [Request((number,), rng.randint(2, 9), beam) for number in range(12)]
    Scheduler(TableEngine(table)).run(requests)
    for request in requests:
        assert found_for(request) == pytest.approx(expected_for(table, request), abs=1e-4)


@pytest.mark.parametrize("rows", [1, 7, 1000])
def test_penalties_steer_as_in_the_plain_search_whatever_the_batch(rows):
    table, rng = random_table(18), random.Random(0)
    requests = [
        Request(
            (n,),
            rng.randint(2, 22),
            rng.randint(1, 3),
            (1, 2)[: n % 3],
            processors=[Penalties(*own)],
        )
        for n, own in enumerate([(0, 0), (3, 0), (0, 0.4), (5, 3), (0.5, 9)] * 4)
    ]
    Scheduler(TableEngine(table, rows=rows)).run(requests)
    for request in requests:
        assert found_for(request) == pytest.approx(expected_for(table, request), abs=1e-4)


def test_a_trace_shows_log_probabilities_without_the_penalties():
    table, tracer = random_table(4), Tracer()
    request = Request((1,), 7, 2, processors=[Penalties(2, 1)], observer=tracer)
    Scheduler(TableEngine(table)).run([request])
    assert len(tracer.steps) == 7
    for tokens, logprob in (each for step in tracer.steps for each in step.kept + step.pruned):
        steps = [table((1,), tuple(tokens[:n]))[token] for n, token in enumerate(tokens)]
        assert logprob == pytest.approx(math.log(math.prod(steps)), abs=1e-4)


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
        assert (
            max(found, key=lambda h: SearchOptions(length_norm=kind).score(found[h], len(h)))
            == winner
        )


def test_the_beam_shrinks_and_finished_sentences_leave():
    def table(_, prefix):  # The hypothesis that starts with n ends after n tokens.
        if not prefix:
            return [0, 0.5, 0.3, 0.2]
        return [1.0, 0, 0, 0] if len(prefix) >= prefix[0] else [0.001, 0.999, 0, 0]

    sizes = []
    engine = TableEngine(table, on_step=lambda rows: sizes.append(len(rows)))
    Scheduler(engine).run([Request((1,), 2, 3), Request((2,), 9, 3)])
    assert sizes == [2, 6, 2, 1]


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
    assert SearchOptions(length_norm=kind, alpha=alpha).score(-6.0, 7) == pytest.approx(expected)
