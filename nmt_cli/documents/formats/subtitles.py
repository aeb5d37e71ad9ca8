"""SRT and WebVTT. A sentence is translated whole, shared out among its cues, and wrapped."""

import html
import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import SplicedDocument, running_text
from nmt_cli.errors import NmtError
from nmt_cli.text.pieces import Code, Piece, Role, cut, written
from nmt_cli.text.words import UNSPACED, has_letters, pattern

WIDTH = 42  # Columns in a line. A Chinese or Japanese character takes two.

_EXAMPLE = "00:00:01,000 --> 00:00:02,000"
_TIME = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
_TIMES = rf"(?m)^[ \t]*({_TIME})[ \t]*-->[ \t]*({_TIME}).*"
_LINE = rf"\n(?![ \t]*(?:\d+[ \t]*\n)?{_TIME}[ \t]*-->|[ \t]*$).*"  # Not blank, nor the next cue.
# In WebVTT, an empty line ends a cue. In SRT, players show the words after it too.
_VTT_CUE = re.compile(rf"{_TIMES}((?:{_LINE}|\n[ \t]+(?=\n.*[^\d\s]))*)")
_SRT_CUE = re.compile(rf"{_TIMES}((?:{_LINE}|\n\s*+(?!(?:.*+\n)?{_TIME})(?=.*[^\W\d]).+)*)")
_TAGS = re.compile(
    r"(?P<OPENS><[a-zA-Z][^<>]*>)|(?P<CLOSES></[a-zA-Z]+>)|(?P<MARK><[\d:.]+>|\{\\[^{}]*\})"
)
_SPEAKER = re.compile(rf"\n(?=(?:{_TAGS.pattern})*(?:[-–—](?![-\d])|>>|&gt;&gt;|<v[ .]))")
_BEFORE = re.compile(r"(?:\s|\{\\[^{}]*\}|<v[ .][^<>]*>|[-–—](?![-\d])|>>|&gt;&gt;|[♪♫])*")
_ENDED = re.compile(r"""(?:[.!?…。！？؟।]["'”’»]*|[)\]:])$""")
_WORD = rf"(?:{UNSPACED}[\p{{M}}\p{{Pe}}\p{{Pf}}\p{{Po}}]*|[^\s{UNSPACED}]+(?: [?!:;»])?)\s*|\s+"
_PAUSE = 2.0  # Seconds, after which a sentence does not go on.
_SLACK = 6  # Columns, by which a cut may move to follow punctuation.
_MOST_CUES = 8  # For one sentence. Automatic captions have no full stops.


@dataclass
class _Speech:
    """One speaker's lines in one cue."""

    span: tuple[int, int]  # Without a dash, a voice or a position, and the tags around the whole.
    times: tuple[float, float]
    pieces: list[Piece]
    is_new: bool  # It starts with another speaker.
    is_sung: bool

    @property
    def text(self) -> str:
        return "".join(piece for piece in self.pieces if isinstance(piece, str))

    def goes_on_in(self, other: "_Speech") -> bool:
        if other.is_new or other.times[0] - self.times[1] > _PAUSE or self.is_sung:
            return False
        is_speech = has_letters(self.text) and has_letters(other.text) and other.text[0] not in "[("
        return is_speech and not _ENDED.search(self.text)


class Document(SplicedDocument):
    def __init__(self, source: Source) -> None:
        self._text, self._is_vtt = Text(source), source.path.suffix.lower() == ".vtt"
        super().__init__(self._text)
        sentences = list[list[_Speech]]()
        cues = list((_VTT_CUE if self._is_vtt else _SRT_CUE).finditer(self._text.text))
        if not cues and self._text.text.strip() and not self._text.text.startswith("WEBVTT"):
            raise NmtError(f"{source.path} has no cue, such as {_EXAMPLE}.")
        if not self._is_vtt:
            self._check_gaps(cues)
        for speech in (speech for cue in cues for speech in self._speeches(cue)):
            last = sentences[-1] if sentences else []
            if 0 < len(last) < _MOST_CUES and last[-1].goes_on_in(speech):
                last.append(speech)
            else:
                sentences.append([speech])
        for speeches in sentences:
            self._add_sentence(speeches)

    def _add_sentence(self, speeches: list[_Speech]) -> None:
        """Each speech is a unit, so that cues may get new times and keep their translations."""
        place = self._text.place(speeches[0].span[0])
        texts = [self._text.cut(*speech.span) for speech in speeches]
        sentence = " ".join(" ".join(texts).split())
        for index, (speech, text) in enumerate(zip(speeches, texts, strict=True)):
            translate = partial(self._share, speeches, index, place)
            unit = running_text(place, text, translate, f"{index + 1} of {len(speeches)}")
            self._add(*speech.span, unit._replace(source=sentence, continues=index > 0))

    def _share(self, speeches: list[_Speech], index: int, place: str, translate: Translate) -> str:
        """Return one speech's share of its sentence's translation."""
        source = [piece for speech in speeches for piece in (" ", *speech.pieces)][1:]
        if not (segment := translate(source, place)).changed:
            return self._text.cut(*speeches[index].span)
        shares = _shared_out(_words(segment.target), [_width(s.text) for s in speeches])
        return self._wrapped(list(_with_tags_closed(shares))[index])

    def _check_gaps(self, cues: list[re.Match[str]]) -> None:
        """Between SRT's cues, a time belongs to a damaged cue, which would stay untranslated."""
        text, at = self._text.text, 0
        for start, end in [*(cue.span() for cue in cues), (len(text), len(text))]:
            if found := re.compile(r"\d:\d\d:\d").search(text, at, start):
                cause = f"these times are damaged. Write them as {_EXAMPLE}."
                raise self._text.fault(self._text.line(found.start()), cause)
            at = end

    def _speeches(self, cue: re.Match[str]) -> Iterator[_Speech]:
        start, times = cue.start(3), (_seconds(cue[1]), _seconds(cue[2]))
        speakers = [found.start() for found in _SPEAKER.finditer(cue[3])]
        for first, end in pairwise(sorted({0, *speakers, len(cue[3])})):
            before, text, after = _margins(cue[3][first:end])
            span = start + first + len(before), start + end - len(after)
            yield _Speech(span, times, self._pieces(text), first in speakers, "♪" in after)

    def _pieces(self, text: str) -> list[Piece]:
        pieces = cut(text.replace("\n", " "), _TAGS)
        return [html.unescape(p) if self._is_vtt and isinstance(p, str) else p for p in pieces]

    def _wrapped(self, words: list[list[Piece]]) -> str:
        """In lines of about the same length."""
        least = max(math.ceil((sum(map(_length, words)) - 1) / WIDTH), 1)
        for count, slack in ((least, _SLACK), (least, 0), (least + 1, 0)):
            lines = _shared_out(words, [1] * min(count, len(words)), slack)
            if all(sum(map(_length, line)) <= WIDTH + (line is not lines[-1]) for line in lines):
                break
        texts = (written((p for word in line for p in word), self._escape) for line in lines)
        return "\n".join(re.sub(r" ((?:</\w+>)+)$", r"\1", text.strip()) for text in texts)

    def _escape(self, text: str) -> str:
        if self._is_vtt:
            return html.escape(text, False)
        # SRT has no way to escape these, so they become characters that look like them.
        return re.sub(r"<(?=[/a-zA-Z])", "‹", text.replace("-->", "→").replace("{\\", "{⧵"))


