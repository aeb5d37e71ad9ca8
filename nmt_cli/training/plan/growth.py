"""Give a model rows for the tokens that `preprocess --reuse` has added to its subwords."""

from dataclasses import replace

import numpy as np

from nmt_cli.model.architecture import Architecture
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.extension import tag_ids

_TABLES = {
    "embedding": "target",
    "output_embedding": "target",
    "output_bias": "target",
    "source_embedding": "source",
}


def grown(model: Checkpoint, subwords: Subwords) -> Checkpoint:
    """`subwords` must extend the model's own. The weights come back in fp32.

    A new language starts as the mean of the others. A new character starts halfway from the mean
    token to the unknown token, which has stood for it so far.
    """
    weights = {name: array.astype(np.float32, copy=False) for name, array in model.weights.items()}
    for name, side in _TABLES.items():
        pieces = subwords.source_pieces if side == "source" else subwords.pieces
        if name not in weights or (old := len(table := weights[name])) == len(pieces):
            continue
        unknown = table[pieces.index(subwords.pieces[subwords.unk])]
        rows = np.stack([(unknown + table.mean(0)) / 2] * (len(pieces) - old))
        tags = np.array(tag_ids(subwords, side), np.int64)
        if (tags < old).any():
            rows[tags[tags >= old] - old] = table[tags[tags < old]].mean(0)
        weights[name] = np.concatenate([table, rows])
    shape = grown_shape(model.config.architecture, subwords)
    config = replace(model.config, architecture=shape, subwords=subwords.describe())
    if (adjustment := model.adjustment) is not None:  # A new token counts as the rarest.
        adjustment = np.pad(adjustment, (0, shape.vocab_size - len(adjustment)), "minimum")
    return Checkpoint(config, weights, subwords, adjustment)


def grown_shape(shape: Architecture, subwords: Subwords) -> Architecture:
    source_size = shape.source_vocab_size and len(subwords.source_pieces)
    return replace(shape, vocab_size=len(subwords.pieces), source_vocab_size=source_size)
