"""How often each token of the vocabulary is a target."""

import numpy as np
import torch
from torch import Tensor

from nmt_cli.store.data_folder import Sentences

_COUNTED = 1 << 24  # At most this many tokens are counted, spread over the corpus.
_UNIFORM_SHARE = 0.05


def count_tokens(target: Sentences, vocab_size: int) -> Tensor:
    tokens = target.tokens[:: len(target.tokens) // _COUNTED + 1]
    return torch.from_numpy(np.bincount(tokens, minlength=vocab_size)).float()


def log_prior(target: Sentences, vocab_size: int) -> Tensor:
    """Return the log of the unigram distribution, smoothed so that every token has a share."""
    counts = count_tokens(target, vocab_size)
    return ((1 - _UNIFORM_SHARE) * counts / counts.sum() + _UNIFORM_SHARE / vocab_size).log()
