"""Plain text. A wrapped paragraph is one text, and is wrapped again to its own width."""

import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise

from nmt_cli.documents.segments import Code, Role, Source, Translate, written
from nmt_cli.documents.text import Edit, Text
from nmt_cli.text.words import has_letters
from nmt_cli.translation.source.protecting import MARKER

_BLOCK = re.compile(r"(?m)^[^\S\n]*+\S.*(?:\n[^\S\n]*+\S.*)*")
_ENDED = re.compile(r"""[.!?:…。！？]["'”’»)]*$""")
_GAP = re.compile(r"(\s*\t\s*| {3,})")  # Between columns.
_WIDTHS = range(40, 133)  # To which text is wrapped.


class Document:
    def __init__(self, source: Source) -> None:
        self._text = Text(source)
        self._paragraphs = list(_paragraphs(self._text.text))

    def write(self, translate: Translate) -> bytes:
        edits = list[Edit]()
        for start, lines in self._paragraphs:
            text = " ".join(map(str.strip, lines))
            parts = enumerate(_GAP.split(text))
            pieces = [Code.of(Role.BLOCK, part) if index % 2 else part for index, part in parts]
            segment = translate(pieces, self._text.place(start))
            if segment.changed:
                end = start + len("\n".join(lines).rstrip())
                edits.append((start, end, _wrapped(written(segment.target), lines)))
        return self._text.write(edits)


def _paragraphs(text: str) -> Iterator[tuple[int, list[str]]]:
    """Where each starts, and its lines."""
    for block in _BLOCK.finditer(text):
        lines, start = block[0].split("\n"), block.start()
        ends = [index for index, wraps in enumerate(_wraps(lines), 1) if not wraps]
        for first, end in pairwise([0, *ends, len(lines)]):
            yield start, lines[first:end]
            start += sum(len(line) + 1 for line in lines[first:end])


def _wraps(lines: list[str]) -> list[bool]:
    """Whether each line goes on in the next. A list of sentences has none that ends inside one."""
    width, full, inside = max(len(line.rstrip()) for line in lines), list[bool](), list[bool]()
    for line, following in pairwise(map(str.rstrip, lines)):
        words = following.lstrip()
        can_wrap = has_letters(line) and has_letters(words) and not MARKER.match(words)
        can_wrap = can_wrap and not _GAP.search(line.lstrip())
        reach = len(line) + len(words.split()[0])
        full.append(can_wrap and width in _WIDTHS and reach > 0.85 * width)
        goes_on = can_wrap and words[0].islower() and len(line.split()) > 2
        inside.append((full[-1] or goes_on) and not _ENDED.search(line))
    is_wrapped = any(inside)
    return [one or (other and is_wrapped) for one, other in zip(inside, full, strict=True)]


def _wrapped(text: str, lines: list[str]) -> str:
    first, last = (line.removesuffix(line.lstrip()) for line in (lines[0], lines[-1]))
    if len(lines) == 1:
        return first + text
    width = max(map(len, lines))
    return textwrap.fill(
        text,
        width,
        initial_indent=first,
        subsequent_indent=last,
        break_long_words=False,
        break_on_hyphens=False,
    )
