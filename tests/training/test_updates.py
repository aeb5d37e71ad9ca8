"""The parts of one update: batch, loss, rate and optimiser."""

import copy
import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from nmt_cli.model import hardware
from nmt_cli.reporting import Reporter
from nmt_cli.store.data_folder import DataFolder, Sentences
from nmt_cli.training.plan.presets import PRESETS
from nmt_cli.training.plan.schedule import dropout_strength, learning_rate
from nmt_cli.training.update import muon
from nmt_cli.training.update.batches import Batches
from nmt_cli.training.update.learner import Learner
from nmt_cli.training.update.loss import fused_loss
from nmt_cli.training.update.optimizer import Optimizer
from nmt_cli.training.update.sampled_softmax import NegativeSampler
from tests.helpers import pack, random_model

CPU = torch.device("cpu")


@pytest.fixture
def batches(data):
    folder = DataFolder(data)
    return Batches(
        folder.sentences("source"), folder.sentences("target"), folder.subwords(), 500, 1
    )


@pytest.mark.parametrize(("smoothing", "biased"), [(0.0, False), (0.1, False), (0.1, True)])
@pytest.mark.parametrize(
    ("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 2e-2), ("fp16", 3e-3), ("int16", 2e-3)]
)
def test_the_fused_loss_and_its_gradients_equal_torchs(smoothing, biased, precision, tolerance):
    torch.manual_seed(0)
    inputs = torch.randn(700, 16, requires_grad=True), torch.randn(90, 16, requires_grad=True)
    gold, bias = torch.randint(90, (700,)), 5 * torch.rand(90) if biased else None
    ours = fused_loss(*inputs, gold, smoothing, hardware.arithmetic(precision), bias=bias)
    logits = F.linear(*inputs, bias)
    theirs = F.cross_entropy(logits, gold, label_smoothing=smoothing, reduction="sum")
    assert ours.item() == pytest.approx(theirs.item(), rel=tolerance)
    for a, b in zip(
        *(torch.autograd.grad(3 * loss, inputs) for loss in (ours, theirs)), strict=True
    ):
        assert (a - b).norm() / b.norm() < tolerance


def zipf_corpus(vocab_size):
    frequency = 1 / torch.arange(1.0, vocab_size + 1)
    tokens = torch.multinomial(frequency, 200_000, replacement=True)
    return tokens, Sentences(tokens.numpy(), np.full(20_000, 10))


def test_a_sample_holds_the_targets_and_knows_each_tokens_probability():
    torch.manual_seed(0)
    tokens, corpus = zipf_corpus(2000)
    sampler, draws = NegativeSampler(corpus, 2000, negatives=100), 1000
    weighted = torch.zeros(2000)
    for gold in tokens.view(draws, -1):
        ids, bias, places = sampler.draw(gold)
        assert torch.equal(ids[places], gold)
        assert len(ids) == len(ids.unique()) >= len(gold.unique()) + 100
        weighted[ids] += bias.exp() / draws
    # Sampled with probability p and weighted by 1 / p, any token counts once on average.
    for band in weighted.split([10, 90, 400, 1500]):
        assert band.mean().item() == pytest.approx(1, abs=0.02)
    assert NegativeSampler(corpus, 2000, negatives=1000).draw(gold) is None


def test_a_sampled_softmax_learns_the_true_frequencies():
    """Without the bias, or with it on the drawn tokens alone, rare tokens come out too likely."""
    torch.manual_seed(0)
    tokens, corpus = zipf_corpus(2000)
    sampler, logits = NegativeSampler(corpus, 2000, 100), torch.zeros(2000, 1, requires_grad=True)
    optimizer = torch.optim.Adagrad([logits], 1.0)
    for gold in tokens.view(1000, -1):
        ids, bias, places = sampler.draw(gold)
        optimizer.zero_grad()
        fused_loss(torch.ones(len(gold), 1), logits[ids], places, 0.0, bias=bias).backward()
        optimizer.step()
    bands = [10, 90, 400, 1500]
    learned, true = logits.softmax(0).split(bands), (tokens.bincount() / len(tokens)).split(bands)
    for ours, theirs in zip(learned, true, strict=True):
        assert ours.sum().item() == pytest.approx(theirs.sum().item(), rel=0.1)


@pytest.mark.parametrize(("ramp", "epochs"), [(0, [0]), (1, [0, 1]), (8, [0, 1, 2, 4, 8])])
def test_dropout_rises_evenly_as_the_epochs_double(ramp, epochs):
    recipe = replace(PRESETS["tiny"], dropout_ramp=ramp)
    strengths = [dropout_strength(recipe, epoch) for epoch in range(100)]
    levels = [strengths[epoch] for epoch in epochs]
    assert levels == sorted(set(strengths))
    assert levels[::-1] == pytest.approx(np.linspace(1, 0, len(epochs)))


@pytest.mark.parametrize("strength", [0.0, 0.5, 1.0])
def test_word_dropout_hides_its_share_of_the_inputs(batches, strength):
    model, seen = random_model(len(batches.subwords)), []
    model.set_dropout(0.1)
    model.register_forward_pre_hook(lambda _, sides: seen.extend(side.tokens for side in sides))
    learner = Learner(
        model, batches, replace(PRESETS["base"], word_dropout=0.4), "fp32", Reporter()
    )
    learner.regularize(strength)
    rows = np.arange(400)
    learner.micro_tokens = 10**6
    learner.accumulate(rows, [0], lambda: False)
    for tokens, side in zip(seen, batches.collate(rows, CPU)[:2], strict=True):
        changed, text = tokens != side.tokens, side.tokens > batches.subwords.eos
        assert (tokens[changed] == batches.subwords.unk).all()
        assert not changed[~text].any()
        assert changed[text].float().mean().item() == pytest.approx(0.4 * strength, abs=0.03)
    assert {m.rate for m in model.modules() if hasattr(m, "rate")} == {0.1 * strength}


def test_an_epoch_has_every_pair_once_in_even_batches(batches):
    epochs = list(itertools.islice(batches.starting_at(0), 2 * len(batches)))
    first, second = np.concatenate(epochs).reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(3000))
    assert list(first) != list(second)
    tokens = np.array([batches.longest[rows].sum() for rows in epochs], dtype=int)
    assert 490 < tokens.mean() <= 500
    assert abs(tokens - tokens.mean()).max() <= batches.longest.max()
    for step in (3, len(batches), len(batches) + 2):
        assert list(next(batches.starting_at(step))) == list(epochs[step])


