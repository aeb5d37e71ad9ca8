"""Decides which training pairs to drop."""

from collections.abc import Callable, Sequence

import numpy as np

from nmt_cli.corpus.held_out import Reserved
from nmt_cli.corpus.staging import CorpusSpan, StagedPairs
from nmt_cli.corpus.status import PairStatus
from nmt_cli.subwords.bpe import LONGEST_RUN

_SLACK_BYTES = 15  # Added to both sides: `UN` is a fine translation of `Nations unies`.
_RATIO_SAMPLE = 100_000
_HASHES_AT_ONCE = 1 << 21


def pair_filter(reserved: Reserved, max_length: int) -> Callable[[str, str], PairStatus]:
    """Return a function that makes the checks which need only one pair."""
    kept, short = PairStatus.KEPT, 2 * max_length

    def cannot_fit(text: str) -> bool:
        """Such text is too long in any subwords, and learning them from it would be slow."""
        return text.count(" ") >= max_length or len(text) > (LONGEST_RUN + 1) * max_length

    def status_of(source: str, target: str) -> PairStatus:
        if not (source and target):
            return PairStatus.EMPTY
        long = len(source) > short or len(target) > short
        if long and (cannot_fit(source) or cannot_fit(target)):
            return PairStatus.TOO_LONG  # Encoding finds the others that are too long.
        return PairStatus.OVERLAP if reserved.has(source, target) else kept

    return status_of


def drop_by_length_ratio(
    staged: StagedPairs, spans: Sequence[CorpusSpan], max_ratio: float
) -> None:
    """Lengths are measured against the median ratio of `spans`, which suits any two scripts."""
    step = 1 + sum(len(span.rows) for span in spans) // _RATIO_SAMPLE
    ratios = [f["target"][::step] / f["source"][::step] for _, f in staged.index(spans) if len(f)]
    usual = float(np.median(np.concatenate(ratios or [[1]])))
    for rows, index in staged.index(spans):
        source = index["source"] * min(1.0, usual) + _SLACK_BYTES
        target = index["target"] / max(1.0, usual) + _SLACK_BYTES
        is_uneven = np.maximum(source / target, target / source) > max_ratio
        staged.statuses[rows[is_uneven]] = PairStatus.RATIO


def drop_duplicates(staged: StagedPairs) -> None:
    """Keep the first of equal pairs. Take a share of the hashes at a time, to bound memory."""
    shares = 1 + staged.kept // _HASHES_AT_ONCE
    for share in range(shares):
        chunks = []
        for rows, index in staged.index(staged.spans):
            mine = index["hash"] % shares == share
            chunks.append((rows[mine], index["hash"][mine]))
        rows, hashes = map(np.concatenate, zip(*chunks, strict=True))
        _, firsts = np.unique(hashes, return_index=True)
        staged.statuses[np.delete(rows, firsts)] = PairStatus.DUPLICATE
