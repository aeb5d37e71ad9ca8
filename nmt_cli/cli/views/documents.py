"""What `document` has done or found, as lines with their styles."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from nmt_cli.cli.views.display import printable
from nmt_cli.translation.flags import FLAGS

if TYPE_CHECKING:
    from nmt_cli.documents.report import Report

_FILES = 20  # This many are listed one by one.

Line = tuple[str, str]


def describe_check(report: "Report") -> Iterator[str]:
    for file in report.stale:
        counts = {"missing": file.missing, "stale": file.stale}
        found = [f"{_counted(n, 'segment')} {state}" for state, n in counts.items() if n]
        state = (", ".join(found) or "stale") if file.exists else "missing"
        yield printable(f"{file.output}: {state}")


def describe_report(report: "Report", is_check: bool, seconds: float) -> Iterator[Line]:
    if is_check and report.stale:
        yield f"{_counted(len(report.stale), 'file')} to update: run it without --check.", "red"
    if report.adopted:
        files = _counted(len(report.adopted), "file")
        yield f"Adopted {files} that people had translated, such as {report.adopted[0]}.", ""
    yield from _written(report, seconds)
    if report.unchanged:
        verb = "is" if len(report.unchanged) == 1 else "are"
        yield f"{_counted(len(report.unchanged), 'file')} {verb} up to date.", ""
    for path in report.orphaned:
        yield (
            f"The source of {path} has gone. It has a person's edits, so delete it yourself.",
            "yellow",
        )
    if not is_check:
        yield from _to_check(report)
    for error in report.failed.values():
        for message in str(error).split("\n"):
            yield f"Error: {message}", "red"


def _written(report: "Report", seconds: float) -> Iterator[Line]:
    written = report.written
    width = max((len(str(file.output)) for file in written[:_FILES]), default=0)
    for file in written[:_FILES]:
        counts = [
            _counted(file.segments, "segment") if file.segments else "nothing new to translate"
        ]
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
    if report.copied:
        yield f"Copied {_counted(len(report.copied), 'file')} that they point to.", ""
    for path in report.removed:
        yield f"Removed {path}, as its source has gone.", ""
    if written and report.skipped:
        others = _counted(len(report.skipped), "file")
        yield (
            f"Did not translate {others} of data or in other formats, such as {report.skipped[0]}.",
            "",
        )


def _to_check(report: "Report") -> Iterator[Line]:
    review = " and ".join(map(str, report.reviews))
    if report.flagged:
        where = f"See {review}." if review else "--review FILE.csv or FILE.html lists them."
        yield f"Check {_counted(len(report.flagged), 'segment')}. {where}", "yellow"
        counted = Counter(flag for row in report.flagged for flag in row.flags)
        for flag in filter(counted.get, FLAGS):
            yield f"  {counted[flag]:,} {flag}: {FLAGS[flag].meaning}.", "yellow"
    if left := report.corrections_left:
        yield f"Could not take {_counted(left, 'correction')}. See the top of {review}.", "yellow"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
