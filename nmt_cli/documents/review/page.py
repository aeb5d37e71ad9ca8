"""The review list as a page, with sources and translations side by side."""

import html
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nmt_cli.documents.review.rows import Flagged
from nmt_cli.text import changes
from nmt_cli.translation.flags import FLAGS

SUFFIXES = ".html", ".htm"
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
del {{ background: #e445 }}
ins {{ background: #2a55 }}
</style>
<h1>{count:,} to review</h1>
<table>
<tr><th>Place<th>Source<th>Translation<th>Reason</tr>
{rows}</table>
</html>
"""


def is_ours(content: bytes) -> bool:
    return content.replace(b"\r\n", b"\n").startswith(_PAGE.partition("<style>")[0].encode())


def is_ours_at(path: Path) -> bool:
    if path.suffix.lower() in SUFFIXES and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return is_ours(file.read(len(_PAGE)))
    return False


def write(rows: Sequence[Flagged]) -> bytes:
    return _PAGE.format(count=len(rows), rows="".join(map(_row, rows))).encode(errors="replace")


def _row(row: Flagged) -> str:
    source, target = html.escape(row.source), html.escape(row.translation)
    if row.previous_source or row.previous_translation:
        source += _quoted(f"<b>Before:</b> {changes.marked(row.previous_source, row.source)}")
        target += _quoted(html.escape(row.previous_translation))
    for percent, old_source, old_target, new_source, new_target in row.matches:
        source += _quoted(f"<b>{percent}%</b> {changes.as_html(old_source, new_source)}")
        target += _quoted(changes.as_html(old_target, new_target))
    place = f"{html.escape(str(row.file))}<small>{html.escape(row.place)}</small>"
    place += f"<small>{html.escape(str(row.output))}</small>"
    reasons = "<br>".join(f"{FLAGS[flag].meaning}." for flag in row.flags)
    return f'<tr><td>{place}<td dir="auto">{source}<td dir="auto">{target}<td>{reasons}</tr>\n'


def _quoted(content: str) -> str:
    return f"<blockquote>{content}</blockquote>" if content else ""
