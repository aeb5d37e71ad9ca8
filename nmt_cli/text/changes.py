"""Shows which words of a text differ from those of a similar one."""

import html
from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz.distance import Indel

from nmt_cli.text.words import WORD, pattern


class _Change(NamedTuple):
    removed: str
    added: str
    kept: str  # Both texts go on with this.


def as_html(old: str, new: str) -> str:
    """Write both texts as one, with the changed words struck out and underlined."""
    parts = list[str]()
    for change in _changes(old, new):
        removed, added, kept = map(html.escape, change)
        parts += removed and f"<del>{removed}</del>", added and f"<ins>{added}</ins>", kept
    return "".join(parts)


def as_text(old: str, new: str) -> str:
    """Write both texts as one, as in `kept for [-30-]{+60+} days`."""
    parts = list[str]()
    for removed, added, kept in _changes(old, new):
        parts += removed and f"[-{removed}-]", added and f"{{+{added}+}}", kept
    return "".join(parts)


def marked(old: str, new: str) -> str:
    """Write `old` as HTML, and mark the words that `new` does not have in their place."""
    if not new:
        return html.escape(old)
    parts = list[str]()
    for change in _changes(old, new):
        removed, _, kept = map(html.escape, change)
        parts += f"<mark>{removed}</mark>" if removed.strip() else removed, kept
    return "".join(parts)


def _changes(old: str, new: str) -> Iterator[_Change]:
    before, after = (pattern(rf"{WORD}|\s+").findall(text) for text in (old, new))
    old_done, new_done = 0, 0
    for block in Indel.editops(before, after).as_matching_blocks():
        kept = "".join(before[block.a : block.a + block.size])
        if not kept.isspace():  # A space between two changed words belongs to the change.
            removed, added = before[old_done : block.a], after[new_done : block.b]
            yield _Change("".join(removed), "".join(added), kept)
            old_done, new_done = block.a + block.size, block.b + block.size
