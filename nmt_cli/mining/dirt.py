"""Tells from what `preprocess` has seen whether a corpus needs cleaning."""

from collections import Counter
from collections.abc import Iterator

from nmt_cli.corpus.findings import Findings
from nmt_cli.mining.cleaning import MIN_SCORE
from nmt_cli.mining.scoring.scorer import REASONS, Scorer, scores_of
from nmt_cli.text.languages import likeness

_LEAST_PAIRS = 10  # Fewer faults than this are not worth a warning.
_COPIES, _FAULTS = 0.003, 0.03  # Nor are smaller shares. Clean corpora have under half of each.
_LEAST_SAMPLE = 100


def signs_of_dirt(findings: Findings) -> Iterator[str]:
    """Yield a phrase for each sign."""
    training = [summary for summary in findings.summaries if summary.split == "train"]
    copies, pairs = sum(each.copies for each in training), sum(each.pairs for each in training)
    is_one_language = any(likeness(*languages) for languages in findings.samples)
    if copies >= max(_LEAST_PAIRS, _COPIES * pairs) and not is_one_language:
        yield f"{copies:,} targets are copies of their sources"
    for languages, sample in findings.samples.items():
        if len(sample) < _LEAST_SAMPLE:
            continue
        faults = Scorer(list(dict.fromkeys(sample)), languages).faults(sample)
        reasons = Counter(faults[scores_of(faults) < MIN_SCORE].argmax(1).tolist())
        if reasons.total() >= max(_LEAST_PAIRS, _FAULTS * len(sample)):
            which = f" of {languages}" if len(findings.samples) > 1 else ""
            named = ", ".join(REASONS[reason] for reason, _ in reasons.most_common(3))
            share = reasons.total() / len(sample)
            yield f"{share:.0%} of a sample{which} do not seem to be translations ({named})"
