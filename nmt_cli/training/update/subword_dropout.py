"""Subword dropout, after Provilkov et al. 2020: the same text, cut into smaller pieces.

It works on ids, and so for any kind of subwords, and without reading the text again.
"""

import numpy as np
import torch

from nmt_cli.store.data_folder import TokensAndLengths
from nmt_cli.subwords import Subwords


class Splitter:
    """For one side. It knows every way to write a piece as two others."""

    def __init__(self, subwords: Subwords, side: str) -> None:
        ids = subwords.text_pieces(side)
        cuts = [
            (index, ids[piece[:at]], ids[piece[at:]])
            for piece, index in ids.items()
            for at in range(1, len(piece))
            if piece[:at] in ids and piece[at:] in ids
        ]
        table = np.array(sorted(cuts), np.int64).reshape(-1, 3)
        self._halves = table[:, 1:]
        self._counts = np.bincount(table[:, 0], minlength=len(subwords))
        self._firsts = self._counts.cumsum() - self._counts

    def __call__(self, sentences: TokensAndLengths, rate: float) -> TokensAndLengths:
        """Each piece is cut in two with probability `rate`, and so is each half in turn."""
        tokens, lengths = sentences
        sentence, uncut = np.arange(len(lengths)).repeat(lengths), np.ones(len(tokens), bool)
        while uncut.any():
            draws = torch.rand(2, len(tokens), dtype=torch.float64).numpy()
            cut = uncut & (draws[0] < rate) & (self._counts[tokens] > 0)
            chosen = tokens[cut]
            ways = self._firsts[chosen] + (draws[1, cut] * self._counts[chosen]).astype(int)
            tokens, sentence, uncut = (each.repeat(1 + cut) for each in (tokens, sentence, cut))
            tokens[uncut] = self._halves[ways].ravel()
        return tokens, np.bincount(sentence, minlength=len(lengths))
