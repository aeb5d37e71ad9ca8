"""Taking the inline codes out of a text, so that the model reads bare words."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from nmt_cli.text.light_markup import IN_DELIMITER, find_pairs
from nmt_cli.text.pieces import SEPARATORS, Code, Copied, Piece, Role, partners
from nmt_cli.text.spans import Patterns, find_spans
from nmt_cli.text.words import PLACEHOLDER, Edit, Range, stands_for_space
from nmt_cli.translation.source.tracked import Tracked

_STOPS = tuple(".!?。！？")
_MAX_DEPTH = 100  # Deeper tags keep their order, but are placed one by one.


@dataclass(eq=False)
class Tag:
    """A pair of codes, or something that stands alone between words. The model reads neither."""

    pieces: Sequence[Piece]  # Those of a pair are only its opening code.
    start: int
    end: int  # A pair ends after its closing code.
    closing: Sequence[Piece] = ()
    children: "list[Tag]" = field(default_factory=list)
    flag: str = "markup"  # The line gets this flag if the tag's place is a guess.
    spaces: tuple[bool, bool] = (False, False)  # Whether a space precedes it, and follows it.
    separates: bool = False  # It stands in place of a space, as <br> does.
    size: int = 0  # A pair has this many characters between its codes.
    fallback: str = ""  # An innermost pair keeps this source text if it gets no translated words.
    follows: "Tag | None" = None  # No space goes between that pair and this one.


class TaggedLine:
    """Pieces laid out as one line, in which each code is as long as its spelling.

    So a position here is also a position in the line that the pieces were read from.
    """

    def __init__(self, pieces: Sequence[Piece]) -> None:
        texts = list(map(_laid_out, pieces))
        self.text = "".join(texts)
        self.codes = dict[int, Code]()  # The key is where a code starts.
        self.edits = list[Edit]()  # These replace each code with what the model reads for it.
        self.tags = dict[int, Tag]()  # The key is where a code starts, so a pair is here twice.
        self.breaks = list[int]()  # No sentence goes on across these positions.
        if PLACEHOLDER in self.text:
            self._pieces, self._starts = pieces, list(accumulate(map(len, texts), initial=0))
            self._take_codes()

    def alone(self, pieces: Sequence[Piece], start: int, end: int, flag: str = "markup") -> Tag:
        """Make a tag of something that stands between words."""
        spaces = self.text[start - 1 : start].isspace(), self.text[end : end + 1].isspace()
        separates = stands_for_space(self.text, start, end)
        return Tag(pieces, start, end, flag=flag, spaces=spaces, separates=separates)

    def within(self, start: int, end: int) -> list[Tag] | None:
        """Return the tags in a range, or None if it holds only half of a pair."""
        edits = self.edits[self._edits_in(start, end)]
        tags = [self.tags[at] for at, _, _ in edits if at in self.tags]
        return tags if all(start <= tag.start and tag.end <= end for tag in tags) else None

    def take_light_markup(self, protect: Patterns) -> None:
        """Make a tag of each pair such as **this**, unless it lies in a span or crosses a tag."""
        text = Tracked.of(self.text).edited(map(self._spelled, self.edits))
        pairs = sorted(find_pairs(text.text))
        spans = find_spans(text.text, protect) if pairs else []
        span_ends = {at: end for start, end in spans for at in range(start, end)}
        taken = set[int]()  # These indices of the text are in delimiters.
        for opening, closing in pairs:
            own = {*range(*opening), *range(*closing)}
            in_span = any(span_ends.get(end - 1, 0) > end for _, end in (opening, closing))
            if not in_span and taken.isdisjoint(own):
                taken |= own
                self._add_pair(text.origin(*opening), text.origin(*closing))

    def cut(self, start: int, end: int) -> Iterator[Piece]:
        """Yield the pieces in a range as they were given."""
        while start < end:
            piece = self.codes.get(start) or Copied(self.text[start])
            yield piece
            start += len(_laid_out(piece))

    def _edits_in(self, start: int, end: int) -> slice:
        return slice(bisect_left(self.edits, (start,)), bisect_left(self.edits, (end,)))

    def _spelled(self, edit: Edit) -> Edit:
        """Show the spelling of a code that may belong to light markup."""
        start, end, _ = edit
        code = self.codes[start]
        is_shown = code.role is Role.WORD and IN_DELIMITER.fullmatch(code.shown)
        return (start, end, code.shown) if is_shown else edit

    def _add_pair(self, opening: Range, closing: Range) -> None:
        start, end = opening[0], closing[1]
        has_bare_delimiters = self.within(*opening) == self.within(*closing) == []
        if self.within(start, end) is None or not has_bare_delimiters:
            return
        tag = Tag(list(self.cut(*opening)), start, end, list(self.cut(*closing)))
        tag.size = closing[0] - opening[1]
        for delimiter in (opening, closing):
            self.edits[self._edits_in(*delimiter)] = [(*delimiter, "")]
            self.tags[delimiter[0]] = tag

    def _take_codes(self) -> None:
        closers, depth, done = partners(self._pieces), 0, 0
        for index, code in enumerate(self._pieces):
            start, end = self._starts[index : index + 2]
            if isinstance(code, str):
                continue
            self.codes[start] = code
            if start < done:
                continue
            if code.block or code.role is Role.BLOCK or self._ends_sentence(code, start):
                self.breaks.append(start)
            reads = " " if code.block else ""  # The model reads this in the code's place.
            if code.role is Role.WORD:
                reads = PLACEHOLDER
            elif code.role is Role.CHARACTER:
                reads = code.shown
            elif start in self.tags:  # It closes a pair.
                depth -= 1
            else:
                closer = closers.get(index, index) if depth < _MAX_DEPTH else index
                self.tags[start] = tag = self._tag(code, index, max(index, closer))
                if tag.closing:
                    self.tags[self._starts[closer]] = tag
                    depth += 1
                else:
                    done = end = tag.end
                    reads = " " if tag.separates else reads
            self.edits.append((start, end, reads))

    def _tag(self, code: Code, first: int, last: int) -> Tag:
        """Make the tag that goes from one piece to another. A pair with no content stands alone."""
        tag = self.alone((code,), self._starts[first], self._starts[last + 1])
        content, closing = slice(self._starts[first + 1], self._starts[last]), self._pieces[last]
        if first == last or isinstance(closing, str):
            tag.separates = code.role in SEPARATORS
        elif last - first > 2 or self.text[content].strip():
            size = content.stop - content.start
            separates = code.block and not any(tag.spaces)
            return Tag((code,), tag.start, tag.end, (closing,), separates=separates, size=size)
        else:
            tag.pieces = self._pieces[first : last + 1]
            tag.separates &= bool(self.text[content])  # An empty pair may stand inside a word.
        return tag

    def _ends_sentence(self, code: Code, start: int) -> bool:
        before = self.text[max(0, start - 2) : start]
        return code.role is Role.BREAK and before.rstrip().endswith(_STOPS)


def _laid_out(piece: Piece) -> str:
    return piece if isinstance(piece, str) else PLACEHOLDER * max(len(piece.text), 1)


def nested(tags: Iterable[Tag]) -> list[Tag]:
    """Give each pair its children, and return the outermost tags."""
    outermost, opened = list[Tag](), list[Tag]()
    for tag in sorted(tags, key=lambda tag: tag.start):
        while opened and opened[-1].end <= tag.start:
            opened.pop()
        (opened[-1].children if opened else outermost).append(tag)
        if tag.closing:
            opened.append(tag)
    return outermost
