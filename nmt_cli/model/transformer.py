"""The encoder-decoder of Vaswani et al. 2017.

Shapes: N tokens in B sentences, S source and T target positions, D width, H heads.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn

from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.model.functional import Mask, add_dropout, attend, dropout, lookup
from nmt_cli.model.hardware import narrow
from nmt_cli.model.layout import Layout, Packed

KeyValues = tuple[Tensor, Tensor]  # Each [B, H, length, D/H].
Cache = Callable[[Tensor, Tensor], KeyValues]  # Takes new keys and values; returns all so far.

# Gains on the embedding, on the matrices that read the states, and on those that add to them.
_GAINS = {"xavier": (1.0, 1.0, 1.0), "small": (0.5, 0.6, 0.25)}
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "swish": nn.functional.silu,
    "gelu": nn.functional.gelu,
    "gelu_tanh": partial(nn.functional.gelu, approximate="tanh"),
}


def sinusoids(positions: Tensor, shape: Architecture) -> Tensor:
    """[T] to [T, D]: sine in column 2i and cosine in column 2i + 1, or in halves, sines first."""
    rates = 10000.0 ** (torch.arange(0, shape.width, 2, device=positions.device) / -shape.width)
    angles = positions[:, None] * rates
    interleaved = shape.sinusoids == "interleaved"
    return torch.stack([angles.sin(), angles.cos()], dim=2 if interleaved else 1).flatten(1)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(
        self, x: Tensor, layout: Layout, mask: Mask | None, cache: Cache | None = None
    ) -> Tensor:
        query, key, value = layout.split_heads(self.query_key_value(x), 3, self.heads)
        if cache is not None:
            key, value = cache(key, value)
        result: Tensor = self.output(layout.merge_heads(attend(query, key, value, mask)))
        return result


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def project(self, encoded: Tensor, layout: Layout) -> KeyValues:
        key, value = layout.split_heads(self.key_value(encoded), 2, self.heads)
        return key, value

    def forward(self, x: Tensor, layout: Layout, memory: KeyValues, mask: Mask) -> Tensor:
        (query,) = layout.split_heads(self.query(x), 1, self.heads)
        result: Tensor = self.output(layout.merge_heads(attend(query, *memory, mask)))
        return result


class FeedForward(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.expand = nn.Linear(shape.width, shape.feed_forward)
        self.activation = _ACTIVATIONS[shape.activation]
        self.output = nn.Linear(shape.feed_forward, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.output(self.activation(self.expand(x)))
        return result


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
        self.feed_forward = FeedForward(shape)
        self.feed_forward_norm = AddNorm(shape.width, rate)

    def forward(self, x: Tensor, layout: Layout, mask: Tensor) -> Tensor:
        x = self.self_attention_norm(x, self.self_attention(x, layout, mask))
        result: Tensor = self.feed_forward_norm(x, self.feed_forward(x))
        return result


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture, rate: float) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape.width, shape.heads)
        self.self_attention_norm = AddNorm(shape.width, rate)
        self.cross_attention = CrossAttention(shape.width, shape.heads)
        self.cross_attention_norm = AddNorm(shape.width, rate)
        self.feed_forward = FeedForward(shape)
        self.feed_forward_norm = AddNorm(shape.width, rate)

    def forward(
        self,
        x: Tensor,
        layout: Layout,
        memory: KeyValues,
        source_mask: Mask,
        target_mask: Mask | None,
        cache: Cache | None,
    ) -> Tensor:
        x = self.self_attention_norm(x, self.self_attention(x, layout, target_mask, cache))
        x = self.cross_attention_norm(x, self.cross_attention(x, layout, memory, source_mask))
        result: Tensor = self.feed_forward_norm(x, self.feed_forward(x))
        return result


class Transformer(nn.Module):
    """Returns the decoder's states. Callers apply `output_weight` and `output_bias`, fused."""

    def __init__(
        self, shape: Architecture, dropout: float = 0.0, initializer: str = "xavier"
    ) -> None:
        super().__init__()
        self.shape = shape
        self.rate = dropout

        def table(rows: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(rows, shape.width))

        self.embedding = table(shape.vocab_size)
        self.source_embedding = table(shape.source_vocab_size) if shape.source_vocab_size else None
        self.output_embedding = None if shape.tied_output else table(shape.vocab_size)
        bias = nn.Parameter(torch.zeros(shape.vocab_size))
        self.output_bias = bias if shape.output_bias else None
        self.encoder = nn.ModuleList(
            EncoderLayer(shape, dropout) for _ in range(shape.encoder_layers)
        )
        self.decoder = nn.ModuleList(
            DecoderLayer(shape, dropout) for _ in range(shape.decoder_layers)
        )
        if not self.embedding.is_meta:  # A model about to be loaded needs no values.
            self._initialize(*_GAINS[initializer])

    @classmethod
    def from_weights(cls, shape: Architecture, weights: Weights) -> Self:
        """On the CPU, in fp32 and evaluation mode. It shares the memory of fp32 `weights`."""
        with torch.device("meta"):
            model = cls(shape)
        tensors = {
            name: torch.from_numpy(a.astype("f4", copy=False)) for name, a in weights.items()
        }
        model.load_state_dict(tensors, assign=True)
        return model.eval()

    def weights(self) -> Weights:
        """A copy on the host, which later updates leave alone."""
        return {name: x.to("cpu", copy=True).numpy() for name, x in self.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        self.load_state_dict(Transformer.from_weights(self.shape, weights).state_dict())

    @property
    def source_weight(self) -> Tensor:
        return self.embedding if self.source_embedding is None else self.source_embedding

    @property
    def output_weight(self) -> Tensor:
        return self.embedding if self.output_embedding is None else self.output_embedding

    def masked_bias(self, tokens: Tensor, value: float = -math.inf) -> Tensor | None:
        """`output_bias`, with `tokens` kept out of the softmax."""
        if not len(tokens):
            return self.output_bias
        zeros = self.embedding.new_zeros(len(self.embedding))
        return (zeros if self.output_bias is None else self.output_bias).index_fill(
            0, tokens, value
        )

    def embeddings(self) -> list[Tensor]:
        return [parameter for parameter in self.parameters(recurse=False) if parameter.dim() == 2]

    def _initialize(self, embedding_gain: float, input_gain: float, output_gain: float) -> None:
        for table in self.embeddings():
            nn.init.normal_(table, std=embedding_gain * self.shape.width**-0.5)
        for name, module in self.named_modules():
            if isinstance(module, nn.Linear):
                gain = output_gain if name.endswith(".output") else input_gain
                nn.init.xavier_uniform_(module.weight, gain)
                nn.init.zeros_(module.bias)

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, AddNorm | Transformer):
                module.rate = rate

    def embed(self, table: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
        """[N] to [N, D]. `positions` are sinusoids: a row for each token, or one for all."""
        scale = math.sqrt(self.shape.width) if self.shape.scale_embedding else 1.0
        x = positions.add(lookup(table, tokens), alpha=scale)
        if x.is_cpu:  # Its norms keep this precision, so no layer has to convert its input.
            x = narrow(x)
        return dropout(x, self.rate if self.training else 0.0)

    def _embed_sentences(self, table: Tensor, sentences: Packed) -> Tensor:
        places = torch.arange(sentences.token_at.size(1), device=sentences.tokens.device)
        positions = sinusoids(places, self.shape).index_select(0, sentences.position)
        return self.embed(table, sentences.tokens, positions)

    def encode(self, source: Packed) -> list[KeyValues]:
        """Each decoder layer's view of the source."""
        x, mask = self._embed_sentences(self.source_weight, source), source.mask(source)
        for layer in self.encoder:
            x = layer(x, source, mask)
        attentions = (m for m in self.decoder.modules() if isinstance(m, CrossAttention))
        return [attention.project(x, source) for attention in attentions]

    def decode(
        self,
        x: Tensor,
        layout: Layout,
        memories: Sequence[KeyValues],
        source_mask: Mask,
        target_mask: Mask | None = None,
        caches: Sequence[Cache] | None = None,
    ) -> Tensor:
        """Embedded targets to states, both [N, D]. With no `target_mask`, it is causal."""
        for index, layer in enumerate(self.decoder):
            cache = caches[index] if caches else None
            x = layer(x, layout, memories[index], source_mask, target_mask, cache)
        return x

    def forward(self, source: Packed, previous: Packed) -> Tensor:
        """`previous` is the target shifted right, with each sentence in the row of its source."""
        x = self._embed_sentences(self.embedding, previous)
        masks = source.mask(previous), previous.causal_mask()
        return self.decode(x, previous, self.encode(source), *masks)