def _margins(text: str) -> tuple[str, str, str]:
    """What is before the words, the words, and what is after them."""
    before, after = "", ""
    while True:
        start = len(text) - len(_BEFORE.sub("", text, count=1))
        end = start + len(text[start:].rstrip(" \t\n♪♫").removesuffix("</v>"))
        if pair := re.fullmatch(r"(?s)<(\w+)[^<>]*>(((?!</\1>).)*)</\1>", text[start:end]):
            start, end = start + pair.start(2), start + pair.end(2)
        before, text, after = before + text[:start], text[start:end], text[end:] + after
        if not pair:
            return before, text, after


def _words(pieces: list[Piece]) -> list[list[Piece]]:
    """Each with its codes and the space after it. A line or a cue may end after any of them."""
    words, has_ended = [list[Piece]()], False
    for piece in pieces:
        for part in pattern(_WORD).findall(piece) if isinstance(piece, str) else [piece]:
            trails = part.isspace() if isinstance(part, str) else part.role is Role.CLOSES
            if has_ended and not trails:
                words.append([])
                has_ended = False
            words[-1].append(part)
            if isinstance(part, str):
                has_ended = part[-1].isspace() or bool(pattern(UNSPACED).match(part))
    if len(words) > 1 and not _length(words[-1]):
        words[-2:] = [words[-2] + words[-1]]
    return words


def _shared_out(
    words: list[list[Piece]], weights: Sequence[int], slack: int = _SLACK
) -> list[list[list[Piece]]]:
    """The words for each cue or line: in proportion, but cut after punctuation if some is near.

    If there are too few, a word is repeated, so that no cue is empty.
    """
    if len(weights) == 1:
        return [words]
    if len(words) < len(weights):
        return [[words[index * len(words) // len(weights)]] for index in range(len(weights))]
    ends, cuts = list(accumulate(map(_length, words))), [0]
    for left, weight in zip(range(len(weights) - 1, 0, -1), accumulate(weights), strict=False):
        aim = ends[-1] * weight / sum(weights)
        nearest = bisect_left(ends, aim)
        first, last = cuts[-1], len(words) - left - 1
        near = {min(max(index, first), last) for index in range(nearest - 3, nearest + 3)}
        costs = [(abs(ends[index] - aim) - slack * _pauses(words[index]), index) for index in near]
        cuts.append(min(costs)[1] + 1)
    return [words[start:end] for start, end in pairwise([*cuts, len(words)])]


def _with_tags_closed(shares: list[list[list[Piece]]]) -> Iterator[list[list[Piece]]]:
    """A tag does not reach into the next cue, so it is closed, and opened there again."""
    opened = list[Code]()
    for index, share in enumerate(shares, 1):
        words = [[*opened, *share[0]], *share[1:]]
        for code in (piece for word in share for piece in word if isinstance(piece, Code)):
            if code.role is Role.OPENS:
                opened.append(code)
            elif code.role is Role.CLOSES:
                del opened[-1:]
        if index < len(shares):
            closing = [Code.of(Role.CLOSES, f"</{code.name}>") for code in reversed(opened)]
            words[-1] = [*words[-1], *closing]
        yield words


def _pauses(word: list[Piece]) -> bool:
    text = "".join(piece for piece in word if isinstance(piece, str)).rstrip()
    return text.endswith(tuple(",.;:!?…，。、！？"))


def _length(word: list[Piece]) -> int:
    return sum(_width(piece) for piece in word if isinstance(piece, str))


def _width(text: str) -> int:
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide


def _seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return sum(float(part) * 60.0**power for power, part in enumerate(parts))
