"""Which training pairs to drop."""

from collections.abc import Callable, Container

import numpy as np

from nmt_cli.corpus.spool import Spool
from nmt_cli.corpus.status import PairStatus

_SLACK_BYTES = 15  # Added to both sides: `UN` is a fine translation of `Nations unies`.
_RATIO_SAMPLE = 100_000
_HASHES_AT_ONCE = 1 << 21


def first_judge(reserved: Container[str], max_length: int) -> Callable[[str, str], PairStatus]:
    """What can be told from one pair alone. `reserved` are the validation and test sources."""
    kept, longest = PairStatus.KEPT, 2 * max_length

    def judge(source: str, target: str) -> PairStatus:
        if not (source and target):
            return PairStatus.EMPTY
        long = len(source) > longest or len(target) > longest
        if long and max(source.count(" "), target.count(" ")) >= max_length:
            return PairStatus.TOO_LONG  # A word is at least a token. Encoding finds the others.
        return PairStatus.OVERLAP if source in reserved else kept

    return judge


def drop_lopsided(spool: Spool, max_ratio: float) -> None:
    """Lengths are measured against the corpus's own median ratio, which suits any two scripts."""
    step = 1 + spool.pairs // _RATIO_SAMPLE
    ratios = [facts["target"][::step] / facts["source"][::step] for _, facts in spool.facts()]
    usual = float(np.median(np.concatenate(ratios)))
    for rows, facts in spool.facts():
        source = facts["source"] * min(1.0, usual) + _SLACK_BYTES
        target = facts["target"] / max(1.0, usual) + _SLACK_BYTES
        spool.statuses[rows[np.maximum(source / target, target / source) > max_ratio]] = (
            PairStatus.RATIO
        )


def drop_duplicates(spool: Spool) -> None:
    """Keep the first of equal pairs. A share of the hashes at a time bounds the memory."""
    shares = 1 + spool.pairs // _HASHES_AT_ONCE
    for share in range(shares):
        parts = []
        for rows, facts in spool.facts():
            mine = facts["hash"] % shares == share
            parts.append((rows[mine], facts["hash"][mine]))
        rows, hashes = map(np.concatenate, zip(*parts, strict=True))
        spool.statuses[np.delete(rows, np.unique(hashes, return_index=True)[1])] = (
            PairStatus.DUPLICATE
        )