@pytest.mark.parametrize("band", [1, 4, 10**6])
def test_a_batch_mixes_the_lengths_of_one_band(batches, band):
    banded = Batches(batches.source, batches.target, batches.subwords, 500, 1, band)
    epoch = itertools.islice(banded.starting_at(0), len(banded))
    lengths = [banded.longest[rows].astype(int) for rows in epoch]
    bands = {(length - 1) // band for length in banded.longest.tolist()}
    assert sum(np.ptp((batch - 1) // band) > 0 for batch in lengths) < len(bands)
    assert (np.median([np.ptp(batch) for batch in lengths]) > 0) == (band > 1)


def test_an_epoch_has_few_shapes(batches):
    """In bf16, a CPU compiles a kernel for each."""
    epoch = itertools.islice(batches.starting_at(0), len(batches))
    sides = [side for rows in epoch for side in batches.collate(rows, CPU)[:2]]
    assert len(sides) > 100
    assert len({len(side.tokens) for side in sides}) <= 5
    assert len({side.token_at.shape for side in sides}) <= 10


@pytest.mark.parametrize("micro_tokens", [500, 130, 1])
def test_the_gradient_does_not_depend_on_the_split(batches, micro_tokens):
    """Each split gives the gradient of the plain loss on the sentences one at a time."""
    model, subwords = random_model(len(batches.subwords)), batches.subwords
    rows, plain, total = next(batches.starting_at(0)), copy.deepcopy(model), 0
    for row in rows:
        source, target = (side.take(row[None])[0] for side in (batches.source, batches.target))
        states = plain(pack([source]), pack([[subwords.bos, *target[:-1]]]))
        logits = states @ plain.embedding.T
        F.cross_entropy(
            logits, torch.tensor(target), label_smoothing=0.1, reduction="sum"
        ).backward()
        total += len(target)
    learner = Learner(model, batches, PRESETS["base"], "fp32", Reporter())
    learner.micro_tokens = micro_tokens
    _, tokens = learner.accumulate(rows, [0], lambda: False)
    assert tokens == total
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad / tokens, theirs.grad / total, atol=1e-5, rtol=1e-4)


def test_a_sampled_gradient_is_that_of_the_plain_loss_on_its_sample(batches, monkeypatch):
    model, rows = random_model(2000), next(batches.starting_at(0))
    plain, batch = copy.deepcopy(model), batches.collate(rows, CPU)
    ids, bias, gold = sample = NegativeSampler(batches.target, 2000, 50).draw(batch.gold)
    states = plain(batch.source, batch.previous)[: len(gold)]
    logits = (states @ plain.embedding.T)[:, ids] + bias
    F.cross_entropy(logits, gold, label_smoothing=0.1, reduction="sum").backward()
    monkeypatch.setattr(NegativeSampler, "draw", lambda *_: sample)
    learner = Learner(model, batches, replace(PRESETS["base"], negatives=50), "fp32", Reporter())
    learner.accumulate(rows, [0], lambda: False)
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=2e-3, rtol=1e-4)


def test_logit_adjustment_scales_each_probability_by_a_power_of_its_frequency(batches):
    size, rows = len(batches.subwords), next(batches.starting_at(0))
    model, batch = random_model(size), batches.collate(rows, CPU)
    prior = 0.95 * np.bincount(batches.target.tokens, minlength=size) / len(batches.target.tokens)
    logits = model(batch.source, batch.previous)[: len(batch.gold)] @ model.embedding.T
    scaled = logits.detach().softmax(1) * torch.tensor(prior + 0.05 / size) ** 0.4
    expected = -(scaled / scaled.sum(1, keepdim=True)).log().gather(1, batch.gold[:, None]).sum()
    recipe = replace(PRESETS["base"], logit_adjustment=0.4, label_smoothing=0)
    learner = Learner(model, batches, recipe, "fp32", Reporter())
    loss, _ = learner.accumulate(rows, [0], lambda: False)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)


