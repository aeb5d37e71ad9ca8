"""Each kernel for training, and its gradients, against plain torch in double precision."""

import pytest
import torch
from torch.nn import functional as F

from nmt_cli.model import fused
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.layout import Packed, Ragged
from nmt_cli.model.transformer import Transformer

TOLERANCE = {torch.float32: 1e-4, torch.bfloat16: 3e-2}
SOURCES, TARGETS = [1, 16, 17, 3, 40], [5, 1, 33, 16, 8]

pytestmark = pytest.mark.usefixtures("every_instruction_set")


def check(kernel, reference, *inputs):
    """Compare the two functions' results, and their gradients for every input."""
    ours = [x.clone().requires_grad_() for x in inputs]
    theirs = [x.double().requires_grad_() for x in inputs]
    found, expected = kernel(*ours), reference(*theirs)
    gradient = torch.randn_like(found)
    found.backward(gradient)
    expected.backward(gradient.double())
    for a, b in [(found, expected), *((x.grad, y.grad) for x, y in zip(ours, theirs, strict=True))]:
        assert (a - b).abs().max() <= TOLERANCE[inputs[0].dtype] * b.abs().max()


def ragged(lengths):
    return Ragged.of(torch.randint(4, 50, (sum(lengths),)), torch.tensor(lengths))


def plain_attention(own, other, queries, keys, causal):
    parts = zip(own[:, 0].split(queries), *(other[:, n].split(keys) for n in (-2, -1)), strict=True)
    by_head = ([x.transpose(0, 1) for x in part] for part in parts)
    mixed = [F.scaled_dot_product_attention(*x, is_causal=causal, scale=0.3) for x in by_head]
    return torch.cat(mixed, 1).transpose(0, 1)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("size", [16, 32, 48])
def test_attention(size, dtype):
    source, target = ragged(SOURCES), ragged(TARGETS)
    for causal in False, True:
        bounds = target.causal_mask() if causal else target.mask(target)
        check(
            lambda x, bounds=bounds: fused.attend(x, x, bounds, 0.3),
            lambda x, causal=causal: plain_attention(x, x, TARGETS, TARGETS, causal),
            torch.randn(sum(TARGETS), 3, 3, size).to(dtype),
        )
    check(
        lambda query, both: fused.attend(query, both, source.mask(target), 0.3),
        lambda query, both: plain_attention(query, both, TARGETS, SOURCES, False),
        torch.randn(sum(TARGETS), 1, 3, size).to(dtype),
        torch.randn(sum(SOURCES), 2, 3, size).to(dtype),
    )


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(("rows", "width"), [(3, 16), (70, 128), (41, 176)])
def test_the_sum_and_its_norm(rows, width, dtype):
    x, update = (torch.randn(2, rows, width) + 1).to(dtype)
    for keep in None, 2 * torch.randint(2, x.shape).to(dtype):
        check(
            lambda x, u, *rest, keep=keep: fused.add_norm(x, u, keep, *rest, 0.01),
            lambda x, u, *rest, keep=keep: F.layer_norm(
                x + u * (1 if keep is None else keep), [width], *rest, 0.01
            ),
            x,
            update,
            *torch.randn(2, width),
        )


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_the_cross_entropy(dtype):
    logits, bias, gold = (
        (4 * torch.randn(37, 80)).to(dtype),
        torch.randn(80),
        torch.randint(70, (37,)),
    )
    bias[70:] = -torch.inf
    logprobs = (logits.double() + bias).log_softmax(1)
    losses = fused.cross_entropy_(logits, bias, gold, 0.9)
    assert torch.allclose(losses.double(), F.nll_loss(logprobs, gold, reduction="none"), atol=1e-4)
    expected = logprobs.exp() - 0.9 * F.one_hot(gold, 80)
    assert (logits - expected).abs().max() < TOLERANCE[dtype] / 5
    assert not logits[:, 70:].any()


def test_a_model_has_the_same_gradients_with_any_threads_and_without_the_kernels(monkeypatch):
    model = Transformer(Architecture(50, 2, 2, 32, 48, 2), dropout=0.2)
    sides, weights = [ragged(SOURCES), ragged(TARGETS)], torch.randn(sum(TARGETS), 32)

    def gradients(sides):
        torch.manual_seed(0)
        found = torch.autograd.grad((model(*sides) * weights).sum(), list(model.parameters()))
        return torch.cat([gradient.flatten() for gradient in found])

    ours = gradients(sides)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)  # torch's own sums keep their order.
    assert torch.equal(ours, gradients(sides))
    monkeypatch.setattr(fused, "kernels", lambda: None)
    plain = gradients([Packed.of(side.tokens, side.bounds.diff().long()) for side in sides])
    assert 0 < (ours - plain).abs().max() < 1e-4 * plain.abs().max()
