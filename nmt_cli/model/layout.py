"""The model's states are one matrix [N, D], a row a token. Only attention sees sentences.

A layout takes those rows to attention's [B, H, T, D/H] and back.
"""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from nmt_cli.hardware import send


class Grid(NamedTuple):
    """B sentences with equally many tokens, as in a step of the search."""

    sentences: int

    def split_heads(self, x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
        size = x.size(1) // (parts * heads)
        return x.view(self.sentences, -1, parts, heads, size).permute(2, 0, 3, 1, 4).unbind()

    def merge_heads(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2).reshape(-1, x.size(1) * x.size(3))


class Packed(NamedTuple):
    """Sentences of any lengths, end to end, so that no layer but attention computes on padding."""

    tokens: Tensor  # [N]
    sentence: Tensor  # [N], each token's sentence
    position: Tensor  # [N], and its place in it
    rows: Tensor  # [B, T], the reverse: which token stands at each place, or 0
    real: Tensor  # [B, T], False on padding

    @classmethod
    def of(cls, tokens: Tensor, lengths: Tensor) -> Self:
        """From tokens [N] and lengths [B], on the host: a GPU would have to be waited for."""
        real = torch.arange(int(lengths.max())) < lengths[:, None]
        sentence, position = real.nonzero().T.contiguous()
        rows = (real.flatten().cumsum(0).view_as(real) - 1) * real
        return cls(tokens, sentence, position, rows, real)

    def to(self, device: torch.device) -> Self:
        return type(self)(*(send(tensor, device) for tensor in self))

    def split_heads(self, x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
        """[N, parts * D] to `parts` tensors of [B, H, T, D/H]. Padding repeats the first token."""
        padded: Tensor = _Pad.apply(x, self, parts, heads)  # type: ignore[no-untyped-call]
        return padded.unbind() if parts > 1 else (padded.squeeze(0),)

    def merge_heads(self, x: Tensor) -> Tensor:
        packed: Tensor = _Unpad.apply(x, self)  # type: ignore[no-untyped-call]
        return packed


def _pad(x: Tensor, layout: Packed, parts: int, heads: int) -> Tensor:
    """[N, parts * D] to [parts, B, H, T, D/H]. One gather both pads and transposes."""
    offsets = torch.arange(parts * heads, device=x.device).view(parts, 1, heads, 1)
    index = layout.rows[:, None] * (parts * heads) + offsets
    pieces = x.reshape(-1, x.size(1) // (parts * heads))
    return pieces.index_select(0, index.flatten()).view(*index.shape, -1)


def _unpad(x: Tensor, layout: Packed) -> Tensor:
    parts, sentences, heads, length, size = x.shape
    starts = torch.arange(parts * sentences * heads, device=x.device) * length
    starts = starts.view(parts, sentences, heads).transpose(0, 1).flatten(1)
    index = starts.index_select(0, layout.sentence) + layout.position[:, None]
    return x.reshape(-1, size).index_select(0, index.flatten()).view(-1, parts * heads * size)


# Each is the other's gradient. Autograd's own would be a scatter, several times slower.
class _Pad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layout: Packed, parts: int, heads: int) -> Tensor:
        ctx.layout = layout
        return _pad(x, layout, parts, heads)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _unpad(gradient, ctx.layout), None, None, None  # Masks keep it at 0 on padding.


class _Unpad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layout: Packed) -> Tensor:
        ctx.layout, ctx.heads = layout, x.size(1)
        return _unpad(x[None], layout)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        padded = _pad(gradient, ctx.layout, 1, ctx.heads)[0]
        return padded.mul_(ctx.layout.real[:, None, :, None].to(padded.dtype)), None


Layout = Grid | Packed
