import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from nmt_cli.model.architecture import Architecture
from nmt_cli.model.functional import add_dropout, attend, dropout
from nmt_cli.model.layout import Packed
from nmt_cli.model.transformer import Transformer
from nmt_cli.training.plan.presets import PRESETS
from tests.helpers import random_model


def embed_by_formula(model, tokens):
    d = model.shape.width
    positions = [
        [(math.sin, math.cos)[j % 2](p / 10000 ** (2 * (j // 2) / d)) for j in range(d)]
        for p in range(tokens.size(1))
    ]
    return model.embedding[tokens] * math.sqrt(d) + torch.tensor(positions)


def as_torch_layer(layer, shape):
    decoder = hasattr(layer, "cross_attention")
    kind = nn.TransformerDecoderLayer if decoder else nn.TransformerEncoderLayer
    theirs = kind(shape.width, shape.heads, shape.feed_forward, dropout=0.0, batch_first=True)
    weights = {}
    for part in ("weight", "bias"):
        ours = {k.removesuffix(f".{part}"): v for k, v in layer.state_dict().items()}
        weights[f"self_attn.in_proj_{part}"] = ours["self_attention.query_key_value"]
        weights[f"self_attn.out_proj.{part}"] = ours["self_attention.output"]
        weights[f"linear1.{part}"] = ours["feed_forward.expand"]
        weights[f"linear2.{part}"] = ours["feed_forward.output"]
        weights[f"norm1.{part}"] = ours["self_attention_norm"]
        weights[f"norm{2 + decoder}.{part}"] = ours["feed_forward_norm"]
        if decoder:
            projections = [ours["cross_attention.query"], ours["cross_attention.key_value"]]
            weights[f"multihead_attn.in_proj_{part}"] = torch.cat(projections)
            weights[f"multihead_attn.out_proj.{part}"] = ours["cross_attention.output"]
            weights[f"norm2.{part}"] = ours["cross_attention_norm"]
    theirs.load_state_dict(weights)
    return theirs


def in_one_row(tokens, lengths):
    """Put all sentences in one row, with a gap after each."""
    starts = (lengths + 2).cumsum(0) - lengths - 2
    return Packed.placed(tokens, lengths, starts, int(lengths.sum()) + 7)


@pytest.mark.parametrize("lay_out", [Packed.of, in_one_row])
@pytest.mark.parametrize("length", [5, 20, 140])
def test_logits_equal_those_of_torchs_layers(length, lay_out):
    model = random_model()
    source, previous = torch.randint(50, (3, length + 2)), torch.randint(50, (3, length))
    padding = torch.arange(length + 2) >= torch.tensor([[length + 2], [3], [1]])
    real = torch.arange(length) < torch.tensor([[2], [length], [4]])

    memory, x = embed_by_formula(model, source), embed_by_formula(model, previous)
    for layer in model.encoder:
        memory = as_torch_layer(layer, model.shape)(memory, src_key_padding_mask=padding)
    causal = nn.Transformer.generate_square_subsequent_mask(length)
    for layer in model.decoder:
        x = as_torch_layer(layer, model.shape)(x, memory, causal, memory_key_padding_mask=padding)

    sides = (lay_out(t[kept], kept.sum(1)) for t, kept in ((source, ~padding), (previous, real)))
    ours = model(*sides) @ model.embedding.T
    torch.testing.assert_close(ours, x[real] @ model.embedding.T, atol=1e-4, rtol=0)


@pytest.mark.parametrize("lay_out", [Packed.of, in_one_row])
@pytest.mark.parametrize("causal", [True, False])
def test_the_gradient_through_packing_equals_finite_differences(causal, lay_out):
    layout = lay_out(torch.zeros(8), torch.tensor([3, 1, 4]))
    mask = layout.causal_mask() if causal else layout.mask(layout)

    def attention(x):
        parts = layout.split_heads(x, 3, 2)
        if mask is None:
            return layout.merge_heads(F.scaled_dot_product_attention(*parts, is_causal=True))
        return layout.merge_heads(attend(*parts, mask.double()))

    torch.manual_seed(0)
    x = torch.randn(8, 12, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(attention, x)


@pytest.mark.parametrize("keys", [3, 16, 40])
@pytest.mark.parametrize("causal", [True, False])
def test_attention_and_its_gradients_equal_torchs(keys, causal):
    torch.manual_seed(0)
    inputs = [torch.randn(2, 4, keys, 8, requires_grad=True) for _ in range(3)]
    mask = None if causal else torch.randn(2, 1, 1, keys)
    ours = attend(*inputs, mask)
    theirs = F.scaled_dot_product_attention(*inputs, mask, is_causal=causal)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(attend(*(x.detach() for x in inputs), mask), theirs)
    direction = torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, direction) for y in (ours, theirs)))


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    ones = torch.ones(50_001, 4)
    for result in (dropout(ones, rate), add_dropout(ones, ones, rate) - 1):
        assert result.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
        assert (result == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.007)
        assert (result.T.corrcoef() - torch.eye(4)).abs().max() < 0.02
    masks = torch.stack([dropout(ones, rate).flatten() for _ in range(20)])
    assert (masks.corrcoef() - torch.eye(20)).abs().max() < 0.02


@pytest.mark.parametrize(
    ("preset", "millions", "heads", "rate", "steps", "averaged"),
    [("base", 63.1, 8, 0.1, 100_000, 5), ("big", 214.2, 16, 0.3, 300_000, 20)],
)
def test_the_papers_presets(preset, millions, heads, rate, steps, averaged):
    p = PRESETS[preset]
    with torch.device("meta"):
        model = Transformer(p.architecture(37_000))
    assert round(sum(weight.numel() for weight in model.parameters()) / 1e6, 1) == millions
    assert (p.heads, p.dropout, p.max_steps, p.average) == (heads, rate, steps, averaged)
    assert (p.optimizer, p.adam_beta1, p.adam_beta2, p.adam_epsilon) == ("adam", 0.9, 0.98, 1e-9)
    assert (p.batch_tokens, p.label_smoothing, p.weight_decay, p.clip_norm) == (25_000, 0.1, 0, 0)


@pytest.mark.parametrize(("initializer", "gains"), [("xavier", (1, 1)), ("small", (0.6, 0.25))])
def test_initial_weights_have_xaviers_spread_times_a_gain(initializer, gains):
    torch.manual_seed(0)
    model = Transformer(Architecture(50, 1, 1, 128, 384, 4), initializer=initializer)
    layer = model.decoder[0].feed_forward
    for linear, gain in zip((layer.expand, layer.output), gains, strict=True):
        assert linear.weight.std().item() == pytest.approx(gain * (2 / 512) ** 0.5, rel=0.02)
