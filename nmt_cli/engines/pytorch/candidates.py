"""The few extensions of a hypothesis that a beam could keep."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

_GROUP = 64


class Candidates(NamedTuple):
    """End-of-sentence, then the most probable other tokens. Both are [..., 1 + k]."""

    logprobs: Tensor
    tokens: Tensor

    @classmethod
    def of(cls, logits: Tensor, banned: Tensor | None, eos: int, k: int) -> Self:
        logprobs = logits.float()
        torch.log_softmax(logprobs, -1, out=logprobs)
        if banned is not None:  # After the softmax, so the others keep the values of `score`.
            logprobs.index_fill_(-1, banned, -math.inf)
        return cls.among(logprobs, eos, k)

    @classmethod
    def among(cls, logprobs: Tensor, eos: int, k: int) -> Self:
        """From [..., V], which is overwritten. No parent can supply more than a beam of k holds."""
        ending = logprobs[..., eos, None].clone()
        logprobs[..., eos].fill_(-math.inf)
        best, tokens = top_k(logprobs, min(k, logprobs.size(-1)))
        return cls(
            torch.cat([ending, best], -1), torch.nn.functional.pad(tokens, (1, 0), value=eos)
        )


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`values.topk(k)` in two stages: the k best lie in the k groups with the best maxima."""
    size = values.size(-1)
    whole = size - size % _GROUP
    if whole < 4 * k * _GROUP:
        best, indices = values.topk(k)
        return best, indices
    _, groups = values[..., :whole].unflatten(-1, (-1, _GROUP)).amax(-1).topk(k, sorted=False)
    members = groups[..., None] * _GROUP + torch.arange(_GROUP, device=values.device)
    rest = torch.arange(whole, size, device=values.device).expand(*values.shape[:-1], -1)
    candidates = torch.cat([members.flatten(-2), rest], -1)
    best, chosen = values.gather(-1, candidates).topk(k)
    return best, candidates.gather(-1, chosen)
