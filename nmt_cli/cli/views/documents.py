"""What `document` has done, as lines with their styles."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from nmt_cli.translation.flags import FLAGS

if TYPE_CHECKING:
    from nmt_cli.documents.job import Report

_FILES = 20  # That are listed one by one.


def describe_report(
    report: "Report", review: str | None, seconds: float
) -> Iterator[tuple[str, str]]:
    written = report.written
    width = max((len(str(file.output)) for file in written[:_FILES]), default=0)
    for file in written[:_FILES]:
        counts = [_counted(file.segments, "segment") if file.segments else "nothing to translate"]
        if file.from_memory:
            counts.append(f"{file.from_memory:,} from the memory")
        if file.flagged:
            counts.append(f"{file.flagged:,} to check")
        yield f"{file.output!s:<{width}}  {', '.join(counts)}", ""
    if len(written) > _FILES:
        yield f"and {len(written) - _FILES:,} more", ""
    if written:
        segments = _counted(sum(file.segments for file in written), "segment")
        files = _counted(len(written), "file")
        yield f"Translated {segments} in {files} in {seconds:.1f} s.", "bold"
    if report.skipped:
        others = _counted(len(report.skipped), "file")
        yield f"Left out {others} in other formats, such as {report.skipped[0]}.", ""
    if report.flagged:
        where = f"See {review}." if review else "--review FILE.csv or FILE.html lists them."
        yield f"Check {_counted(len(report.flagged), 'segment')}. {where}", "yellow"
        counted = Counter(flag for row in report.flagged for flag in row.flags)
        for flag in filter(counted.get, FLAGS):
            yield f"  {counted[flag]:,} {flag}: {FLAGS[flag].meaning}.", "yellow"
    for error in report.failed.values():
        yield f"Error: {error}", "red"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
