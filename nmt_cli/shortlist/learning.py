"""Learning which tokens translate each source token: IBM Model 1 (Brown et al. 1993).

A link joins one rare target token with one token of its source.
"""

import numpy as np
from numpy.typing import NDArray

from nmt_cli.shortlist.table import Shortlist
from nmt_cli.store.data_folder import SIDES, DataFolder
from nmt_cli.subwords import Subwords

_LEAST_PROBABILITY = 1e-3
_PAIRS, _LINKS = 1_000_000, 30_000_000  # At most this many are drawn from the corpus.
_ITERATIONS = 4


def learn_shortlist(data: DataFolder, common: int, each: int) -> Shortlist:
    """List the `common` commonest tokens, and up to `each` others for each source token."""
    subwords, size = data.subwords(), data.info.subwords["size"]
    rows = np.random.default_rng(0).permutation(data.info.pairs["train"])[:_PAIRS]
    (source, source_lengths), (target, target_lengths) = (
        data.sentences(side).take(rows) for side in SIDES
    )
    shared, rare = _by_frequency(target, subwords, common)
    sentence = np.repeat(np.arange(len(rows)), target_lengths)[rare[target]]
    within = source_lengths[sentence].cumsum() <= _LINKS
    target, sentence = target[rare[target]][within], sentence[within]

    ends, spans = source_lengths.cumsum(), source_lengths[sentence]
    token = np.repeat(np.arange(len(target), dtype=np.int32), spans)  # Each link's target token.
    linked = source[np.arange(len(token)) + np.repeat(ends[sentence] - spans.cumsum(), spans)]
    pairs, pair = np.unique(linked * size + target[token], return_inverse=True)
    sources, targets = np.divmod(pairs, size)
    occurrences = np.bincount(source[: ends[sentence.max(initial=0)]])[sources]

    probability = np.ones(len(pairs))  # It is the target token's, given the source token.
    for _ in range(_ITERATIONS):
        share = probability[pair]
        share /= np.bincount(token, share)[token]
        probability = np.bincount(pair, share) / occurrences

    table = np.full((size, 1 + each), -1, np.int32)
    order = np.lexsort((-probability, sources))
    rank = np.arange(len(order)) - np.searchsorted(sources, sources)
    best = (rank < each) & (probability[order] >= _LEAST_PROBABILITY)
    table[sources[best], 1 + rank[best]] = targets[order][best]
    table[:, 0] = _copies(subwords, rare)
    default = subwords.directions.default
    prefixes = (*default.source_prefix, *default.target_prefix) if default else ()
    return Shortlist(shared, table, prefixes)


def coverage(shortlist: Shortlist, data: DataFolder) -> tuple[float, float]:
    """Return the listed share of the validation targets' tokens, and a list's mean length."""
    subwords, common = data.subwords(), set(shortlist.common.tolist())
    banned, listed, lengths = set(subwords.banned), [], []
    for source, target in zip(*data.text("valid"), strict=True):
        ids = [token for token in subwords.encode(source) if token < len(shortlist.translations)]
        own, wanted = set(shortlist.tokens_for(ids).tolist()), subwords.encode(target, "target")
        listed += [token in common or token in own for token in wanted if token not in banned]
        lengths.append(len(common) + len(own))
    return sum(listed) / len(listed), sum(lengths) / len(lengths)


def _by_frequency(
    target: NDArray[np.int64], subwords: Subwords, common: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the common tokens, end-of-sentence first, and a mask of the other allowed ones."""
    counts = np.bincount(target, minlength=len(subwords.pieces))
    counts[subwords.eos], counts[[*subwords.banned, *subwords.masked]] = len(target) + 1, -1
    order = np.argsort(-counts, kind="stable")[: (counts >= 0).sum()]
    rare = np.zeros(len(subwords), bool)
    rare[order[common:]] = True
    return order[:common], rare


def _copies(subwords: Subwords, rare: NDArray[np.bool_]) -> list[int]:
    """Names and numbers are copied, whether or not the corpus has shown it."""
    ids = {piece: index for index, piece in enumerate(subwords.pieces) if rare[index]}
    copies = [ids.get(piece, -1) for piece in subwords.source_pieces]
    return copies + [-1] * (len(subwords) - len(copies))
