"""Learns a lexicon for each direction from pairs, some of which may be no translations."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nmt_cli.mining.lexicon import Lexicon
from nmt_cli.mining.stems import Floats, Indices, StemLists, Stems, are_shared, kinds_of

MOST_LINKS = 10_000_000  # The pairs that would make more are not used. Memory peaks near 0.5 GB.
_ITERATIONS = 4
_COUNTERPARTS = 6
_DISCOUNT = 1.5  # This is taken off each count, so that no pair can vouch for itself.
_SMOOTHING = 2.0  # Each stem counts as seen this many more times.
_UNSEEN_STEMS = 300  # They are added to a short text, whose stems would otherwise all seem common.
_RELIABILITY = 0.95  # Even the surest stem lacks its counterpart in one translation of twenty.
_DIAGONAL = 4.0  # Links between similar places are preferred this much (Dyer et al. 2013).
_COPIED = np.array([0.25, 0.8, 0.4])  # These shares of rare words, numbers and symbols are copied.
_COPIED_WEIGHT = 50  # The text's own rare stems outweigh those shares once there are this many.


class _Side(NamedTuple):
    sentences: StemLists
    rows: Indices  # It has each stem's row in the vocabulary.
    linked: NDArray[np.int32]  # It has the index of each link's stem on this side.
    stem_pairs: Indices  # It has the row of each stem pair's stem on this side.


class _Links(NamedTuple):
    """A link joins two stems of one pair. A stem pair is the links between the same two stems."""

    starts: Indices  # Each stem pair's links start here.
    sizes: Indices  # Each stem pair has this many links.
    nearness: NDArray[np.float32]  # It is high for a link between similar places.


def learn_lexicons(sources: StemLists, targets: StemLists) -> tuple[Lexicon, Lexicon]:
    """Return the lexicon that explains the sources, and the one that explains the targets."""
    used = int(np.searchsorted((sources.sizes * targets.sizes).cumsum(), MOST_LINKS))
    sources, targets = sources.part(0, used), targets.part(0, used)
    vocabulary, rows = np.unique(np.append(sources.stems, targets.stems), return_inverse=True)
    source, target, links = _link(sources, targets, rows, len(vocabulary))
    return _learn(vocabulary, source, target, links), _learn(vocabulary, target, source, links)


def _link(
    sources: StemLists, targets: StemLists, rows: Indices, size: int
) -> tuple[_Side, _Side, _Links]:
    source_rows, target_rows = np.split(rows, [len(sources.stems)])
    spans = sources.sizes[targets.owners]
    shifts = sources.bounds[targets.owners] - (spans.cumsum() - spans)
    in_target = np.arange(len(spans), dtype=np.int32).repeat(spans)
    in_source = np.arange(len(in_target), dtype=np.int32) + shifts.astype(np.int32).repeat(spans)
    keys = source_rows[in_source] * size + target_rows[in_target]
    order = keys.argsort()
    keys = keys[order]
    # Two stems that meet only once can teach nothing, unless they are the same.
    is_useful = keys % (size + 1) == 0
    is_useful[1:] |= keys[1:] == keys[:-1]
    is_useful[:-1] |= keys[1:] == keys[:-1]
    keys, order = keys[is_useful], order[is_useful]
    in_source, in_target = in_source[order], in_target[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    source_entries, target_entries = np.divmod(keys[starts], size)
    source_places, target_places = (side.places.astype(np.float32) for side in (sources, targets))
    distances = np.abs(source_places[in_source] - target_places[in_target])
    nearness = np.exp(_DIAGONAL * (0.25 - distances))  # Its mean is about 1.
    return (
        _Side(sources, source_rows, in_source, source_entries),
        _Side(targets, target_rows, in_target, target_entries),
        _Links(starts, np.diff(starts, append=len(keys)), nearness),
    )


def _learn(vocabulary: Stems, own: _Side, other: _Side, links: _Links) -> Lexicon:
    """Estimate by expectation maximisation how often each stem pair explains its own stem."""
    size = len(vocabulary)
    counts, other_counts = (np.bincount(side.rows, minlength=size) for side in (own, other))
    other_counts = np.append(np.maximum(other_counts, 1), [1] * len(_COPIED)) + _SMOOTHING
    frequencies = other_counts / (len(other.rows) + _UNSEEN_STEMS)
    seen = np.maximum(counts - 1, 0) + _SMOOTHING
    copy_rates = _copy_rates(own, other, counts)
    copied = copy_rates[kinds_of(vocabulary)] * _SMOOTHING / seen
    is_copy = own.stem_pairs == other.stem_pairs
    other_sizes = np.maximum(other.sentences.sizes, 1)[own.sentences.owners]

    chances = 0.3 * (links.sizes - 1) ** 2 / (seen[own.stem_pairs] * other_counts[other.stem_pairs])
    unexplained = np.full(size, 0.5)
    for _ in range(_ITERATIONS):
        weights = (chances + is_copy * copied[own.stem_pairs]) / frequencies[other.stem_pairs]
        shares = weights.astype(np.float32).repeat(links.sizes) * links.nearness
        totals = (
            np.bincount(own.linked, shares, len(own.rows)) + unexplained[own.rows] * other_sizes
        )
        shares /= totals.astype(np.float32)[own.linked]
        expected = np.add.reduceat(shares, links.starts)
        chances = np.maximum(expected - _DISCOUNT, 0) / seen[own.stem_pairs]
        explained = np.bincount(own.stem_pairs, chances, size) + copied
        unexplained = 1 - _RELIABILITY * np.minimum(explained, 1)

    table = np.zeros((size + len(_COPIED), _COUNTERPARTS))
    counterpart_rows = np.arange(len(table))[:, None].repeat(_COUNTERPARTS, 1)
    table[:, 0] = np.append(copied, copy_rates)
    table[own.stem_pairs[is_copy], 0] += chances[is_copy]
    best, columns = _best_stem_pairs(own.stem_pairs, np.where(is_copy, 0, chances))
    table[own.stem_pairs[best], columns] = chances[best]
    counterpart_rows[own.stem_pairs[best], columns] = other.stem_pairs[best]
    table *= _RELIABILITY
    counterparts = np.append(vocabulary, [-1] * len(_COPIED))[counterpart_rows]
    return Lexicon(
        vocabulary, counterparts, table / frequencies[counterpart_rows], 1 - table.sum(1)
    )


def _copy_rates(own: _Side, other: _Side, counts: Indices) -> Floats:
    """Return the share of each kind of rare stem that the other side has too."""
    is_rare = counts[own.rows] <= 2
    kinds = kinds_of(own.sentences.stems[is_rare])
    copies = np.bincount(kinds, are_shared(own.sentences, other.sentences)[is_rare], len(_COPIED))
    total = np.bincount(kinds, minlength=len(_COPIED))
    rates: Floats = (copies + _COPIED_WEIGHT * _COPIED) / (total + _COPIED_WEIGHT)
    return rates


def _best_stem_pairs(stems: Indices, chances: Floats) -> tuple[Indices, Indices]:
    """Return the likeliest stem_pairs of each stem, and their ranks from 1."""
    stem_pairs = np.flatnonzero(chances)
    stem_pairs = stem_pairs[np.lexsort((-chances[stem_pairs], stems[stem_pairs]))]
    ranks = 1 + np.arange(len(stem_pairs)) - np.searchsorted(stems[stem_pairs], stems[stem_pairs])
    return stem_pairs[ranks < _COUNTERPARTS], ranks[ranks < _COUNTERPARTS]
