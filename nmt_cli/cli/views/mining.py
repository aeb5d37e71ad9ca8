"""Shows what `clean` and `align` found, as lines of plain text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nmt_cli.cli.views.corpus import INDENT, bar, cut, section
from nmt_cli.documents.aligning import Aligned
from nmt_cli.mining.cleaning import MIN_SCORE, Verdict
from nmt_cli.mining.summary import BINS, Summary


def describe_cleaning(summary: Summary, min_score: float, width: int) -> Iterator[str]:
    kept, dropped = sum(summary.kept), sum(summary.dropped)
    room = max(40, width - len(INDENT) - 2)
    yield from section("Scores", _histogram(summary, min_score))
    if kept:
        heading = f"{_share(kept, kept + dropped)}. The lowest scores:"
        yield from section("Kept", iter([heading, *_examples(summary.worst_kept, room)]))
    if dropped:
        heading = (
            f"{_share(dropped, kept + dropped)}: {count_reasons(summary)}. The highest scores:"
        )
        yield from section("Dropped", iter([heading, *_examples(summary.best_dropped, room)]))


def count_reasons(summary: Summary) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in summary.reasons.most_common())


def describe_alignment(groups: Sequence[Aligned]) -> Iterator[str]:
    shapes = Counter((len(group.source_lines), len(group.target_lines)) for group in groups)
    lost_sources, lost_targets = shapes.pop((1, 0), 0), shapes.pop((0, 1), 0)
    yield (
        f"Found {shapes.total():,} pairs, of which {shapes.total() - shapes[1, 1]:,} have merged "
        f"or split sentences. Without a partner: {lost_sources:,} of the source's sentences, and "
        f"{lost_targets:,} of the target's."
    )
    if doubtful := sum(group.is_pair and group.score < MIN_SCORE for group in groups):
        yield f"{doubtful:,} of the pairs score under {MIN_SCORE}."


def _histogram(summary: Summary, min_score: float) -> Iterator[str]:
    """Draw the best scores first. A tenth that the threshold cuts has a row on each side."""
    most = max(1, *summary.kept, *summary.dropped)

    def row(low: float, high: float, count: int) -> str:
        return f"{low:.2f}-{high:.2f}  {count:>{len(f'{most:,}')},} {bar(count, most)}".rstrip()

    tenths = [(tenth, tenth / BINS, (tenth + 1) / BINS) for tenth in reversed(range(BINS))]
    for tenth, low, high in tenths:
        if high > min_score or summary.kept[tenth]:
            yield row(max(low, min_score), high, summary.kept[tenth])
    yield f"─────────  --min-score {min_score:g}"
    for tenth, low, high in tenths:
        if low < min_score:
            yield row(low, min(high, min_score), summary.dropped[tenth])


def _examples(verdicts: list[Verdict], room: int) -> Iterator[str]:
    for verdict in verdicts:
        yield ", ".join([f"Line {verdict.line:,}: {verdict.score:.2f}", *verdict.reasons])
        yield from (f"  {cut(side, room)}" for side in (verdict.source, verdict.target))


def _share(count: int, total: int) -> str:
    return f"{count:,} pair{'s' * (count != 1)} ({count / total:.1%})"
