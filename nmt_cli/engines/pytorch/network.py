"""The model on its device, which an engine's decoders share.

Shapes: B pairs with N target tokens in all, S source and T target positions, V vocabulary size.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt_cli.engines.interface import Pair
from nmt_cli.model import hardware
from nmt_cli.model.layout import Packed
from nmt_cli.model.transformer import Transformer
from nmt_cli.store.checkpoint import Checkpoint

_ALIGNMENT = 64  # cuBLAS's fastest kernels need a multiple of this many outputs.
_LOGITS_AT_ONCE = 1 << 24


class Network:
    def __init__(self, loaded: Checkpoint, precision: str, device: torch.device) -> None:
        subwords = loaded.subwords
        self.device, self.precision, self.dtype = device, precision, hardware.DTYPES[precision]
        self.bos, self.eos = subwords.bos, subwords.eos
        self.banned = torch.tensor(subwords.banned, dtype=torch.int64).to(device)
        model = Transformer.from_weights(loaded.config.architecture, loaded.weights)
        model.requires_grad_(False)
        weight, bias = _output_layer(model, subwords.masked)
        self.weight, self.bias = weight.to(device, self.dtype), bias.to(device, self.dtype)
        self.true_bias = self.bias
        if loaded.adjustment is not None:
            adjustment = F.pad(
                torch.tensor(loaded.adjustment), (0, len(bias) - len(subwords.pieces))
            )
            self.true_bias = (bias + adjustment).to(device, self.dtype)
        for module in model.modules():
            if isinstance(module, nn.Linear):  # Otherwise autocast would convert it at each step.
                module.to(self.dtype)
        self.model = model.to(device)

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.weight, self.bias).float()

    def force(self, pairs: Sequence[Pair], attention: list[Tensor] | None, whole: bool) -> Tensor:
        """Return each target token's log-probability, the best one, and if `whole` all V of them.

        `attention` receives a tensor [B, T, S] for each layer.
        """
        source = Packed.from_lists([pair.source for pair in pairs])
        previous = Packed.from_lists([[self.bos, *pair.target[:-1]] for pair in pairs])
        targets = torch.tensor([[token] for pair in pairs for token in pair.target]).long()
        targets = hardware.send(targets, self.device)
        states = self.model(source.to(self.device), previous.to(self.device), attention)
        listed = self.model.shape.vocab_size if whole else 0
        scores = torch.empty(len(states), 2 + listed, device=self.device)
        size = max(1, _LOGITS_AT_ONCE // len(self.weight))
        for start in range(0, len(states), size):
            rows = slice(start, start + size)
            logprobs = F.linear(states[rows], self.weight, self.true_bias).float().log_softmax(1)
            scores[rows, :1] = logprobs.gather(1, targets[rows])
            scores[rows, 2:] = logprobs[:, :listed]
            scores[rows, 1] = logprobs.index_fill_(1, self.banned, -math.inf).amax(1)
        return scores


def _output_layer(model: Transformer, masked: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Return its weight and bias, padded with tokens that have no probability."""
    weight, bias = model.output_weight, model.masked_bias(torch.tensor(masked, dtype=torch.int64))
    bias = torch.zeros(len(weight)) if bias is None else bias
    extra = -len(weight) % _ALIGNMENT
    return F.pad(weight, (0, 0, 0, extra)), F.pad(bias, (0, extra), value=-math.inf)
