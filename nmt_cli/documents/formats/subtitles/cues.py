"""Reading cues: who speaks, which lines belong together, and which only repeat earlier ones."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import NamedTuple

from nmt_cli.documents.text import Text
from nmt_cli.errors import NmtError
from nmt_cli.text.pieces import Piece, cut
from nmt_cli.text.words import Range, has_letters

_EXAMPLE = "00:00:01,000 --> 00:00:02,000"
_TIME = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
_TIMES = rf"(?m)^[ \t]*({_TIME})[ \t]*-->[ \t]*({_TIME}).*"
# A line of a cue is not blank, and does not start the next cue.
_LINE = rf"\n(?![ \t]*(?:\d+[ \t]*\n)?{_TIME}[ \t]*-->|[ \t]*$).*"
# In WebVTT, an empty line ends a cue. In SRT, players show the words after it too.
_VTT_CUE = re.compile(rf"{_TIMES}((?:{_LINE}|\n[ \t]+(?=\n.*[^\d\s]))*)")
_SRT_CUE = re.compile(rf"{_TIMES}((?:{_LINE}|\n\s*+(?!(?:.*+\n)?{_TIME})(?=.*[^\W\d]).+)*)")
_TAGS = re.compile(
    r"(?P<OPENS><[a-zA-Z][^<>]*>)|(?P<CLOSES></[a-zA-Z]+>)|(?P<MARK><[\d:.]+>|\{\\[^{}]*\})"
)
_SPEAKER = re.compile(rf"\n(?=(?:{_TAGS.pattern})*(?:[-–—](?![-\d])|>>|&gt;&gt;|<v[ .]))")
_BEFORE = re.compile(r"(?:\s|\{\\[^{}]*\}|<v[ .][^<>]*>|[-–—](?![-\d])|>>|&gt;&gt;|[♪♫])*")
_ENDED = re.compile(r"""(?:[.!?…。！？؟।]["'”’»]*|[)\]:])$""")
_TITLE = re.compile(r"\b(?:Mrs?|Ms|Dr|Prof|St)\.$")  # Its full stop ends no sentence.
_LABEL = re.compile(r"[\[(]|[A-Z][A-Z .]+:")  # It starts a sound's description or a speaker's name.
_PAUSE = 2.0  # After this many seconds, a sentence does not go on.
_MOST_PHRASES = 8  # A sentence ends after this many, as automatic captions have no full stops.
_MOST_ROLLED = 4  # Rolling captions repeat this many lines at most.
_MOST_TAGS = 8  # This many pairs are looked for around a whole text.


@dataclass(eq=False)
class Phrase:
    """Lines of one cue that are one text, and so are wrapped anew."""

    span: Range  # It leaves out a dash, a voice, a position, and the tags around the whole.
    times: tuple[float, float]
    pieces: list[Piece]
    indent: int  # What is shown before and after it takes this many columns.
    starts_speech: bool  # A dash or a voice tag gives it to another speaker.
    is_sung: bool
    repeats: "Phrase | None" = None  # Rolling captions show this earlier line again.
    sentence: "list[Phrase]" = field(default_factory=list)  # These are translated as one text.

    @property
    def text(self) -> str:
        return "".join(piece for piece in self.pieces if isinstance(piece, str))

    def continues_in(self, other: "Phrase") -> bool:
        if other.starts_speech or other.times[0] - self.times[1] > _PAUSE or self.is_sung:
            return False
        if not (has_letters(self.text) and has_letters(other.text)) or _LABEL.match(other.text):
            return False
        # Capitals before ordinary text are a sign on the screen, such as EXIT.
        is_sign = self.text.isupper() and len(self.text) > 3 and other.text.istitle()
        return not is_sign and (not _ENDED.search(self.text) or bool(_TITLE.search(self.text)))


class Speech(NamedTuple):
    """One speaker's lines in one cue."""

    span: Range
    phrases: list[Phrase]


def read_speeches(text: Text, is_vtt: bool) -> list[Speech]:
    found = list((_VTT_CUE if is_vtt else _SRT_CUE).finditer(text.text))
    if not found and text.text.strip() and not text.text.startswith("WEBVTT"):
        raise NmtError(f"{text.path} has no cue, such as {_EXAMPLE}.")
    if not is_vtt:
        _check_gaps(text, found)
    cues = [_Cue(each, is_vtt) for each in found]
    for earlier, cue in pairwise(cues):
        cue.find_repeats(earlier)
    speeches = [speech for cue in cues for speech in cue.speeches()]
    sentence = list[Phrase]()
    for phrase in (phrase for speech in speeches for phrase in speech.phrases):
        if not phrase.repeats:
            if not (0 < len(sentence) < _MOST_PHRASES and sentence[-1].continues_in(phrase)):
                sentence = []
            sentence.append(phrase)
            phrase.sentence = sentence
    return speeches


class _Cue:
    def __init__(self, found: re.Match[str], is_vtt: bool) -> None:
        self._text, self._is_vtt = found.string, is_vtt
        self._times = _seconds(found[1]), _seconds(found[2])
        self._is_rolling = False
        start, end = found.span(3)
        speakers = {each.start() for each in _SPEAKER.finditer(self._text, start, end)}
        wholes = (
            self._phrase(first, last, starts_speech=first in speakers)
            for first, last in pairwise(sorted({start, *speakers, end}))
        )
        # This maps each speaker's whole text to its lines.
        self._lines = {whole: self._lines_of(whole) for whole in wholes}

    def find_repeats(self, earlier: "_Cue") -> None:
        """Mark the first lines that are the last ones of the cue before."""
        if self._times[0] - earlier._times[1] > _PAUSE:
            return
        old, new = ([*chain(*cue._lines.values())] for cue in (earlier, self))
        for count in range(min(len(old), len(new), _MOST_ROLLED), 0, -1):
            pairs = list(zip(old[-count:], new, strict=False))
            if all(first.text.split() == again.text.split() for first, again in pairs):
                self._is_rolling = earlier._is_rolling = True
                for first, again in pairs:
                    again.repeats = first.repeats or first
                return

    def speeches(self) -> Iterator[Speech]:
        for whole, lines in self._lines.items():
            if self._is_rolling:
                yield Speech(whole.span, lines)
            elif all(_is_soft_break(line, following) for line, following in pairwise(lines)):
                yield Speech(whole.span, [whole])
            else:
                yield Speech(whole.span, self._joined(lines))

    def _lines_of(self, whole: Phrase) -> list[Phrase]:
        if "\n" not in self._text[slice(*whole.span)]:
            return [whole] if whole.text else []
        found = re.compile(r"\S.*").finditer(self._text, *whole.span)
        lines = [self._phrase(*line.span()) for line in found]
        lines[0].starts_speech = whole.starts_speech
        lines[0].indent += whole.indent
        lines[-1].is_sung |= whole.is_sung
        return lines

    def _joined(self, lines: list[Phrase]) -> list[Phrase]:
        """Join each run of lines that were only wrapped."""
        ends = [n for n, pair in enumerate(pairwise(lines), 1) if not _is_soft_break(*pair)]
        phrases = list[Phrase]()
        for start, end in pairwise([0, *ends, len(lines)]):
            first, last = lines[start], lines[end - 1]
            span = first.span[0], last.span[1]
            phrases.append(
                replace(first, span=span, pieces=self._pieces(span), is_sung=last.is_sung)
            )
        return phrases

    def _phrase(self, start: int, end: int, starts_speech: bool = False) -> Phrase:
        before, after = _margins(self._text[start:end])
        span = start + len(before), end - len(after)
        indent = len(html.unescape(_TAGS.sub("", before + after)).strip("\n"))
        return Phrase(span, self._times, self._pieces(span), indent, starts_speech, "♪" in after)

    def _pieces(self, span: Range) -> list[Piece]:
        pieces = cut(self._text[slice(*span)].replace("\n", " "), _TAGS)
        return [html.unescape(p) if self._is_vtt and isinstance(p, str) else p for p in pieces]


def _is_soft_break(line: Phrase, following: Phrase) -> bool:
    """Tell whether a line was broken only for its length, and not set apart from the next."""
    if following.text[:1].islower() and not (line.is_sung or line.text.endswith(("]", ")", ":"))):
        return True
    return line.continues_in(following) or not has_letters(following.text)


def _check_gaps(text: Text, cues: list[re.Match[str]]) -> None:
    """Between SRT's cues, a time belongs to a damaged cue, which would stay untranslated."""
    at = 0
    for start, end in [*(cue.span() for cue in cues), (text.size, text.size)]:
        if found := re.compile(r"\d:\d\d:\d").search(text.text, at, start):
            cause = f"these times are damaged. Write them as {_EXAMPLE}."
            raise text.fault(text.line(found.start()), cause)
        at = end


def _margins(text: str) -> tuple[str, str]:
    """Return what is before a text's words, and what is after them."""
    before, after = "", ""
    for _ in range(_MOST_TAGS):
        start = len(text) - len(_BEFORE.sub("", text, count=1))
        end = start + len(text[start:].rstrip(" \t\n♪♫").removesuffix("</v>"))
        if pair := re.fullmatch(r"(?s)<(\w+)[^<>]*>(((?!</\1>).)*)</\1>", text[start:end]):
            start, end = start + pair.start(2), start + pair.end(2)
        before, text, after = before + text[:start], text[start:end], text[end:] + after
        if not pair:
            break
    return before, after


def _seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return sum(float(part) * 60.0**power for power, part in enumerate(parts))
