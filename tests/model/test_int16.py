"""The products in int16, against torch's in double precision."""

import copy
import random

import pytest
import torch
from torch import nn

from nmt_cli.model import int16

pytestmark = pytest.mark.usefixtures("every_instruction_set")


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


def matrix(rows, columns, stacked, transposed):
    """Return a slice of a larger matrix, so that it is not contiguous."""
    x = torch.randn(*stacked, max(rows, columns) + 3, max(rows, columns) + 3)
    return (x.mT if transposed else x)[..., :rows, :columns]


def test_any_shape_and_layout_gives_the_same_product_on_any_threads(monkeypatch):
    draw = random.Random(0)
    for _ in range(25):
        rows, terms, columns = draw.choices([16, 48, 64, 272, 528], [3, 3, 3, 2, 1], k=3)
        stacked = draw.choice([(), (3,)])
        left = matrix(rows, terms, stacked, draw.random() < 0.5)
        right = matrix(terms, columns, stacked, draw.random() < 0.5)
        found = []
        for threads in 1, draw.choice([2, 3, 6]):
            monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
            found.append(int16.multiply(left, right))
        assert 1e-5 < error(found[0], left.double() @ right.double()) < 6e-4
        assert torch.equal(*found)


@pytest.mark.parametrize("terms", [272, 20], ids=["kernel", "torch"])
def test_a_product_is_added_to_a_total(terms):
    left, right, total = torch.randn(32, terms), torch.randn(terms, 48), 9 * torch.randn(32, 48)
    expected = total + left.double() @ right.double()
    assert int16.multiply(left, right, total) is total
    assert error(total, expected) < 6e-4


def test_the_largest_sums_do_not_overflow():
    left, right = torch.full((16, 512), -3.0), torch.full((512, 16), 7.0)
    assert torch.allclose(int16.multiply(left, right), left @ right)


def test_a_small_row_or_column_is_as_exact_as_a_large_one():
    sizes = torch.logspace(-12, 12, 32)
    left, right = sizes[:, None] * torch.randn(32, 64), sizes * torch.randn(64, 32)
    left[3] = 0
    found, scales = int16.multiply(left, right), sizes.outer(sizes)
    assert error(found / scales, left.double() @ right.double() / scales) < 6e-4
    assert not found[3].any()


@pytest.mark.parametrize("poison", [torch.nan, torch.inf, -torch.inf])
def test_a_number_that_is_not_finite_spoils_its_row_or_column(poison):
    """Otherwise the optimiser would not know to skip the update."""
    left, right = torch.randn(2, 48, 48)
    left[5, 20] = right[33, 7] = poison
    assert torch.equal(int16.multiply(left, right).isfinite(), (left @ right).isfinite())


@pytest.mark.parametrize("bias", [True, False])
def test_a_layer_rounds_its_products_only_while_it_trains(bias):
    layer, x, gradient = nn.Linear(48, 80, bias), torch.randn(64, 48), torch.randn(64, 80)
    plain = copy.deepcopy(layer)
    int16.convert(layer)

    def results(layer):
        y = layer(x.requires_grad_())
        return y.detach(), *torch.autograd.grad(y, [x, *layer.parameters()], gradient)

    errors = list(map(error, results(layer), results(plain)))
    assert min(errors[:3]) > 1e-5
    assert max(errors) < 6e-4
    assert torch.equal(layer.eval()(x), plain(x))
