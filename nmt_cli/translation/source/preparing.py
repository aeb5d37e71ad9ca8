"""Cutting a line into parts: those that the model translates, and those that are copied."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise

from nmt_cli.subwords import Subwords
from nmt_cli.subwords.directions import Direction
from nmt_cli.text.languages import base_code
from nmt_cli.text.markup import nested
from nmt_cli.text.normalization import normalize
from nmt_cli.text.words import IN_WORD, Edit, has_letters, pattern
from nmt_cli.translation.options import TextOptions
from nmt_cli.translation.source.parts import Kept, Line, Part
from nmt_cli.translation.source.protecting import MARKER, PLACEHOLDER, Protected
from nmt_cli.translation.source.spans import EMOJI, is_count
from nmt_cli.translation.source.speller import Speller
from nmt_cli.translation.source.splitting import split_sentences, split_to_fit
from nmt_cli.translation.source.tracked import Tracked

_AFTER_THE_END = re.compile(rf"(?<=[.!?…。！？]) ?{PLACEHOLDER}$")
_LONGEST_TOKEN = 65  # Characters. A longer text cannot fit, and need not be encoded to tell.


class Preparer:
    """For one call: its direction and options."""

    def __init__(
        self,
        subwords: Subwords,
        speller: Speller,
        direction: Direction,
        options: TextOptions,
        longest: int,
    ) -> None:
        self._subwords, self._speller, self._options = subwords, speller, options
        self._direction, self._longest = direction, longest
        self._language = base_code(direction.languages.source)
        self._copies_letterless = not (options.raw or speller.reads_letterless)

    def __call__(self, text: str, prefix: str = "") -> Line:
        """A line with a prefix keeps its case, and is cut only if it is too long."""
        code, rest = self._split_code(text) if ">>" in text else ("", text)
        protected = Protected(rest, self._options, self._speller, self._language, bool(prefix))
        line = Line(text, code, prefix=prefix)
        if protected.tags:
            line.tags = nested(protected.tags)
        pieces = [(protected.text, False)] if prefix else self._pieces(protected)
        for piece, copied in pieces:
            if piece.text:
                line.sentences += not copied
                for part in [piece] if copied else self._fitting(piece, code):
                    line.parts.append(self._part(part, copied, protected, line))
        return line

    def replacing(self, part: Part, words: dict[Kept, str], code: str) -> Part:
        """The part with other words in these places. A span that gets none is left out."""
        old = part.source
        text = old.edited((*kept[:2], word) for kept, word in sorted(words.items())).normalized()
        moved = []
        for kept in part.kept:
            origin = kept.origin or old.origin(kept.start, kept.end)
            start, end = map(text.at, origin)
            if kept.origin or words.get(kept) == "":
                moved.append(kept._replace(start=start, end=start, forms=(), origin=origin))
            else:  # A stand-in's origin is also that of the spaces that were put around it.
                inner = text.text[start:end]
                start += len(inner) - len(inner.lstrip())
                moved.append(kept._replace(start=start, end=start + len(inner.strip())))
        return part._replace(source=text, ids=self._ids(text.text, code), kept=tuple(moved))

    def _split_code(self, text: str) -> tuple[str, str]:
        """Spaces take the place of a code such as >>fra<<, so that positions stay the same."""
        code, _ = self._subwords.split_code(normalize(text.removeprefix("\ufeff")))
        end = text.find(code) + len(code)
        return code, " " * end + text[end:]

    def _pieces(self, protected: Protected) -> Iterator[tuple[Tracked, bool]]:
        """Each with whether it is copied."""
        text, breaks = protected.text, protected.markup.breaks
        edges = pairwise([0, *map(text.at, breaks), len(text.text)])
        for block in [text.cut(*edge) for edge in edges] if breaks else [text]:
            if not self._options.split_sentences:
                yield from self._peeled(block, protected)
                continue
            if marker := self._copies_letterless and MARKER.match(block.text):
                yield block.cut(0, marker.end()), True
                block = block.cut(marker.end())
            sentences = split_sentences(block.text, self._direction.languages.source)
            for sentence in _located(block, sentences):
                yield from self._peeled(sentence, protected)

    def _peeled(self, text: Tracked, protected: Protected) -> Iterator[tuple[Tracked, bool]]:
        """A list marker or an emoji before a sentence is copied, and so is a span after its end."""
        start, end = 0, len(text.text)
        if self._copies_letterless and (marker := MARKER.match(text.text)):
            start = marker.end()
        if protected.spans and not self._options.raw:  # So each placeholder is a span's.
            if pattern(rf"{PLACEHOLDER} ?\p{{Lu}}").match(text.text, start):
                start += bool(pattern(EMOJI).match(protected.spans[text.starts[start]].text))
            end = max(start, after.start()) if (after := _AFTER_THE_END.search(text.text)) else end
        inner = text.cut(start, end) if (start, end) != (0, len(text.text)) else text
        if start:
            yield text.cut(0, start), True
        yield inner, not (has_letters(inner.text) or self._is_read(inner, protected))
        if end < len(text.text):
            yield text.cut(end), True

    def _is_read(self, text: Tracked, protected: Protected) -> bool:
        """Whether the model is to read a text that has no letters."""
        if not text.text.strip(f" {PLACEHOLDER}" if protected.spans else " "):
            return False
        return not self._copies_letterless or bool(_terms_in(text, protected))

    def _fitting(self, text: Tracked, code: str) -> Iterable[Tracked]:
        def fits(part: str) -> bool:
            if len(part) > _LONGEST_TOKEN * self._longest:
                return False
            return len(self._ids(part.replace(PLACEHOLDER, "X"), code)) - 1 <= self._longest

        if fits(text.text):
            return [text]
        parts = split_to_fit(text.text, fits, self._direction.languages.source)
        return _located(text, filter(normalize, parts))

    def _part(self, text: Tracked, copied: bool, protected: Protected, line: Line) -> Part:
        before = protected.text.at(text.starts[0]) - 1 if line.parts else 0
        spaced = protected.text.text[before] == " "
        kept = list[Kept]()
        if protected.spans:
            text, kept = self._with_stand_ins(text, copied, protected, line)
        if protected.terms and not copied:
            kept = sorted(kept + _terms_in(text, protected))
        ids = [] if copied else self._ids(text.text, line.code)
        return Part(text, ids, tuple(kept), spaced, protected.capitals)

    def _with_stand_ins(
        self, text: Tracked, copied: bool, protected: Protected, line: Line
    ) -> tuple[Tracked, list[Kept]]:
        """A stand-in is a word that the model can copy, and that its part does not have."""
        edits, kept, shift = list[Edit](), [], 0
        terms = [form for term in _terms_in(text, protected) for form in term.forms]
        others = " ".join([text.text, line.prefix, *terms]).upper()
        taken = {*pattern(f"{IN_WORD}+").findall(others), *re.findall(r"\d+", others)}
        in_word = pattern(IN_WORD).match
        for at, span in protected.spans_in(text):
            if copied and span.flag == "protected" and has_letters(span.like):
                line.flags.add("protected")  # Words that stay untranslated.
            form, left, right = span.like if span.flag == "markup" else PLACEHOLDER, "", ""
            if not copied and span.flag != "markup":
                options = self._speller.stand_ins(span.like, is_count(span.text))
                form = next(word for word in options if word.upper() not in taken)
                taken.add(form.upper())
                before, after = text.text[at - 1 : at], text.text[at + 1 : at + 2]
                left = " " if in_word(before) else ""
                right = " " if in_word(after) or after == PLACEHOLDER else ""
            edits.append((at, at + 1, left + form + right))
            start = at + shift + len(left)
            closes, opens = span.text.startswith("</"), bool(re.match(r"<\w", span.text))
            touches = closes and bool(left), opens and bool(right)
            end = start + len(form)
            kept.append(Kept(start, end, (form,), span.flag, span.text, touches=touches))
            shift += len(edits[-1][2]) - 1
        return text.edited(edits), kept

    def _ids(self, text: str, code: str) -> list[int]:
        prefix = self._subwords.ids_of((code,) if code else self._direction.source_prefix, "source")
        return [*prefix, *self._speller.ids(text), self._subwords.source_eos]


def _located(text: Tracked, pieces: Iterable[str]) -> Iterator[Tracked]:
    """Each goes on to where the next starts, so that no character is lost."""
    starts, at = [], 0
    for piece in pieces:
        starts.append(at := max(at, text.text.find(piece, at)))
        at += len(piece)
    return (text.cut(start, end) for start, end in pairwise([0, *starts[1:], len(text.text)]))


def _terms_in(text: Tracked, protected: Protected) -> list[Kept]:
    """Those that start in it."""
    first, last = (bisect_left(protected.terms, (at,)) for at in text.origin(0, len(text.text)))
    terms = protected.terms[first:last]
    found = (Kept(text.at(start), text.at(end), targets, "term") for start, end, targets in terms)
    return [term for term in found if term.start < term.end]  # Or joined spans have taken it in.
