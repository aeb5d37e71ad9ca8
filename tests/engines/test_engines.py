"""Every engine against the model's plain forward pass and the plain search."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from nmt_cli.engines.native.slots import Slots
from nmt_cli.engines.pytorch.engine import TorchEngine
from nmt_cli.model.transformer import Transformer
from nmt_cli.native import library
from nmt_cli.search.processors.constraint import Constraint
from nmt_cli.search.scheduler import Scheduler
from tests.engines import reference
from tests.engines.reference import random_architecture, random_checkpoint
from tests.search.table import expected_for, found_for

ENGINES = {
    "torch": lambda loaded: TorchEngine(loaded, "fp32", torch.device("cpu")),
    **{level: partial(reference.native_engine, level, "fp32") for level in library.usable_levels()},
}


@pytest.mark.parametrize("seed", range(12))
def test_scores_are_those_of_the_forward_pass(seed):
    loaded = random_checkpoint(shape := random_architecture(seed))
    expected = reference.forward_logprobs(loaded, pairs := reference.random_pairs(shape))
    for name, make in ENGINES.items():
        found = np.concatenate([own.logprobs for own in Scheduler(make(loaded)).force(pairs)])
        assert abs(found - expected).max() < 1e-3, name


@pytest.mark.parametrize("seed", range(4))
def test_a_search_finds_what_the_plain_search_does(seed):
    loaded = random_checkpoint(shape := random_architecture(seed))
    requests, table = reference.random_requests(shape, [1, 3, 9]), reference.forward_table(loaded)
    for name, make in ENGINES.items():
        Scheduler(make(loaded)).run(requests)
        for request in requests:
            assert found_for(request) == pytest.approx(expected_for(table, request), abs=1e-3), name


@pytest.mark.parametrize("seed", range(3))
def test_attention_is_that_of_the_forward_pass(seed):
    loaded = random_checkpoint(shape := random_architecture(seed))
    pairs = reference.random_pairs(shape)[:4]
    expected = [reference.forward_attention(loaded, pair) for pair in pairs]
    for name, make in ENGINES.items():
        results = Scheduler(make(loaded)).force(pairs, attention=True)
        for forced, attention in zip(results, expected, strict=True):
            assert abs(forced.attention - attention).max() < 1e-4, name


@pytest.mark.parametrize("seed", range(3))
def test_forcing_gives_the_best_score_and_the_distribution_at_each_position(seed):
    loaded = random_checkpoint(shape := random_architecture(seed))
    table, pairs = reference.forward_table(loaded), reference.random_pairs(shape)[2:5]
    for name, make in ENGINES.items():
        with make(loaded).decoder() as decoder:
            results = decoder.force(pairs, False, True)
        for (source, target), forced in zip(pairs, results, strict=True):
            expected = np.array([table((*source,), (*target[:n],)) for n in range(len(target))])
            assert np.exp(forced.best) == pytest.approx(expected.max(1), abs=1e-4), name
            found = np.exp(forced.distribution)
            found[:, reference.IDS.banned] = 0
            assert abs(found - expected).max() < 1e-4, name


def test_greedy_search_needs_no_reordering_between_steps():
    loaded = random_checkpoint(shape := random_architecture(2))
    table, requests = reference.forward_table(loaded), reference.random_requests(shape, [1])
    for name, make in ENGINES.items():
        Scheduler(make(loaded)).run(requests)
        for request in requests:
            assert found_for(request) == pytest.approx(expected_for(table, request), abs=1e-3), name


def test_a_constraint_gets_the_scores_of_its_tokens():
    loaded = random_checkpoint(shape := replace(random_architecture(1), vocab_size=700))
    constraint = Constraint(((frozenset([5, 300, 699]), frozenset([9, 600])),))
    requests = reference.random_requests(shape, [4])
    requests[1].processors = requests[3].processors = [constraint]
    table = reference.forward_table(loaded)
    for name, make in ENGINES.items():
        Scheduler(make(loaded)).run(requests)
        for request in requests:
            assert found_for(request) == pytest.approx(expected_for(table, request), abs=1e-3), name


@pytest.mark.parametrize("seed", range(12))
def test_an_architecture_lists_the_models_weights(seed):
    with torch.device("meta"):
        model = Transformer(shape := random_architecture(seed))
    assert shape.shapes() == {name: x.shape for name, x in model.state_dict().items()}


def test_slots_keep_every_live_token_and_reuse_the_others():
    rng, slots, stored, rows = np.random.default_rng(0), Slots(), {}, []
    for step in range(400):
        if len(rows) < 8:
            _, new = slots.admit([3])
            stored |= {slot: (step, n) for n, slot in enumerate(new)}
            rows.append([(step, n) for n in range(3)])
        for row, slot in enumerate(slots.extend()):
            stored[slot] = step, "target", row
            rows[row] = [*rows[row], stored[slot]]
        for row, tokens in enumerate(rows):
            source = slots.sources.table[slots.sentences[row], :3]
            assert [
                stored[s] for s in (*source, *slots.targets[row, : slots.lengths[row]])
            ] == tokens
        parents = np.sort(rng.integers(len(rows), size=rng.integers(5, 12)))
        slots.reorder(parents := parents[slots.lengths[parents] < 40])
        rows = [rows[parent] for parent in parents]
    assert slots.count < 400


@pytest.mark.parametrize("seed", range(4))
def test_the_whole_distribution_is_that_of_the_forward_pass(seed):
    loaded = random_checkpoint(random_architecture(seed))
    table, sources = reference.forward_table(loaded), [(4, 5, 0), (6, 0)]
    expected, starts = [table(source, ()) for source in sources], np.ones(2, np.int32)
    for name, make in ENGINES.items():
        with make(loaded).decoder() as decoder:
            decoder.admit(sources)
            found = np.exp(decoder.step(starts, starts[:, None], 1, whole=True).distribution)
        assert found.sum(1) == pytest.approx(1, abs=1e-4), name
        found[:, reference.IDS.banned] = 0
        assert abs(found - expected).max() < 1e-4, name
