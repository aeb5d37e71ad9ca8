"""Decoding among the entries that a sentence is likely to need, not the whole vocabulary.

Every sentence gets the commonest entries, through one product for the batch. It also gets a list
of its own, which depends on its source alone, so its neighbours change nothing.

Shapes: B sentences, N hypotheses, L entries in the longest list.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from nmt_cli.engines.pytorch import kernels
from nmt_cli.engines.pytorch.candidates import Candidates
from nmt_cli.engines.pytorch.decoder import CachedDecoder, stack_lists
from nmt_cli.model.transformer import Transformer
from nmt_cli.shortlist.table import Shortlist
from nmt_cli.subwords import Subwords


class ListedOutput:
    """The output layer, on the common entries. It keeps the rest, for the lists to draw on."""

    def __init__(self, model: Transformer, lexicon: Shortlist, precision: str) -> None:
        self.lexicon, self.weight = lexicon, model.output_weight.detach()
        bias = model.output_bias
        self.bias = torch.zeros(len(self.weight)) if bias is None else bias.detach()
        common = self.common = torch.from_numpy(lexicon.common)
        self.layer = kernels.fast_linear(self.weight[common], self.bias[common], precision)

    def logits(self, states: Tensor, lists: Tensor) -> Tensor:
        """Of the common entries, then of each row's list [N, L], which -1 fills."""
        listed = lists >= 0
        entries, starts = lists.masked_select(listed), F.pad(listed.sum(1).cumsum(0), (1, 0))
        pattern = kernels.sparse_pattern(starts, entries, self.bias[entries], self.weight)
        own = kernels.sparse_products(states.float(), self.weight, pattern)
        filled = torch.full(lists.shape, -math.inf).masked_scatter_(listed, own)
        return torch.cat([self.layer(states).float(), filled], 1)


class ShortlistDecoder(CachedDecoder):
    def __init__(
        self, model: Transformer, output: ListedOutput, subwords: Subwords, beam: int
    ) -> None:
        super().__init__(model, output.layer, subwords, beam)
        self.listed, self.lists = output, torch.full((0, 0), -1)  # [B, L]
        self.entries = len(output.lexicon.common)

    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        lists = [
            torch.from_numpy(self.listed.lexicon.entries_for(source)).long() for source in sources
        ]
        self.lists = stack_lists(self.lists, pad_sequence(lists, True, padding_value=-1))
        return super().encode(sources)

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        if rows is not None:
            self.lists = self.lists[rows]
        super().reorder(rows, parents)

    def _candidates(self, states: Tensor, sentence: Tensor) -> Candidates:
        lists, common = self.lists[sentence], self.listed.common
        # No list has a banned entry, and end-of-sentence comes first.
        best, columns = Candidates.of(self.listed.logits(states, lists), None, 0, self.beam)
        own = F.pad(lists, (1, 0)).gather(1, (columns - len(common) + 1).clamp_min(0)).clamp_min(0)
        tokens = common[columns.clamp_max(len(common) - 1)].where(columns < len(common), own)
        return Candidates(best, tokens)
