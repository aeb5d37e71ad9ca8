"""How often each entry of the vocabulary is a target."""

import numpy as np
import torch
from torch import Tensor

from nmt_cli.store.data_folder import Sentences

_COUNTED = 1 << 24  # At most this many tokens, spread over the corpus.
_UNIFORM_SHARE = 0.05


def count_entries(target: Sentences, vocab_size: int) -> Tensor:
    tokens = target.tokens[:: len(target.tokens) // _COUNTED + 1]
    return torch.from_numpy(np.bincount(tokens, minlength=vocab_size)).float()


def log_prior(target: Sentences, vocab_size: int) -> Tensor:
    """The unigram distribution, smoothed so that an entry which is never a target has a share."""
    counts = count_entries(target, vocab_size)
    return ((1 - _UNIFORM_SHARE) * counts / counts.sum() + _UNIFORM_SHARE / vocab_size).log()
