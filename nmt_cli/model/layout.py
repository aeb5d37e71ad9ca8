"""The model's states are one matrix [N, D], with a row for each token.

Only attention sees sentences. A layout takes the rows to its [B, H, T, D/H] and back.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from nmt_cli.model.fused import SentenceBounds
from nmt_cli.model.hardware import narrow, send


class Beams(NamedTuple):
    """The newest tokens of N hypotheses. Those that share keys and values lie in one row."""

    token_at: Tensor  # [B, T]. Padding repeats a token.
    cell: Tensor  # [N], each token's index in [B * T]

    def split_heads(self, x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
        padded = x.index_select(0, self.token_at.flatten())
        return padded.view(*self.token_at.shape, parts, heads, -1).permute(2, 0, 3, 1, 4).unbind()

    def merge_heads(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2).reshape(-1, x.size(1) * x.size(3)).index_select(0, self.cell)


class Packed(NamedTuple):
    """Sentences of any lengths, end to end, so that no layer but attention computes on padding.

    For attention they lie in B rows of T columns. Masks keep apart sentences that share a row.
    """

    tokens: Tensor  # [N]
    position: Tensor  # [N], each token's position in its sentence
    row: Tensor  # [N], each token's row in [B, T]
    column: Tensor  # [N], each token's column
    token_at: Tensor  # [B, T], each cell's index in `tokens`, with 0 on padding
    sentence_at: Tensor  # [B, T], each cell's sentence, with -1 on padding
    shared: bool  # Whether a row may hold several sentences.

    @classmethod
    def of(cls, tokens: Tensor, lengths: Tensor) -> Self:
        """Give each sentence a row. Pass host tensors, as reading a GPU's would wait for it."""
        columns = int(lengths.max())
        starts = torch.arange(len(lengths)) * columns
        return cls.placed(tokens, lengths, starts, columns)._replace(shared=False)

    @classmethod
    def from_lists(cls, sentences: Sequence[Sequence[int]]) -> Self:
        tokens = torch.tensor([token for sentence in sentences for token in sentence])
        return cls.of(tokens.long(), torch.tensor([len(sentence) for sentence in sentences]))

    @classmethod
    def placed(cls, tokens: Tensor, lengths: Tensor, starts: Tensor, columns: int) -> Self:
        """Put each sentence's first token at its index in [B * T]. `starts` must rise."""
        index, sentence = torch.arange(len(tokens)), torch.repeat_interleave(lengths)
        position = index - (lengths.cumsum(0) - lengths)[sentence]
        place = starts[sentence] + position
        shape = int(starts[-1]) // columns + 1, columns
        token_at = torch.zeros(shape, dtype=torch.int64).put_(place, index)
        sentence_at = torch.full(shape, -1).put_(place, sentence)
        return cls(tokens, position, place // columns, place % columns, token_at, sentence_at, True)

    @property
    def longest(self) -> int:
        """No sentence has more tokens."""
        return self.token_at.size(1)

    def to(self, device: torch.device) -> Self:
        moved: dict[str, Any] = {f: send(getattr(self, f), device) for f in self._fields[:-1]}
        return self._replace(**moved)

    def mask(self, queries: "Sentences") -> Tensor:
        """Return an additive mask [B, 1, queries or 1, T] that shows a query its own sentence."""
        assert isinstance(queries, Packed)
        if not self.shared:
            return _additive_mask(self.sentence_at[:, None] < 0)
        own = queries.sentence_at[:, :, None]  # Padding sees every key, or it would get NaN.
        return _additive_mask((self.sentence_at[:, None] != own) & (own >= 0))

    def causal_mask(self) -> Tensor | None:
        """Return None if each sentence has its own row, as causal attention hides the padding."""
        if not self.shared:
            return None
        columns = torch.arange(self.token_at.size(1), device=self.token_at.device)
        return self.mask(self).masked_fill_(columns > columns[:, None], -math.inf)

    def split_heads(self, x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
        """Map [N, parts * D] to `parts` tensors [B, H, T, D/H], padded with the first token."""
        padded: Tensor = _Pad.apply(x, self, parts, heads)  # type: ignore[no-untyped-call]
        return padded.unbind() if parts > 1 else (padded.squeeze(0),)

    def merge_heads(self, x: Tensor) -> Tensor:
        packed: Tensor = _Unpad.apply(x, self)  # type: ignore[no-untyped-call]
        return packed


class Ragged(NamedTuple):
    """Sentences end to end, for the fused attention of a CPU, which needs no rows."""

    tokens: Tensor  # [N]
    position: Tensor  # [N], each token's position in its sentence
    bounds: Tensor  # [sentences + 1], where each sentence starts, and where the last ends
    longest: int

    @classmethod
    def of(cls, tokens: Tensor, lengths: Tensor) -> Self:
        sizes = lengths.numpy()
        bounds = np.append(0, sizes.cumsum()).astype(np.int32)
        position = np.arange(len(tokens)) - bounds[:-1].repeat(sizes)
        return cls(tokens, torch.from_numpy(position), torch.from_numpy(bounds), int(sizes.max()))

    def mask(self, queries: "Sentences") -> SentenceBounds:
        assert isinstance(queries, Ragged)
        return SentenceBounds(queries.bounds, self.bounds, self.longest)

    def causal_mask(self) -> SentenceBounds:
        return SentenceBounds(self.bounds, self.bounds, self.longest, causal=True)

    def split_heads(self, x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
        """Give [N, parts * D] as [N, parts, H, D/H] for each part. The kernel picks the parts."""
        return (x.view(len(x), parts, heads, -1),) * parts

    def merge_heads(self, x: Tensor) -> Tensor:
        return x.flatten(1)


def _additive_mask(hidden: Tensor) -> Tensor:
    return narrow(torch.where(hidden[:, None], -math.inf, 0.0))


def _pad(x: Tensor, layout: Packed, parts: int, heads: int) -> Tensor:
    """Map [N, parts * D] to [parts, B, H, T, D/H]. One gather both pads and transposes."""
    offsets = torch.arange(parts * heads, device=x.device).view(parts, 1, heads, 1)
    index = layout.token_at[:, None] * (parts * heads) + offsets
    pieces = x.reshape(-1, x.size(1) // (parts * heads))
    return pieces.index_select(0, index.flatten()).view(*index.shape, -1)


def _unpad(x: Tensor, layout: Packed) -> Tensor:
    parts, rows, heads, columns, size = x.shape
    starts = torch.arange(parts * rows * heads, device=x.device) * columns
    starts = starts.view(parts, rows, heads).transpose(0, 1).flatten(1)
    index = starts.index_select(0, layout.row) + layout.column[:, None]
    return x.reshape(-1, size).index_select(0, index.flatten()).view(-1, parts * heads * size)


# Padding and unpadding are each other's gradients. Autograd would scatter, several times slower.
class _Pad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layout: Packed, parts: int, heads: int) -> Tensor:
        ctx.layout = layout
        return _pad(x, layout, parts, heads)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _unpad(gradient, ctx.layout), None, None, None  # Padding's gradient is 0.


class _Unpad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layout: Packed) -> Tensor:
        ctx.layout, ctx.heads = layout, x.size(1)
        return _unpad(x[None], layout)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        padded = _pad(gradient, ctx.layout, 1, ctx.heads)[0]
        real = ctx.layout.sentence_at[:, None, :, None] >= 0
        return padded.mul_(real.to(padded.dtype)), None


Sentences = Packed | Ragged
Layout = Beams | Sentences
