"""Cutting a line into parts: those that the model translates, and those that are copied."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from nmt_cli.store.checkpoint import ModelConfig
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.directions import Direction
from nmt_cli.text import markup
from nmt_cli.text.languages import base_code
from nmt_cli.text.light_markup import may_have_pairs
from nmt_cli.text.normalization import normalize
from nmt_cli.text.pieces import Code, Piece, shown, written
from nmt_cli.text.spans import EMOJI, MARKER, is_count, may_have_spans
from nmt_cli.text.words import IN_WORD, INVISIBLE, PLACEHOLDER, Edit, has_letters, pattern
from nmt_cli.translation.adapting.exact import approved_line
from nmt_cli.translation.options import TextOptions
from nmt_cli.translation.source.parts import Kept, Line, Part
from nmt_cli.translation.source.protecting import Protected
from nmt_cli.translation.source.repertoire import Repertoire
from nmt_cli.translation.source.scripts import Scripts
from nmt_cli.translation.source.sentences import find_fitting_parts, find_sentences
from nmt_cli.translation.source.tags import nested
from nmt_cli.translation.source.tracked import Tracked

_AFTER_THE_END = re.compile(rf"(?<=[.!?…。！？]) ?{PLACEHOLDER}$")
_LINE_BREAKS = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_LONGEST_TOKEN = 65  # No token has more characters, so a far longer text need not be encoded.


class Preparer:
    """Prepares the lines of one call, which share a direction and options."""

    def __init__(
        self,
        subwords: Subwords,
        repertoire: Repertoire,
        scripts: Scripts,
        direction: Direction,
        options: TextOptions,
        config: ModelConfig,
    ) -> None:
        self._subwords, self._repertoire, self._options = subwords, repertoire, options
        self._scripts, self._direction, self._config = scripts, direction, config
        self._language = base_code(direction.languages.source)
        self._copies_letterless = not (options.raw or repertoire.reads_letterless)
        self._has_no_quick_path = bool(
            options.glossary
            or options.protect
            or options.split_sentences
            or options.markup != "none"
        )
        self._longest = config.max_source_length
        if (trait := config.architecture.traits.longest_source) and not options.raw:
            self._longest = min(self._longest, trait)

    def from_text(self, text: str, prefix: str = "") -> Line:
        """Prepare a line in the call's markup. With a prefix, its tags are protected spans."""
        if not prefix and self._is_plain(text):
            part = Part(Tracked.of(text), self._ids(text, ""), spaced=False)
            return Line(text, parts=[part], sentences=1)
        code, rest = self._split_code(text) if ">>" in text else ("", text)
        rest = rest if rest.isprintable() else _LINE_BREAKS.sub(" ", rest)
        kind = self._options.markup
        is_bare = kind == "none" and (prefix or self._options.raw or "<" not in rest)
        pieces = [rest] if is_bare else markup.read(rest, kind)
        return self._with_parts(pieces, Line(text, code, prefix=prefix))

    def from_line(self, text: str, prefix: str) -> Line:
        """Prepare a caller's line, unless the memory has it."""
        memory, glossary = self._options.memory, self._options.glossary
        match = None
        if memory and not prefix and text.strip():
            match = approved_line(memory, glossary, text, self._options.markup)
        return Line(text, approved=match) if match else self.from_text(text, prefix)

    def as_one_part(self, text: str, code: str) -> Part:
        """Prepare a text that has no tags, without cutting it."""
        protected = Protected([text], self._options, self._repertoire, self._language, True)
        return self._part(protected.text, False, protected, Line(code=code))

    def from_passage(self, pieces: Sequence[Piece]) -> Line:
        """Prepare a document's text. If it has no codes, it is read as a plain line is."""
        match pieces:
            case [str(text)]:
                return self.from_text(text)
        return self._with_parts(pieces, Line())

    def _is_plain(self, text: str) -> bool:
        """Tell whether a line needs no protecting, cutting or normalising. Most need none."""
        if self._has_no_quick_path or len(text) > _LONGEST_TOKEN * self._longest:
            return False
        if not text[:1].isalpha() or text.isupper() or normalize(text) != text:
            return False
        if may_have_spans(text) or may_have_pairs(text) or MARKER.match(text):
            return False
        if not text.isprintable() or (not text.isascii() and pattern(INVISIBLE).search(text)):
            return False
        if self._scripts.is_foreign(text, self._direction.languages.source):
            return False
        return self._repertoire.keeps(text) and len(self._ids(text, "")) - 1 <= self._longest

    def _with_parts(self, pieces: Sequence[Piece], line: Line) -> Line:
        """Give `line` its parts. A line with a prefix is cut only if it is too long."""
        has_prefix = bool(line.prefix)
        protected = Protected(pieces, self._options, self._repertoire, self._language, has_prefix)
        if protected.tags:
            line.tags = nested(protected.tags)
        for text, copied in [(protected.text, False)] if has_prefix else self._sentences(protected):
            if not text.text:
                continue
            if not has_prefix and self._is_foreign(text, protected):
                copied = True
                line.flags.add("untranslated")
            line.sentences += not copied
            for part in [text] if copied else self._fitting(text, line):
                line.parts.append(self._part(part, copied, protected, line))
        return line

    def replacing(self, part: Part, words: dict[Kept, str], code: str) -> Part:
        """Return the part with other words for these spans and terms. "" leaves a span out."""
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

    def _sentences(self, protected: Protected) -> Iterator[tuple[Tracked, bool]]:
        """Cut the text into blocks or sentences, and say of each whether it is copied."""
        text, breaks = protected.text, protected.line.breaks
        for block in _cut_before(text, map(text.at, breaks)) if breaks else [text]:
            if not self._options.split_sentences:
                yield from self._with_edges_copied(block, protected)
                continue
            if marker := self._copies_letterless and MARKER.match(block.text):
                yield block.cut(0, marker.end()), True
                block = block.cut(marker.end())
            sentences = find_sentences(block.text, self._language)
            for sentence in _cut_before(block, [start for start, _ in sentences[1:]]):
                yield from self._with_edges_copied(sentence, protected)

    def _with_edges_copied(
        self, text: Tracked, protected: Protected
    ) -> Iterator[tuple[Tracked, bool]]:
        """A list marker or an emoji before a sentence is copied, and so is a span after its end."""
        start, end = 0, len(text.text)
        if self._copies_letterless and (marker := MARKER.match(text.text)):
            start = marker.end()
        if protected.spans and not self._options.raw:  # Every PLACEHOLDER stands for a span.
            if pattern(rf"{PLACEHOLDER} ?\p{{Lu}}").match(text.text, start):
                span = protected.spans[text.starts[start]]
                start += bool(pattern(EMOJI).match(written(span.pieces)))
            end = max(start, after.start()) if (after := _AFTER_THE_END.search(text.text)) else end
        inner = text.cut(start, end) if (start, end) != (0, len(text.text)) else text
        if start:
            yield text.cut(0, start), True
        yield inner, not (has_letters(inner.text) or self._model_reads(inner, protected))
        if end < len(text.text):
            yield text.cut(end), True

    def _model_reads(self, text: Tracked, protected: Protected) -> bool:
        """Tell whether the model is to read a text that has no letters."""
        if not text.text.strip(f" {PLACEHOLDER}" if protected.spans else " "):
            return False
        return not self._copies_letterless or bool(_terms_in(text, protected))

    def _is_foreign(self, text: Tracked, protected: Protected) -> bool:
        """Judge the text with the words that the model cannot spell back in their places."""
        words = ((at, at + 1, span.like) for at, span in protected.spans_in(text))
        whole, language = text.edited(words).text, self._direction.languages.source
        return not self._options.raw and self._scripts.is_foreign(whole, language)

    def _fitting(self, text: Tracked, line: Line) -> Iterable[Tracked]:
        # A prefix may reach past a cut, so its line is cut only where the model needs that.
        longest = self._config.max_source_length if line.prefix else self._longest

        def fits(part: str) -> bool:
            if len(part) > _LONGEST_TOKEN * longest:
                return False
            return len(self._ids(part.replace(PLACEHOLDER, "X"), line.code)) - 1 <= longest

        if fits(text.text):
            return [text]
        parts = find_fitting_parts(text.text, fits, self._language)
        return _cut_before(text, [a for a, b in parts if normalize(text.text[a:b])][1:])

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
        """Replace each span with a word that the model can copy, and that is new to the part."""
        edits, kept, shift = list[Edit](), [], 0
        terms = [form for term in _terms_in(text, protected) for form in term.forms]
        others = " ".join([text.text, line.prefix, *terms]).upper()
        taken = {*pattern(f"{IN_WORD}+").findall(others), *re.findall(r"\d+", others)}
        in_word = pattern(IN_WORD).match
        for at, span in protected.spans_in(text):
            is_word = span.flag == "protected" and has_letters(span.like)
            if copied and is_word and "untranslated" not in line.flags:
                line.flags.add("protected")  # The model cannot spell it, so it stays as it is.
            form, left, right = span.like if span.flag == "markup" else PLACEHOLDER, "", ""
            if not copied and span.flag != "markup":
                options = self._repertoire.stand_ins(span.like, is_count(shown(span.pieces)))
                form = next(word for word in options if word.upper() not in taken)
                taken.add(form.upper())
                before, after = text.text[at - 1 : at], text.text[at + 1 : at + 2]
                left = " " if in_word(before) else ""
                right = " " if in_word(after) or after == PLACEHOLDER else ""
            edits.append((at, at + 1, left + form + right))
            start = at + shift + len(left)
            spelled = written(span.pieces)
            closes = spelled.startswith("</")
            opens = not closes and (
                isinstance(span.pieces[0], Code) or bool(re.match(r"<\w", spelled))
            )
            touches = closes and bool(left), opens and bool(right)
            end = start + len(form)
            kept.append(Kept(start, end, (form,), span.flag, span.pieces, touches=touches))
            shift += len(edits[-1][2]) - 1
        return text.edited(edits), kept

    def _ids(self, text: str, code: str) -> list[int]:
        prefix = self._subwords.ids_of((code,) if code else self._direction.source_prefix, "source")
        return [*prefix, *self._repertoire.ids(text), self._subwords.source_eos]


def _cut_before(text: Tracked, starts: Iterable[int]) -> list[Tracked]:
    return [text.cut(start, end) for start, end in pairwise([0, *starts, len(text.text)])]


def _terms_in(text: Tracked, protected: Protected) -> list[Kept]:
    """Return the terms that start in `text`."""
    first, last = (bisect_left(protected.terms, (at,)) for at in text.origin(0, len(text.text)))
    terms = protected.terms[first:last]
    found = (Kept(text.at(start), text.at(end), targets, "term") for start, end, targets in terms)
    return [term for term in found if term.start < term.end]  # An empty one is inside a span.
