"""Counts the words that subwords are learned from."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from nmt_cli.corpus.held_out import Reserved
from nmt_cli.corpus.staging import CorpusSpan, StagedPairs
from nmt_cli.reporting import Reporter
from nmt_cli.text.languages import Languages

# The most text that subwords are learned from. sentencepiece needs 20 times as much memory.
SAMPLE_BYTES = 100_000_000
_TEMPERATURE = 5  # A language's share of the counts goes with this root of its text's size.


def count_words(
    staged: StagedPairs,
    spans: Mapping[Languages, Sequence[CorpusSpan]],
    held_out: Reserved,
    seed: int,
    reporter: Reporter,
) -> Counter[str]:
    """With several directions, a language with little text counts for more than its size."""
    by_language: dict[str, Counter[str]] = defaultdict(Counter)
    sizes: Counter[str] = Counter()
    joint: Counter[str] = Counter()
    for languages, own in spans.items():
        size = staged.text_bytes(own)
        sizes.update(dict.fromkeys(languages, size))
        counters = [by_language[code] if len(spans) > 1 else joint for code in languages]
        share = min(1.0, SAMPLE_BYTES / len(spans) / max(1, size))
        total = round(share * sum(len(span.rows) for span in own))
        for number, pair in enumerate(staged.sample(own, share, seed)):
            if number % 10_000 == 0:
                reporter.progress("Counting words", number, total, "pairs")
            if not held_out.has(*pair):
                for counter, text in zip(counters, pair, strict=True):
                    counter.update(text.split(" "))
    return _balanced(by_language, sizes) if len(spans) > 1 else joint


def _balanced(by_language: Mapping[str, Counter[str]], sizes: Mapping[str, int]) -> Counter[str]:
    """Sum the counts with a weight for each language. The total amount of text stays the same."""
    counted = {
        language: sum((len(word) + 1) * count for word, count in counts.items())
        for language, counts in by_language.items()
    }
    shares = {language: sizes[language] ** (1 / _TEMPERATURE) for language in by_language}
    scale = sum(counted.values()) / sum(shares.values())
    balanced: Counter[str] = Counter()
    for language, counts in by_language.items():
        weight = scale * shares[language] / max(1, counted[language])
        balanced.update({word: max(1, round(weight * count)) for word, count in counts.items()})
    return balanced
