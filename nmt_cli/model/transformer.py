"""The encoder-decoder of Vaswani et al. 2017.

Shapes: B sentences, S source and T target positions, D width, H heads.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from nmt_cli.model.architecture import Architecture
from nmt_cli.model.functional import add_dropout, attend, dropout

KeyValues = tuple[Tensor, Tensor]  # Each [B, H, length, D/H].
Cache = Callable[[Tensor, Tensor], KeyValues]  # Takes new keys and values; returns all so far.


def sinusoids(start: int, stop: int, width: int, device: torch.device) -> Tensor:
    """[stop - start, D]: sine in column 2i, cosine in column 2i + 1."""
    rates = 10000.0 ** (torch.arange(0, width, 2, device=device) / -width)
    angles = torch.arange(start, stop, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


def split_heads(x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
    """[B, T, parts * D] to `parts` tensors of [B, H, T, D/H]."""
    return tuple(part.transpose(1, 2) for part in x.unflatten(-1, (parts, heads, -1)).unbind(2))


def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor | None, cache: Cache | None = None) -> Tensor:
        query, key, value = split_heads(self.query_key_value(x), 3, self.heads)
        if cache is not None:
            key, value = cache(key, value)
        result: Tensor = self.output(merge_heads(attend(query, key, value, mask)))
        return result


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def project(self, encoded: Tensor) -> KeyValues:
        key, value = split_heads(self.key_value(encoded), 2, self.heads)
        return key, value

    def forward(self, x: Tensor, memory: KeyValues, mask: Tensor) -> Tensor:
        (query,) = split_heads(self.query(x), 1, self.heads)
        result: Tensor = self.output(merge_heads(attend(query, *memory, mask)))
        return result


class FeedForward(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, inner)
        self.output = nn.Linear(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        # On a matrix, Linear returns no view, so the in-place ReLU costs autograd no copy.
        result: Tensor = self.output(self.expand(x.flatten(0, 1)).relu_())
        return result.view(x.shape)


class AddNorm(nn.Module):
    """What follows every sub-layer: dropout, then the residual sum, then LayerNorm."""

    def __init__(self, width: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, update: Tensor) -> Tensor:
        x = add_dropout(x, update, self.rate if self.training else 0.0)
        return nn.functional.layer_norm(x, self.weight.shape, self.weight, self.bias)


class EncoderLayer(nn.Module):
    def __init__(self, shape: Architecture, rate: float) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape.width, shape.heads)
        self.self_attention_norm = AddNorm(shape.width, rate)
        self.feed_forward = FeedForward(shape.width, shape.feed_forward)
        self.feed_forward_norm = AddNorm(shape.width, rate)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.self_attention_norm(x, self.self_attention(x, mask))
        result: Tensor = self.feed_forward_norm(x, self.feed_forward(x))
        return result


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture, rate: float) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape.width, shape.heads)
        self.self_attention_norm = AddNorm(shape.width, rate)
        self.cross_attention = CrossAttention(shape.width, shape.heads)
        self.cross_attention_norm = AddNorm(shape.width, rate)
        self.feed_forward = FeedForward(shape.width, shape.feed_forward)
        self.feed_forward_norm = AddNorm(shape.width, rate)

    def forward(
        self,
        x: Tensor,
        memory: KeyValues,
        source_mask: Tensor,
        target_mask: Tensor | None,
        cache: Cache | None,
    ) -> Tensor:
        x = self.self_attention_norm(x, self.self_attention(x, target_mask, cache))
        x = self.cross_attention_norm(x, self.cross_attention(x, memory, source_mask))
        result: Tensor = self.feed_forward_norm(x, self.feed_forward(x))
        return result


class Transformer(nn.Module):
    """Returns the decoder's states. Logits are `states @ embedding.T`, which callers fuse."""

    def __init__(self, shape: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.rate = dropout
        self.embedding = nn.Parameter(torch.empty(shape.vocab_size, shape.width))
        self.encoder = nn.ModuleList(
            EncoderLayer(shape, dropout) for _ in range(shape.encoder_layers)
        )
        self.decoder = nn.ModuleList(
            DecoderLayer(shape, dropout) for _ in range(shape.decoder_layers)
        )
        if not self.embedding.is_meta:  # A model about to be loaded needs no values.
            self._initialize()

    @classmethod
    def from_weights(cls, shape: Architecture, weights: Mapping[str, Tensor]) -> Self:
        """A model in evaluation mode that uses `weights` without copying them."""
        with torch.device("meta"):
            model = cls(shape)
        model.load_state_dict(weights, assign=True)
        return model.eval()

    def _initialize(self) -> None:
        nn.init.normal_(self.embedding, std=self.shape.width**-0.5)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight)
                nn.init.zeros_(module.bias)

    def embed(self, tokens: Tensor, start: int = 0, siblings: bool = False) -> Tensor:
        """[B, T] to [B, T, D]. `siblings` are a beam's tokens, which all stand at `start`."""
        width = self.shape.width
        positions = sinusoids(
            start, start + (1 if siblings else tokens.size(1)), width, tokens.device
        )
        x = positions.add(nn.functional.embedding(tokens, self.embedding), alpha=math.sqrt(width))
        return dropout(x, self.rate if self.training else 0.0)

    def encode(self, source: Tensor, padding: Tensor) -> tuple[list[KeyValues], Tensor]:
        """Each decoder layer's view of the source, and the mask [B, 1, 1, S] that hides padding."""
        mask = torch.where(padding, -math.inf, 0.0)[:, None, None]
        x = self.embed(source)
        for layer in self.encoder:
            x = layer(x, mask)
        attentions = (m for m in self.decoder.modules() if isinstance(m, CrossAttention))
        return [attention.project(x) for attention in attentions], mask

    def decode(
        self,
        x: Tensor,
        memories: Sequence[KeyValues],
        source_mask: Tensor,
        target_mask: Tensor | None = None,
        caches: Sequence[Cache] | None = None,
    ) -> Tensor:
        """Embedded targets to states, both [B, T, D]. With no `target_mask`, it is causal."""
        for index, layer in enumerate(self.decoder):
            x = layer(
                x, memories[index], source_mask, target_mask, caches[index] if caches else None
            )
        return x

    def forward(self, source: Tensor, padding: Tensor, previous: Tensor) -> Tensor:
        """`previous` [B, T] is the target shifted right. Causality hides its padding."""
        return self.decode(self.embed(previous), *self.encode(source, padding))
