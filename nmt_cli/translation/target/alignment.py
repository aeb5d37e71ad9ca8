"""Which source words each target word translates, from the decoder's attention.

The upper layers attend to the source of the token that they are about to write. The first layer
attends to the source of the token that it has just read. Their product is sharper than either.

Shapes: T target and S source tokens, or words.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Floats
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.base import SPACE
from nmt_cli.text.words import Range

_UNSURE = 0.003  # It is added to each word's total, so that faint attention stays faint.
_LEAST_LINK = 0.15  # Two words with less weight between them are not linked.


def token_weights(attention: Floats) -> Floats:
    """Reduce attention [T + 1, layers, S], whose last row is end-of-sentence's, to [T, S]."""
    layers = attention.shape[1]
    writing: Floats = attention[:-1, layers // 2 :].mean(1)
    return writing * attention[1:, 0] if layers > 2 else writing**2


def membership(
    subwords: Subwords, pieces: Sequence[str], text: str, words: Sequence[Range]
) -> NDArray[np.bool_]:
    """Tell whether each piece spells part of each word: [tokens, words]."""
    letters, bare = [subwords.letters(piece) for piece in pieces], text.replace(" ", "")
    # Positions count no spaces.
    edges = np.cumsum([0, *map(len, letters)], dtype=float)
    if edges[-1] != len(bare):  # The subwords have normalised it, or cannot spell it all.
        blocks = SequenceMatcher(None, "".join(letters), bare, False).get_matching_blocks()
        in_pieces = [0, *(at for a, _, size in blocks for at in (a, a + size))]
        in_text = [0, *(at for _, b, size in blocks for at in (b, b + size))]
        edges = np.interp(edges, in_pieces, in_text)
    starts, ends = edges[:-1].copy(), edges[1:].copy()
    # A lone space belongs to the next letter, and any other empty piece to the one before.
    for index in np.flatnonzero(starts == ends).tolist():
        if pieces[index] == SPACE:
            ends[index] += 1
        else:
            starts[index] -= 1
    counted = np.cumsum([0, *(character != " " for character in text)])
    first, last = counted[np.array(words, int).reshape(-1, 2).T]
    found: NDArray[np.bool_] = (starts[:, None] < last) & (ends[:, None] > first)
    return found


def word_weights(weights: Floats, target: NDArray[np.bool_], source: NDArray[np.bool_]) -> Floats:
    """Turn weights by token into weights by word. Each row adds up to at most 1."""
    shares = source / np.maximum(source.sum(1, keepdims=True), 1)
    words = target.T @ weights @ shares / np.maximum(target.sum(0), 1)[:, None]
    normal: Floats = words / (words.sum(1, keepdims=True) + _UNSURE)
    return normal


def links(weights: Floats) -> NDArray[np.bool_]:
    """Link each target word to its best source word, and each source word to its best target."""
    best = (weights == weights.max(1, keepdims=True)) | (weights == weights.max(0))
    found: NDArray[np.bool_] = best & (weights >= _LEAST_LINK)
    return found
