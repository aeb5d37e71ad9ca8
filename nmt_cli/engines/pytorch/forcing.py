"""Known targets go through the model in one forward pass.

Shapes: B pairs with N target tokens in all, S source and T target positions, V vocabulary size.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.engines.interface import Forced, Pair
from nmt_cli.model.hardware import send
from nmt_cli.model.layout import Packed

if TYPE_CHECKING:
    from nmt_cli.engines.pytorch.engine import TorchEngine

_LOGITS_AT_ONCE = 1 << 24


def force(
    engine: "TorchEngine", pairs: Sequence[Pair], attention: bool, whole: bool
) -> list[Forced]:
    model, device = engine.model, engine.device
    source = Packed.from_lists([pair.source for pair in pairs]).to(device)
    previous = Packed.from_lists([[engine.bos, *pair.target[:-1]] for pair in pairs]).to(device)
    targets = send(torch.tensor([token for pair in pairs for token in pair.target]), device)
    layers: list[Tensor] = []
    states = model(source, previous, layers if attention else None)

    scores, distributions = [], []
    rows = max(1, _LOGITS_AT_ONCE // len(engine.weight))
    for chunk, tokens in zip(states.split(rows), targets.split(rows), strict=True):
        logprobs = F.linear(chunk, engine.weight, engine.bias).float().log_softmax(1)
        if whole:
            distributions.append(logprobs[:, : model.shape.vocab_size].to("cpu", copy=True))
        of_targets = logprobs.gather(1, tokens[:, None])[:, 0]
        best = logprobs.index_fill_(1, engine.unlisted[:-1], -math.inf).amax(1)
        scores.append(torch.stack([of_targets, best]))

    target_logprobs, best_logprobs = torch.cat(scores, 1).cpu().numpy()
    weights = torch.stack(layers, 2).cpu().numpy() if attention else None  # [B, T, layers, S]
    distribution = np.concatenate(distributions) if whole else None
    results, start = [], 0
    for row, pair in enumerate(pairs):
        length = len(pair.target)
        own = slice(start, start + length)
        start += length
        forced = Forced(
            target_logprobs[own],
            best_logprobs[own],
            None if weights is None else weights[row, :length, :, : len(pair.source)].copy(),
            None if distribution is None else distribution[own],
        )
        results.append(forced)
    return results