def test_compiling_needs_few_graphs_for_many_shapes(batches):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    model = random_model(len(batches.subwords))
    eager, compiled = (
        Learner(copy.deepcopy(model), batches, PRESETS["base"], "fp32", Reporter())
        for _ in range(2)
    )
    compiled.compile(backend)
    shapes = set()
    for size, whole in zip(range(41, 1, -1), batches.starting_at(0), strict=False):
        rows = whole[:size]
        shapes.add(batches.collate(rows, CPU).previous.token_at.shape)
        losses = [learner.accumulate(rows, [0], lambda: False)[0] for learner in (eager, compiled)]
        torch.testing.assert_close(*losses)
    assert len(shapes) >= 8
    assert 3 <= len(graphs) <= 10
    # A new dropout rate must discard the old graphs: past torch's limit, layers would run eagerly.
    compiled.regularize(0.5)
    before = len(graphs)
    compiled.accumulate(rows, [0], lambda: False)
    assert len(graphs) >= before + 3


@pytest.mark.parametrize(("preset", "width"), [("base", 512), ("big", 1024)])
def test_the_papers_schedule(preset, width):
    for step in (1, 100, 3999, 4000, 4001, 99_999):
        expected = width**-0.5 * min(step**-0.5, step * 4000**-1.5)
        rate = learning_rate(PRESETS[preset], step, step / 100_000, timed=False)
        assert rate == pytest.approx(expected)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("steps", [200, 20_000])
def test_a_budget_has_room_to_warm_up_and_cool_down(preset, steps):
    recipe = PRESETS[preset]
    rates = [learning_rate(recipe, n + 1, n / steps, timed=True) for n in range(steps)]
    peak = recipe.learning_rate or (recipe.width * 4000) ** -0.5
    assert max(rates) == pytest.approx(peak)
    assert 0 < rates[0] < peak / 100
    assert 0 < rates[-1] < peak / 50


