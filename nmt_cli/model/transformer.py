"""The encoder-decoder of Vaswani et al. 2017, and its published variants.

Shapes: N tokens in B sentences, S source and T target positions, D width, H heads.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.model.functional import (
    QUERIES_AT_ONCE,
    Mask,
    add_dropout,
    add_dropout_norm,
    attend,
    dropout,
    lookup,
)
from nmt_cli.model.fused import SentenceBounds
from nmt_cli.model.hardware import narrow
from nmt_cli.model.layout import Layout, Packed, Sentences

KeyValues = tuple[Tensor, Tensor]  # Each is as the layout splits heads: [B, H, length, D/H].
Cache = Callable[[Tensor, Tensor], KeyValues]  # It stores new keys and values, and returns all.

# Gains on the embedding, on the matrices that read the states, and on those that add to them.
_GAINS = {"xavier": (1.0, 1.0, 1.0), "small": (0.5, 0.6, 0.25)}
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "swish": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
}


def sinusoids(positions: Tensor, shape: Architecture) -> Tensor:
    """Map [T] to [T, D]. Sines and cosines alternate, or all the sines come first."""
    if shape.sinusoids == "none":
        return torch.zeros(len(positions), shape.width, device=positions.device)
    span = shape.width - 2 if shape.sinusoids == "fairseq" else shape.width
    rates = 10000.0 ** (torch.arange(0, shape.width, 2, device=positions.device) / -span)
    angles = (positions[:, None] + shape.position_offset) * rates
    interleaved = shape.sinusoids == "interleaved"
    return torch.stack([angles.sin(), angles.cos()], dim=2 if interleaved else 1).flatten(1)


class SelfAttention(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads, self.scaled = shape.heads, shape.scale_attention
        self.query_key_value = nn.Linear(shape.width, 3 * shape.attention_width, shape.linear_bias)
        self.output = nn.Linear(shape.attention_width, shape.width, shape.linear_bias)

    def forward(self, x: Tensor, layout: Layout, mask: Mask, cache: Cache | None = None) -> Tensor:
        query, key, value = layout.split_heads(self.query_key_value(x), 3, self.heads)
        if cache is not None:
            key, value = cache(key, value)
        mixed = attend(query, key, value, mask, self.scaled)
        result: Tensor = self.output(layout.merge_heads(mixed))
        return result


class CrossAttention(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads, self.scaled = shape.heads, shape.scale_attention
        self.query = nn.Linear(shape.width, shape.attention_width, shape.linear_bias)
        self.key_value = nn.Linear(shape.width, 2 * shape.attention_width, shape.linear_bias)
        self.output = nn.Linear(shape.attention_width, shape.width, shape.linear_bias)

    def project(self, encoded: Tensor, layout: Layout) -> KeyValues:
        key, value = layout.split_heads(self.key_value(encoded), 2, self.heads)
        return key, value

    def forward(
        self, x: Tensor, layout: Layout, memory: KeyValues, mask: Mask, maps: list[Tensor] | None
    ) -> Tensor:
        (query,) = layout.split_heads(self.query(x), 1, self.heads)
        if maps is not None:
            assert isinstance(mask, Tensor)
            scores = (query @ memory[0].mT).float() * (query.size(3) ** -0.5 if self.scaled else 1)
            maps.append((scores + mask).softmax(3).mean(1))
        result: Tensor = self.output(layout.merge_heads(attend(query, *memory, mask, self.scaled)))
        return result


class FeedForward(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.gated, inner = shape.gated, shape.feed_forward
        self.expand = nn.Linear(shape.width, (1 + shape.gated) * inner, shape.linear_bias)
        self.activation = _ACTIVATIONS[shape.activation]
        self.output = nn.Linear(inner, shape.width, shape.linear_bias)

    def forward(self, x: Tensor) -> Tensor:
        x, inner = self.expand(x), self.output.in_features
        x = self.activation(x[:, :inner]) * x[:, inner:] if self.gated else self.activation(x)
        result: Tensor = self.output(x)
        return result


class Norm(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.epsilon = shape.norm_epsilon
        self.weight = nn.Parameter(torch.ones(shape.width))
        self.bias = nn.Parameter(torch.zeros(shape.width)) if shape.norm == "layer" else None

    def normalize(self, x: Tensor) -> Tensor:
        if self.bias is None:
            return F.rms_norm(x.float(), self.weight.shape, self.weight, self.epsilon)
        return F.layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)


class AddNorm(Norm):
    """Wraps a sub-layer in dropout, a residual sum and a norm, which pre-norm puts first."""

    def __init__(self, shape: Architecture, rate: float) -> None:
        super().__init__(shape)
        self.first, self.rate = shape.pre_norm, rate

    def forward(self, x: Tensor, sublayer: nn.Module, *arguments: object) -> Tensor:
        update = sublayer(self.normalize(x) if self.first else x, *arguments)
        rate = self.rate if self.training else 0.0
        if not self.first and self.bias is not None:
            return add_dropout_norm(x, update, rate, self.weight, self.bias, self.epsilon)
        x = add_dropout(x, update, rate)
        return x if self.first else self.normalize(x)


class EncoderLayer(nn.Module):
    def __init__(self, shape: Architecture, rate: float) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape)
        self.self_attention_norm = AddNorm(shape, rate)
        self.feed_forward = FeedForward(shape)
        self.feed_forward_norm = AddNorm(shape, rate)

    def forward(self, x: Tensor, layout: Layout, mask: Mask) -> Tensor:
        x = self.self_attention_norm(x, self.self_attention, layout, mask)
        result: Tensor = self.feed_forward_norm(x, self.feed_forward)
        return result


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture, rate: float) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape)
        self.self_attention_norm = AddNorm(shape, rate)
        self.cross_attention = CrossAttention(shape)
        self.cross_attention_norm = AddNorm(shape, rate)
        self.feed_forward = FeedForward(shape)
        self.feed_forward_norm = AddNorm(shape, rate)

    def forward(
        self,
        x: Tensor,
        layout: Layout,
        memory: KeyValues,
        source_mask: Mask,
        target_mask: Mask,
        cache: Cache | None,
        maps: list[Tensor] | None,
    ) -> Tensor:
        x = self.self_attention_norm(x, self.self_attention, layout, target_mask, cache)
        x = self.cross_attention_norm(x, self.cross_attention, layout, memory, source_mask, maps)
        result: Tensor = self.feed_forward_norm(x, self.feed_forward)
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
        self.encoder_norm = Norm(shape) if shape.pre_norm else None
        self.decoder_norm = Norm(shape) if shape.pre_norm else None
        for stack in ("encoder", "decoder") if shape.relative_buckets else ():
            bias = nn.Parameter(torch.zeros(shape.relative_buckets, shape.heads))
            self.register_parameter(f"{stack}_position_bias", bias)
            buckets = torch.tensor(shape.buckets(causal=stack == "decoder"), device="cpu")
            self.register_buffer(f"{stack}_buckets", buckets, persistent=False)
        if not self.embedding.is_meta:  # A model about to be loaded needs no values.
            self._initialize(*_GAINS[initializer])

    @classmethod
    def from_weights(cls, shape: Architecture, weights: Weights) -> Self:
        """Build an fp32 model on the CPU, in evaluation mode. It shares fp32 `weights`' memory."""
        with torch.device("meta"):
            model = cls(shape)
        tensors = {
            name: torch.from_numpy(a.astype("f4", copy=False)) for name, a in weights.items()
        }
        model.load_state_dict(tensors, assign=True)
        return model.eval()

    def weights(self) -> Weights:
        """Copy the weights to the host, where later updates leave them alone."""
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
        """Return `output_bias`, with `tokens` kept out of the softmax."""
        if not len(tokens):
            return self.output_bias
        zeros = self.embedding.new_zeros(len(self.embedding))
        return (zeros if self.output_bias is None else self.output_bias).index_fill(
            0, tokens, value
        )

    def embeddings(self) -> list[Tensor]:
        """Return the lookup tables of tokens and of relative positions."""
        return [parameter for parameter in self.parameters(recurse=False) if parameter.dim() == 2]

    def _initialize(self, embedding_gain: float, input_gain: float, output_gain: float) -> None:
        for table in self.embeddings():
            nn.init.normal_(table, std=embedding_gain * self.shape.width**-0.5)
        for name, module in self.named_modules():
            if isinstance(module, nn.Linear):
                gain = output_gain if name.endswith(".output") else input_gain
                nn.init.xavier_uniform_(module.weight, gain)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, AddNorm | Transformer):
                module.rate = rate

    def embed(self, table: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
        """Map [N] to [N, D]. `positions` holds each token's sinusoids."""
        scale = math.sqrt(self.shape.width) if self.shape.scale_embedding else 1.0
        x = positions.add(lookup(table, tokens), alpha=scale)
        # A CPU's norms keep the autocast type, so no layer has to convert its input. Pre-norm
        # states grow too large for that type.
        if x.is_cpu and not self.shape.pre_norm:
            x = narrow(x)
        return dropout(x, self.rate if self.training else 0.0)

    def _embed_sentences(self, table: Tensor, sentences: Sentences) -> Tensor:
        places = torch.arange(sentences.longest, device=sentences.tokens.device)
        positions = sinusoids(places, self.shape).index_select(0, sentences.position)
        return self.embed(table, sentences.tokens, positions)

    def position_bias(self, stack: str, offsets: Tensor) -> Tensor:
        """Map each key's offset from its query, [B, queries, keys], to [B, H, queries, keys]."""
        furthest = self.shape.relative_distance
        buckets = self.get_buffer(f"{stack}_buckets")[offsets.clamp(-furthest, furthest) + furthest]
        bias = F.embedding(buckets, self.get_parameter(f"{stack}_position_bias"))
        return bias.permute(0, 3, 1, 2).contiguous()  # CUDA's fused attention needs a dense mask.

    def _self_mask(self, stack: str, sentences: Sentences) -> Mask:
        causal = stack == "decoder"
        mask = sentences.causal_mask() if causal else sentences.mask(sentences)
        if not self.shape.relative_buckets:
            return mask
        assert isinstance(sentences, Packed) and not isinstance(mask, SentenceBounds)
        columns = torch.arange(sentences.token_at.size(1), device=sentences.tokens.device)

        def biased(queries: slice) -> Tensor:
            offsets = columns - columns[None, queries, None]
            bias = narrow(self.position_bias(stack, offsets))
            return bias.masked_fill(offsets > 0, -math.inf) if mask is None else bias + mask

        if self.training or sentences.shared or len(columns) <= QUERIES_AT_ONCE:
            return biased(slice(None))
        return biased  # The whole bias of a long sentence would take gigabytes.

    def encode(self, source: Sentences) -> list[KeyValues]:
        """Return the source's keys and values for each decoder layer."""
        x = self._embed_sentences(self.source_weight, source)
        mask = self._self_mask("encoder", source)
        for layer in self.encoder:
            x = layer(x, source, mask)
        if self.encoder_norm is not None:
            x = self.encoder_norm.normalize(x)
        readers = (m for m in self.decoder.modules() if isinstance(m, CrossAttention))
        return [reader.project(x, source) for reader in readers]

    def decode(
        self,
        x: Tensor,
        layout: Layout,
        memories: Iterable[KeyValues],
        source_mask: Mask,
        target_mask: Mask = None,
        caches: Sequence[Cache] | None = None,
        maps: list[Tensor] | None = None,
    ) -> Tensor:
        """Map embedded targets to states, both [N, D]. With no `target_mask`, it is causal.

        `maps` receives each layer's attention to the source, averaged over heads: [B, T, S].
        """
        for index, (layer, memory) in enumerate(zip(self.decoder, memories, strict=True)):
            cache = caches[index] if caches else None
            x = layer(x, layout, memory, source_mask, target_mask, cache, maps)
        if self.decoder_norm is not None:
            x = self.decoder_norm.normalize(x)
        return x * self.shape.width**-0.5 if self.shape.scale_output else x

    def forward(
        self, source: Sentences, previous: Sentences, maps: list[Tensor] | None = None
    ) -> Tensor:
        """`previous` is the target shifted right, with each sentence in the row of its source."""
        x = self._embed_sentences(self.embedding, previous)
        masks = source.mask(previous), self._self_mask("decoder", previous)
        return self.decode(x, previous, self.encode(source), *masks, maps=maps)
