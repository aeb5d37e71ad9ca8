"""Shows what `preprocess` found, as lines of plain text."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

from rich.cells import cell_len, set_cell_size

from nmt_cli.corpus.findings import Findings
from nmt_cli.corpus.status import PairStatus

_REASONS = {
    PairStatus.EMPTY: ("empty", ""),
    PairStatus.TOO_LONG: ("too long", "--max-length sets the limit"),
    PairStatus.RATIO: ("length ratio", "--max-ratio sets the limit"),
    PairStatus.DUPLICATE: ("duplicate", "--keep-duplicates keeps them"),
    PairStatus.OVERLAP: ("also in validation or test", "--keep-overlap keeps them"),
    PairStatus.HELD_OUT: ("held out for validation", ""),
}
_SPLITS = {"train": "training", "valid": "validation", "test": "test"}
INDENT = " " * 12
_BAR = 20
_BINS = 8


def describe_findings(findings: Findings, dropped_file: Path, width: int) -> Iterator[str]:
    yield from section("Read", _corpora(findings))
    yield from section("Lengths", _histogram(findings.lengths))
    yield from section("Dropped", _dropped(findings, dropped_file, max(40, width - len(INDENT))))


def count_dropped(dropped: dict[PairStatus, int]) -> str:
    shown = (status for status, count in dropped.items() if count or status <= PairStatus.TOO_LONG)
    return ", ".join(f"{dropped[status]:,} {_REASONS[status][0]}" for status in shown)


def section(label: str, lines: Iterator[str]) -> Iterator[str]:
    yield f"{label:<{len(INDENT)}}{next(lines)}"
    yield from (INDENT + line for line in lines)


def bar(count: int, most: int) -> str:
    return f"{'█' * round(_BAR * count / most):<{_BAR}}"


def _corpora(findings: Findings) -> Iterator[str]:
    for corpus in findings.summaries:
        pairs = f"{_SPLITS[corpus.split]} pair{'' if corpus.pairs == 1 else 's'}"
        yield f"{corpus.pairs:,} {pairs} from {' and '.join(corpus.files)}"
        if corpus.layout:
            yield f"  {corpus.layout}"
        yield from (f"  {what}: {count:,}" for what, count in corpus.remarks.items())
        if corpus.shift:
            yield f"  shifted from about line {corpus.shift.line}: see the warning above"


def _histogram(lengths: dict[str, list[int]]) -> Iterator[str]:
    """Draw equal bins, but let the last take in the longest hundredth of the sentences."""
    both = [sum(counts) for counts in zip(*lengths.values(), strict=True)]
    longest = max(length for length, count in enumerate(both) if count)
    usual = bisect_left(list(accumulate(both)), sum(both) - sum(both) // 100)
    step = math.ceil(usual / _BINS) or 1
    spans = list(pairwise([*range(1, max(usual, 1) + 1, step), longest + 1]))
    bins = [[sum(counts[low:high]) for counts in lengths.values()] for low, high in spans]
    most = max(1, *map(max, bins))
    digits = len(f"{most:,}")
    yield f"{'tokens':>7}" + "".join(f"  {side:<{digits + 1 + _BAR}}" for side in lengths).rstrip()
    for (low, high), counts in zip(spans, bins, strict=True):
        span = f"{low}-{high - 1}" if high - 1 > low else str(low)
        bars = (f"  {n:>{digits},} {bar(n, most)}" for n in counts)
        yield f"{span:>7}{''.join(bars)}".rstrip()


def _dropped(findings: Findings, file: Path, width: int) -> Iterator[str]:
    yield count_dropped(findings.dropped)
    for status, examples in sorted(findings.examples.items()):
        if status == PairStatus.HELD_OUT:
            continue
        reason, remedy = _REASONS[status]
        yield f"{reason.capitalize()}{f' ({remedy})' if remedy else ''}:"
        for example in examples:
            yield f"  {example.file}, line {example.line}"
            yield from (f"    {cut(side, width - 4)}" for side in (example.source, example.target))
    if findings.examples:
        yield f"They are all in {file}."


def cut(text: str, room: int) -> str:
    text = text[: 4 * room] or "(nothing)"
    return text if cell_len(text) <= room else set_cell_size(text, room - 1) + "…"
