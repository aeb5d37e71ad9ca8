"""The list of segments to check, for a spreadsheet or as a page."""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from nmt_cli.documents.segments import CloseMatch, Segment
from nmt_cli.text.pieces import shown
from nmt_cli.translation.flags import FLAGS, worst_first

PAGE_SUFFIXES = (".html", ".htm")

_COLUMNS = "file", "place", "source", "translation", "reason"
_MATCH_COLUMNS = "match", "memory source", "memory translation"
# Where a cell may start. A spreadsheet that splits at ; or tabs does not see our quotes.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "\xa0]*+[=+\-@＝＋－＠])')
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>To review</title>
<style>
:root {{ color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }}
body {{ margin: 1.5rem }}
table {{ border-collapse: collapse; table-layout: fixed; width: 100% }}
th, td {{ border-top: 1px solid #8886; padding: .6rem; text-align: start; vertical-align: top }}
td {{ overflow-wrap: anywhere; white-space: pre-wrap }}
th:first-child {{ width: 14% }}
th:last-child {{ width: 20% }}
small, blockquote {{ display: block; opacity: .7 }}
blockquote {{ border-inline-start: 3px solid #38c; margin: .5rem 0 0; padding: 0 .5rem }}
</style>
<h1>{count:,} to review</h1>
<table>
<tr><th>Place<th>Source<th>Translation<th>Reason</tr>
{rows}</table>
</html>
"""


class Flagged(NamedTuple):
    """A segment to check."""

    file: Path
    place: str
    source: str
    translation: str
    flags: list[str]  # The worst first.
    matches: list[CloseMatch]
    confidence: float

    @classmethod
    def of(cls, file: Path, segment: Segment) -> "Flagged":
        flags = worst_first(segment.flags)
        source, target = (shown(side).strip() for side in (segment.source, segment.target))
        return cls(file, segment.place, source, target, flags, segment.matches, segment.confidence)


def reason(flags: Iterable[str]) -> str:
    return " ".join(f"{FLAGS[flag].meaning} ({flag})." for flag in worst_first(flags))


def by_urgency(rows: Iterable[Flagged]) -> list[Flagged]:
    return sorted(rows, key=lambda row: (_rank(row.flags[0]), -len(row.flags), row.confidence))


def as_csv(rows: Sequence[Flagged], has_memory: bool) -> bytes:
    """With a byte-order mark, without which Excel does not read UTF-8."""
    file = io.StringIO()
    table = csv.writer(file, quoting=csv.QUOTE_ALL)
    table.writerow(_COLUMNS + _MATCH_COLUMNS if has_memory else _COLUMNS)
    for row in rows:
        cells = [str(row.file), row.place, row.source, row.translation, reason(row.flags)]
        if has_memory:
            matches = [(f"{percent}%", *sides) for percent, *sides in row.matches]
            cells += ["\n".join(match[column] for match in matches) for column in range(3)]
        table.writerow(_FORMULA.sub("'", cell) for cell in cells)
    return file.getvalue().encode("utf-8-sig", "replace")


def as_page(rows: Sequence[Flagged]) -> bytes:
    return _PAGE.format(count=len(rows), rows="".join(map(_row, rows))).encode(errors="replace")


def _row(row: Flagged) -> str:
    source, target = html.escape(row.source), html.escape(row.translation)
    for percent, *sides in row.matches:
        given, translated = map(html.escape, sides)
        source += f"<blockquote><b>{percent}%</b> {given}</blockquote>"
        target += f"<blockquote>{translated}</blockquote>"
    place = f"{html.escape(str(row.file))}<small>{html.escape(row.place)}</small>"
    reasons = "<br>".join(f"{FLAGS[flag].meaning}." for flag in row.flags)
    return f'<tr><td>{place}<td dir="auto">{source}<td dir="auto">{target}<td>{reasons}</tr>\n'


def _rank(flag: str) -> int:
    return list(FLAGS).index(flag)
