"""Samples against the exact probabilities of a table, and ensembles against their members."""

import math
from collections import Counter
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pytest

from nmt_cli.engines import ensemble
from nmt_cli.engines.ensemble import Ensemble
from nmt_cli.engines.interface import Pair
from nmt_cli.search.processors.constraint import Constraint
from nmt_cli.search.processors.sampling import Sampler
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from tests.search.table import EOS, TableEngine, expected_for, found_for, random_table

TABLE, SOURCE, CAP = random_table(5), (7,), 3


def next_tokens(probabilities, sampler):
    """The specification: temperature, then top-k, then top-p."""
    weights = {t: p ** (1 / sampler.temperature) for t, p in probabilities.items()}
    best = sorted(weights, key=lambda token: -weights[token])[: sampler.top_k]
    kept = []
    while best and sum(map(weights.get, kept)) < (sampler.top_p or 2) * sum(
        map(weights.get, kept + best)
    ):
        kept.append(best.pop(0))
    return {token: weights[token] / sum(map(weights.get, kept)) for token in kept}


def exact(sampler, prefix=(), banned=()):
    """Every sample, with its probability."""
    if prefix[-1:] == (EOS,):
        return {prefix: 1}
    row = enumerate(TABLE(SOURCE, prefix))
    possible = {t: p for t, p in row if (prefix or t != EOS) and t not in banned}
    steps = {EOS: 1} if len(prefix) + 1 == CAP else next_tokens(possible, sampler)
    return {
        tokens: p * rest
        for token, p in steps.items()
        for tokens, rest in exact(sampler, (*prefix, token), banned).items()
    }


@pytest.mark.parametrize(
    "sampler",
    [Sampler(), Sampler(0.5), Sampler(top_k=2), Sampler(top_p=0.7), Sampler(2, 3, 0.8)],
    ids=repr,
)
def test_samples_have_the_tables_probabilities(sampler):
    requests = [
        Request(SOURCE, CAP, 100, processors=[replace(sampler, seed=(n,))]) for n in range(40)
    ]
    engine = TableEngine(lru_cache(TABLE))
    engine.banned = (4,)
    Scheduler(engine).run(requests)
    counts = Counter(tuple(tokens) for request in requests for tokens, *_ in request.finished)
    expected, total = exact(sampler, banned=engine.banned), 4000
    assert counts.total() == total
    assert counts.keys() <= expected.keys()
    for tokens, p in expected.items():
        assert abs(counts[tokens] - total * p) <= 4 * math.sqrt(total * p * (1 - p)) + 1
    for tokens, logprob, _ in requests[0].finished:  # The model's own, whatever the temperature.
        steps = [TABLE(SOURCE, tuple(tokens[:n]))[token] for n, token in enumerate(tokens)]
        assert logprob == pytest.approx(math.log(math.prod(steps)), abs=1e-5)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch():
    def run(rows, others):
        samples = [
            Request((n % 3,), 9, 3, (2,), processors=[Sampler(seed=(n,))]) for n in range(20)
        ]
        Scheduler(TableEngine(TABLE, rows=rows)).run(samples + others)
        return [request.finished for request in samples]

    beams = [Request((n,), 6, 2) for n in range(5)]
    assert (alone := run(1, [])) == run(10, beams)
    assert alone[0] != alone[3]
    for request in beams:
        assert found_for(request) == pytest.approx(expected_for(TABLE, request), abs=1e-4)


def test_samples_follow_a_constraint():
    path = frozenset([1, 3]), frozenset([2])
    request = Request(SOURCE, 6, 50, processors=[Constraint((path,)), Sampler()])
    Scheduler(TableEngine(TABLE)).run([request])
    assert {tuple(tokens[:2]) for tokens, *_ in request.finished} == {(1, 2), (3, 2)}


def test_an_ensemble_searches_the_mean_of_its_members():
    members = [TABLE, lambda source, prefix: TABLE((*source, 0), prefix)]

    def mean(source, prefix):
        return np.mean([member(source, prefix) for member in members], 0).tolist()

    requests = [Request((n,), 6, beam, (1,) * (n % 2)) for n, beam in enumerate([1, 2, 4, 9])]
    Scheduler(Ensemble(list(map(TableEngine, members)))).run(requests)
    for request in requests:
        assert found_for(request) == pytest.approx(expected_for(mean, request), abs=1e-4)


@pytest.mark.parametrize("longest", [2, 1000])
def test_an_ensemble_forces_with_the_mean_of_its_members(longest, monkeypatch):
    monkeypatch.setattr(ensemble, "_LONGEST_FORCED", longest)
    members = [TABLE, lambda source, prefix: TABLE((*source, 0), prefix)]
    pairs = [Pair((1,), (3, 1, 4, EOS)), Pair((2, 2), (EOS,)), Pair((3,), (2, EOS))]
    results = Scheduler(Ensemble(list(map(TableEngine, members)))).force(pairs)
    for (source, target), forced in zip(pairs, results, strict=True):
        steps = [[member(source, target[:n]) for member in members] for n in range(len(target))]
        mean = np.log(np.mean(steps, 1))
        assert forced.logprobs == pytest.approx(mean[range(len(target)), target], abs=1e-5)
        assert forced.best == pytest.approx(mean.max(1), abs=1e-5)
