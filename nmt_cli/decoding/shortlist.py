"""Decoding among the entries that a sentence is likely to need, not the whole vocabulary.

Every sentence gets the commonest entries, through one product for the batch. It also gets a list
of its own, which depends on its source alone, so its neighbours change nothing.

Shapes: B sentences, W places, D width, L listed entries of the longest list.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from nmt_cli.checkpoint import Lexicon
from nmt_cli.decoding import kernels
from nmt_cli.decoding.cache import keep_rows
from nmt_cli.decoding.candidates import Candidates
from nmt_cli.decoding.decoder import CachedDecoder
from nmt_cli.model.layout import Grid
from nmt_cli.model.transformer import Transformer
from nmt_cli.subwords import Subwords


class ListedOutput:
    """The output layer, on the common entries. It keeps the rest, for the lists to draw on."""

    def __init__(self, model: Transformer, lexicon: Lexicon, precision: str) -> None:
        self.lexicon, self.weight = lexicon, model.output_weight.detach()
        bias = model.output_bias
        self.bias = torch.zeros(len(self.weight)) if bias is None else bias.detach()
        common = lexicon.common
        self.layer = kernels.fast_linear(self.weight[common], self.bias[common], precision)


class ShortlistDecoder(CachedDecoder):
    def __init__(
        self, model: Transformer, output: ListedOutput, subwords: Subwords, beam: int
    ) -> None:
        super().__init__(model, output.layer, subwords, beam)
        self.listed = output

    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        lexicon = self.listed.lexicon
        lists = pad_sequence([*map(lexicon.entries_for, sources)], True, padding_value=-1)  # [B, L]
        self.weights = self.listed.weight[lists]  # [B, L, D]
        self.biases = self.listed.bias[lists].masked_fill_(lists < 0, -math.inf)[:, None]
        self.entries = torch.cat([lexicon.common.expand(len(lists), -1), lists.clamp_min(0)], 1)
        return super().encode(sources)

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        if rows is not None:
            kept = keep_rows([self.weights, self.biases, self.entries], rows)
            self.weights, self.biases, self.entries = kept
        super().reorder(rows, parents)

    def _choose(self, states: Tensor, grid: Grid) -> Candidates:
        common, states = grid.pad(self.output(states)), grid.pad(states)
        with torch.autocast(
            "cpu", enabled=False
        ):  # In bf16, each new shape would compile a kernel.
            own = (self.weights @ states.float().mT).mT + self.biases
            logprobs = torch.cat([common, own], 2).log_softmax(-1)
        best, columns = Candidates.among(logprobs, 0, self.beam)  # End-of-sentence comes first.
        return Candidates(best, self.entries.gather(1, columns.flatten(1)).view_as(columns))
