"""Plain text. A wrapped paragraph is one text, and is wrapped again to its own width."""

import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise

from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Edit, Text
from nmt_cli.text.pieces import cut, written
from nmt_cli.text.words import has_letters
from nmt_cli.translation.source.spans import MARKER

_BLOCK = re.compile(r"(?m)^[^\S\n]*+\S.*(?:\n[^\S\n]*+\S.*)*")
_ENDED = re.compile(r"""[.!?:…。！？]["'”’»)]*$""")
_GAP = re.compile(r"(?<!\s)(?: *+\t| {3})\s*+")  # Between columns.
_CODES = re.compile(rf"(?P<BLOCK>^{MARKER.pattern}|{_GAP.pattern})")
_WIDTHS = range(40, 133)  # To which text is wrapped.


class Document:
    def __init__(self, source: Source) -> None:
        self._text = Text(source)
        self._paragraphs = list(_paragraphs(self._text.text))

    def write(self, translate: Translate) -> bytes:
        edits = list[Edit]()
        for start, lines in self._paragraphs:
            text = " ".join(map(str.strip, lines))
            segment = translate(list(cut(text, _CODES)), self._text.place(start))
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
    """Whether each line goes on in the next. In a list of sentences or of titles, none does."""
    width, full, inside = max(len(line.rstrip()) for line in lines), list[bool](), list[bool]()
    ended = [bool(_ENDED.search(line.rstrip())) for line in lines]
    for line, following, has_ended in zip(lines, map(str.lstrip, lines[1:]), ended, strict=False):
        can_wrap = has_letters(line) and has_letters(following) and not MARKER.match(following)
        can_wrap = can_wrap and not _GAP.search(line.strip())
        reach = len(line.rstrip()) + len(following.split()[0])
        full.append(can_wrap and width in _WIDTHS and reach > 0.85 * width)
        inside.append(
            can_wrap and not has_ended and following[0].islower() and len(line.split()) > 2
        )
    # A full line goes on even before a capital, if the block is otherwise seen to be wrapped.
    is_wrapped = any(inside) or (ended[-1] and not any(ended[:-1]))
    return [
        goes_on or (is_full and is_wrapped) for goes_on, is_full in zip(inside, full, strict=True)
    ]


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
