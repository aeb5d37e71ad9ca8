"""Sampled softmax (Jean et al. 2015): a batch is scored against a part of the vocabulary."""

from typing import NamedTuple

import torch
from torch import Tensor

from nmt_cli.store.data_folder import Sentences
from nmt_cli.training.update.frequencies import count_tokens

_SIZE_MULTIPLE = 128  # A sample is rounded up to this, so that few shapes occur.
_FLATTENING = 0.75  # Rare tokens are drawn more often than they occur.


class SampledVocabulary(NamedTuple):
    ids: Tensor  # [C], ids in the vocabulary
    bias: Tensor  # [C], -log of each token's probability of being sampled
    gold: Tensor  # [N], indices into `ids`


class NegativeSampler:
    """It samples a batch's own targets, and at least `negatives` other tokens at random."""

    def __init__(self, target: Sentences, vocab_size: int, negatives: int) -> None:
        counts = count_tokens(target, vocab_size)
        self.frequency = counts / counts.sum()
        self.weight = (counts + 0.1) ** _FLATTENING
        self.negatives = negatives

    def draw(self, gold: Tensor) -> SampledVocabulary | None:
        """Draw on the host. Return None if the sample would be most of the vocabulary anyway."""
        present, places = gold.unique(return_inverse=True)
        size = len(present) + self.negatives
        size += -size % _SIZE_MULTIPLE
        if 2 * size > len(self.weight):
            return None
        # Priority sampling (Duffield et al. 2007): the first key left out is the threshold
        # from which each token's inclusion probability follows.
        keys = (torch.rand_like(self.weight) / self.weight).index_fill_(0, present, torch.inf)
        lowest, drawn = keys.topk(size - len(present) + 1, largest=False)
        ids = torch.cat([present, drawn[:-1]])
        not_drawn = (1 - self.weight[ids] * lowest[-1]).clamp_min(0)
        not_present = (-len(gold) * self.frequency[ids]).exp()
        return SampledVocabulary(ids, -(1 - not_drawn * not_present).log(), places)
