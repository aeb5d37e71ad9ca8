"""Plain text. A wrapped paragraph is one text, and is wrapped again to its own width."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from nmt_cli.documents.formats.templates import defused
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import SplicedDocument, running_text
from nmt_cli.text.pieces import cut, written
from nmt_cli.text.spans import MARKER
from nmt_cli.text.words import has_letters

_BLOCK = re.compile(r"(?m)^[^\S\n]*+\S.*(?:\n[^\S\n]*+\S.*)*")
_ENDED = re.compile(r"""[.!?:…。！？]["'”’»)]*$""")
_GAP = re.compile(r"(?<!\s)(?: *+\t| {3})\s*+")  # It separates columns.
_CODES = re.compile(rf"(?P<BLOCK>^{MARKER.pattern}|{_GAP.pattern})")
_WIDTHS = range(40, 133)  # People wrap text to these widths.


class Document(SplicedDocument):
    def __init__(self, source: Source) -> None:
        super().__init__(text := Text(source))
        for start, lines in _paragraphs(text.text, _KnownLines(source.known_texts)):
            old, place = "\n".join(lines).rstrip(), text.place(start)
            unit = running_text(place, old, partial(_translated, lines, place))
            self._add(start, start + len(old), unit)


class _KnownLines:
    """It knows where a translation's paragraphs were wrapped, which its words do not show."""

    def __init__(self, texts: Sequence[str]) -> None:
        paragraphs = [[line.strip() for line in text.split("\n")] for text in texts]
        self._firsts = {lines[0] for lines in paragraphs}
        self._lasts = {lines[-1] for lines in paragraphs}
        self._wrapped = {line for lines in paragraphs for line in lines[:-1]}

    def wraps(self, line: str, following: str, guess: bool) -> bool:
        if line.strip() in self._wrapped:
            return True
        if line.strip() in self._lasts or following.strip() in self._firsts:
            return False
        return guess and (bool(self._wrapped) or not self._firsts)


def _translated(lines: list[str], place: str, translate: Translate) -> str:
    segment = translate(list(cut(" ".join(map(str.strip, lines)), _CODES)), place)
    if not segment.changed:
        return "\n".join(lines).rstrip()
    return _wrapped(written(defused(segment)), lines)


def _paragraphs(text: str, known: _KnownLines) -> Iterator[tuple[int, list[str]]]:
    """Yield where each paragraph starts, and its lines."""
    for block in _BLOCK.finditer(text):
        lines, start = block[0].split("\n"), block.start()
        wraps = map(known.wraps, lines, lines[1:], _wraps(lines))
        ends = [index for index, goes_on in enumerate(wraps, 1) if not goes_on]
        for first, end in pairwise([0, *ends, len(lines)]):
            yield start, lines[first:end]
            start += sum(len(line) + 1 for line in lines[first:end])


def _wraps(lines: list[str]) -> list[bool]:
    """Guess whether each line goes on in the next. In a list of sentences or titles, none does."""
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