def give_gradients(model, *copies):
    for parameter, *others in zip(*(m.parameters() for m in (model, *copies)), strict=True):
        parameter.grad.copy_(torch.randn_like(parameter))
        for other in others:
            other.grad = parameter.grad / 7


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("fp32", 0.04), ("bf16", 0.15), ("int16", 0.05)]
)
@pytest.mark.parametrize("shape", [(32, 128), (96, 32)])
@pytest.mark.parametrize("rank", [1, 3, 32])
def test_muon_orthogonalises_as_the_svd_does(shape, rank, precision, tolerance):
    torch.manual_seed(0)
    u, _, v = torch.linalg.svd(torch.randn(20, *shape), full_matrices=False)
    u, v, values = u[..., :rank], v[:, :rank], torch.logspace(0, -1, rank)
    result = muon.orthogonalize(1e-5 * (u * values) @ v, hardware.arithmetic(precision)).float()
    assert torch.linalg.matrix_norm(u.mT @ result @ v.mT - torch.eye(rank), 2).max() < tolerance
    assert torch.linalg.matrix_norm(result, 2).max() < 1 + tolerance


@pytest.mark.parametrize("preset", ["base", "tiny"])
def test_the_optimiser_equals_torchs(monkeypatch, preset):
    """Both Muons orthogonalise to convergence here. torch's works in bf16, hence its tolerance."""
    quintic = {"ns_coefficients": (15 / 8, -10 / 8, 3 / 8), "ns_steps": 20}
    monkeypatch.setattr(muon, "_NEWTON_SCHULZ", [quintic["ns_coefficients"]] * 20)
    recipe, model = PRESETS[preset], random_model()
    start, plain = copy.deepcopy(model), copy.deepcopy(model)
    ours = Optimizer(model, recipe, "fp32")
    matrices = [p for p in plain.parameters() if p.dim() == 2 and p is not plain.embedding]
    vectors = [p for p in plain.parameters() if p.dim() == 1]
    adam = {"lr": 0.01, "betas": (0.9, 0.98), "eps": 1e-9}
    theirs = [torch.optim.Adam(plain.parameters(), **adam)]
    if preset == "tiny":
        decay = recipe.weight_decay
        theirs = [
            torch.optim.Muon(matrices, 0.01, decay, adjust_lr_fn="match_rms_adamw", **quintic),
            torch.optim.AdamW([plain.embedding], weight_decay=decay, **adam | {"lr": 0.03}),
            torch.optim.Adam(vectors, **adam),
        ]
    for _ in range(3):
        give_gradients(model, plain)
        torch.nn.utils.clip_grad_norm_(plain.parameters(), recipe.clip_norm or math.inf)
        ours.step(0.01, tokens=7)
        for optimizer in theirs:
            optimizer.step()
    for a, b, before in zip(*(m.parameters() for m in (model, plain, start)), strict=True):
        by_muon = preset == "tiny" and any(b is matrix for matrix in matrices)
        assert (a - b).norm() / (b - before).norm() < (0.05 if by_muon else 1e-4)


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
@pytest.mark.parametrize("poison", [math.nan, math.inf])
def test_a_non_finite_update_is_skipped_and_counted(optimizer, poison):
    model = random_model()
    ours = Optimizer(model, replace(PRESETS["tiny"], optimizer=optimizer), "fp16")
    give_gradients(model)
    assert ours.step(0.01, 7)
    weights, state = ours.weights.clone(), copy.deepcopy(ours.state)
    give_gradients(model)
    ours.gradients[-1] = poison
    assert not ours.step(0.01, 7)
    assert torch.equal(ours.weights, weights)
    state["skipped"] += 1
    state["skipped_in_a_row"] += 1
    state["loss_scale"] /= 2
    torch.testing.assert_close(ours.state, state, atol=0, rtol=0)
    give_gradients(model)
    assert ours.step(0.01, 7)
    assert (ours.state["skipped"], ours.state["skipped_in_a_row"]) == (1, 0)


@pytest.mark.parametrize("precision", ["bf16", "fp16", "int16"])
def test_mixed_precision_gives_nearly_the_same_gradient(batches, precision):
    gradients = []
    for name in ("fp32", precision):
        learner = Learner(
            random_model(len(batches.subwords)), batches, PRESETS["base"], name, Reporter()
        )
        learner.optimizer.state["loss_scale"].fill_(8)  # Only fp16 uses it, and it must cancel.
        _, tokens = learner.accumulate(next(batches.starting_at(0)), [0], lambda: False)
        learner.optimizer.step(1e-3, tokens)
        gradients.append(learner.optimizer.gradients)
    assert 0 < (gradients[0] - gradients[1]).norm() / gradients[0].norm() < 0.05
