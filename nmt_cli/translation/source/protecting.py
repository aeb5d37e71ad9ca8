"""Taking out of a line what the model must not see. One PLACEHOLDER stands where a span was."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from nmt_cli.text.pieces import Code, Copied, Piece, Role, written
from nmt_cli.text.spans import MARKER, find_spans, merged
from nmt_cli.text.words import (
    INVISIBLE,
    PLACEHOLDER,
    UNSPACED,
    Edit,
    Range,
    has_letters,
    pattern,
    upper,
    word_ranges,
)
from nmt_cli.translation.glossary import Glossary
from nmt_cli.translation.options import TextOptions
from nmt_cli.translation.source.parts import FragmentStart
from nmt_cli.translation.source.repertoire import Repertoire
from nmt_cli.translation.source.tags import Tag, TaggedLine
from nmt_cli.translation.source.touching import PROSE_WORD, TouchingPairs
from nmt_cli.translation.source.tracked import Tracked

_TYPOGRAPHY = {
    **dict.fromkeys("‘’‚‛‹›", "'"),
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
}
_BETWEEN_ITEMS = "/"  # Of the separators tried, this one best keeps a model from merging items.
_FOOTNOTE = rf"(?<={PROSE_WORD}[.,;:!?]?)[⁰¹²³⁴-⁹]+"


class Span(NamedTuple):
    """A part of a line that the model reads a stand-in for."""

    pieces: tuple[Piece, ...]  # The translation gets these.
    flag: str = "protected"
    like: str = ""  # The stand-in should resemble these words, or be this character.


class Term(NamedTuple):
    start: int  # Both positions are in the line.
    end: int
    targets: tuple[str, ...]


class Protected:
    """A line's `text` as the model may read it, and the `spans`, `terms` and `tags` that it had."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        options: TextOptions,
        repertoire: Repertoire,
        language: str,
        has_prefix: bool,
    ) -> None:
        """A prefix may hold the line's capitals and symbols, so with one they stay in the text."""
        self._options, self._repertoire, self._language = options, repertoire, language
        self._has_prefix = has_prefix
        self.line = TaggedLine(pieces)
        if not (options.raw or has_prefix):
            self.line.take_light_markup(options.protect)
        self.text = Tracked.of(self.line.text).edited(self.line.edits)
        self.capitals = False
        self.spans: dict[int, Span] = {}  # The key is where a span starts in the line.
        self.terms: list[Term] = []
        self.tags = set(self.line.tags.values())
        if self.tags:
            self._take_spans_among_tags()
        else:
            self._take_spans()
        if not (options.raw or self.text.text.isascii()):
            self.text = self.text.sub(INVISIBLE, lambda _: "")
        self.text = self.text.normalized()
        if not (options.raw or has_prefix) and self.text.text.isupper():
            cased = repertoire.truecased(self.text, language)
            self.text, self.capitals = cased, cased is not self.text
        if options.glossary:
            self._find_terms(options.glossary)
        if not (options.raw or repertoire.keeps(self.text.text.replace(PLACEHOLDER, " ").strip())):
            self._take_unspellable()
        if len(self.spans) > 1 and not has_prefix:
            self._join_spans()
        if self.tags:
            self._record_fallbacks()

    def spans_in(self, text: Tracked) -> Iterator[tuple[int, Span]]:
        """Yield each span and its index. With `raw`, a line may have a PLACEHOLDER of its own."""
        for match in re.finditer(PLACEHOLDER, text.text):
            if span := self.spans.get(text.starts[match.start()]):
                yield match.start(), span

    def _take_spans_among_tags(self) -> None:
        """Take the spans and notation, set footnotes' marks aside, and separate touching items."""
        touching = TouchingPairs(self.text, self.tags, self._repertoire)
        self._take_spans(touching.notation)
        edits = list[Edit]()
        for note in filter(self._is_outside_spans, touching.footnotes):
            if note in self.tags:  # Otherwise it lies in another note.
                self.tags.difference_update(self.line.within(note.start, note.end) or ())
                pieces = tuple(self.line.cut(note.start, note.end))
                tag = self.line.alone(pieces, note.start, note.end)
                self.tags.add(tag)
                start, end = self.text.at(note.start), self.text.at(note.end)
                edits.append((start, end, " " if tag.separates else ""))
        items = [tag.start for tag in touching.item_starts if self._is_outside_spans(tag)]
        texts = [tag.start for tag in touching.text_starts if self._is_outside_spans(tag)]
        self.text = self.text.edited(edits).inserted(f" {PLACEHOLDER} ", items).inserted(" ", texts)
        self.spans |= dict.fromkeys(items, Span(("",), "markup", _BETWEEN_ITEMS))
        self.line.breaks = sorted(self.line.breaks + texts)

    def _is_outside_spans(self, tag: Tag) -> bool:
        """Tell whether no span reaches across the start or the end of a tag."""
        edges = ((self.text.at(position), position) for position in (tag.start, tag.end))
        return all(not at or self.text.ends[at - 1] <= position for at, position in edges)

    def _record_fallbacks(self) -> None:
        """Note each innermost pair's source text, which it keeps if it gets no translated words."""
        pairs = sorted((tag for tag in self.tags if tag.closing), key=lambda tag: tag.start)
        for tag, following in zip_longest(pairs, pairs[1:]):
            if not (following and following.start < tag.end):
                inner = self.text.cut(self.text.at(tag.start), self.text.at(tag.end))
                tag.fallback = inner.text.replace(PLACEHOLDER, "").strip()

    def _take_spans(self, notation: Sequence[Range] = ()) -> None:
        """Replace the codes that are words, the protected spans, and the escapes outside those."""
        escapes, hidden = dict[int, Code](), list[Edit]()
        for start, _, _ in self.line.edits:
            if start in self.line.tags:
                continue
            code, at = self.line.codes[start], self.text.at(start)
            if code.role is Role.WORD:
                self.spans[start] = Span((code,))
                if code.block:  # No other span goes on across it.
                    hidden.append((at, at + 1, " "))
            elif code.role is Role.CHARACTER:
                escapes[at] = code
                if code.shown in "<{":  # An escaped bracket opens no tag and no placeholder.
                    hidden.append((at, at + 1, " "))
        text = self.text.edited(hidden).text
        edits = list[Edit]()
        found = [] if self._options.raw else find_spans(text, self._options.protect)
        if not self._options.raw and self._options.markup != "none":  # Any other { is escaped.
            found += (brace.span() for brace in re.finditer(r"\{+", text))
        for start, end in merged([*found, *notation]):
            edits.append(self._take_span(start, end))
            for at in range(start, end):
                escapes.pop(at, None)
        edits += (self._take_escape(at, code) for at, code in escapes.items())
        self.text = self.text.edited(sorted(edits))

    def _take_span(self, start: int, end: int) -> Edit:
        first, last = self.text.origin(start, end)
        tags = self.line.within(first, last)
        if tags is None:  # As in m<sup>2</sup>, whose closing tag lies outside the span.
            return self._placeholder(start, end, Span(tuple(self._fragments(start, end))))
        if tags:  # As in {n, plural, one {<b>#</b>}}.
            self.tags.difference_update(tags)
            return self._placeholder(start, end, Span(tuple(self.line.cut(first, last))))
        return self._placeholder(start, end, Span(tuple(self._restored(start, end))))

    def _fragments(self, start: int, end: int) -> Iterator[Piece]:
        """Yield a span's pieces, and mark where tags cut it, so that they can be put back there."""
        text = self.text
        cuts = [at for at in range(start + 1, end) if text.ends[at - 1] < text.starts[at]]
        for first, last in pairwise([start, *cuts, end]):
            marker = FragmentStart()
            marker.origin = text.origin(first, last)
            yield marker
            yield from self._restored(first, last)

    def _take_escape(self, at: int, code: Code) -> Edit:
        character = code.shown
        before, after = self.text.text[at - 1 : at], self.text.text[at + 1 : at + 2]
        in_word = before.isalpha() and after.isalpha()
        if character.isalnum() or (in_word and character in "'’\xad"):
            return at, at + 1, character  # It is translated with its word.
        if character.isprintable() and character != " " and self._repertoire.keeps(character):
            return self._placeholder(at, at + 1, Span((code,), "markup", character))
        return self._set_aside(at, at + 1, code, "markup", character.isspace())

    def _find_terms(self, glossary: Glossary) -> None:
        """A term that the model cannot read or write becomes a span that holds its translation."""
        escapes = (each for each in self.spans_in(self.text) if each[1].flag == "markup")
        read = self.text.edited((at, at + 1, span.like) for at, span in escapes).text
        edits = list[Edit]()
        for start, end, targets in glossary.find(read, self.capitals):
            source = read[start:end]
            if PLACEHOLDER in source:
                continue
            writable = tuple(filter(self._repertoire.writes, targets))
            if writable and self._repertoire.keeps(source):
                self.terms.append(Term(*self.text.origin(start, end), writable))
                if source != self.text.text[start:end]:  # The &amp; of R&amp;D is the term's.
                    edits.append((start, end, source))
            else:
                edits.append(self._placeholder(start, end, Span(targets[:1], "term", targets[0])))
        self.text = self.text.edited(edits)

    def _take_unspellable(self) -> None:
        """Make a span of each word that the model cannot read, and set such symbols aside."""
        edits, reads, keeps = list[Edit](), self._repertoire.reads, self._repertoire.keeps
        is_unspaced = any(map(reads, pattern(UNSPACED).findall(self.text.text)))
        marker_end = marker.end() if (marker := MARKER.match(self.text.text)) else 0
        raised = pattern(_FOOTNOTE).finditer(self.text.text)
        notes = {note.span() for note in raised if not keeps(note[0])}
        for start, end in word_ranges(self.text.text, notes):
            word = self.text.text[start:end]
            if start < marker_end or word.startswith(PLACEHOLDER) or keeps(word):
                continue
            plain = _TYPOGRAPHY.get(word) or unicodedata.normalize("NFKC", word)
            if (word in _TYPOGRAPHY or _is_variant(word, is_unspaced)) and reads(plain):
                edits.append((start, end, plain))
            elif word == "…" and keeps(plain):
                edits.append(self._placeholder(start, end, Span((word,), "markup", plain)))
            elif (word[0].isalnum() and (start, end) not in notes) or self._has_prefix:
                edits.append(self._take_word(start, end))
            else:
                edits.append(self._set_aside(start, end, word, "protected"))
        self.text = self.text.edited(edits).normalized()

    def _take_word(self, start: int, end: int) -> Edit:
        word = self.text.text[start:end]
        pieces: tuple[Piece, ...] = (upper(word, self._language) if self.capitals else word,)
        if self.line.within(*self.text.origin(start, end)) != [] and not self.capitals:
            pieces = tuple(self._fragments(start, end))
        return self._placeholder(start, end, Span(pieces, like=word))

    def _join_spans(self) -> None:
        """Give neighbouring spans one placeholder, unless a tag or a word lies between them."""
        text, groups = self.text, list[list[int]]()  # A group is its first and its last index.
        for (one, span), (other, following) in pairwise(self.spans_in(text)):
            between = self.line.text[text.ends[one] : text.starts[other]]
            is_whole = not any(
                isinstance(each.pieces[0], FragmentStart) for each in (span, following)
            )
            are_alike = is_whole and span.flag == following.flag == "protected"
            if are_alike and re.fullmatch(r"\s*|[/:._-]", between):
                if groups and groups[-1][1] == one:
                    groups[-1][1] = other
                else:
                    groups.append([one, other])
        edits = []
        for first, last in groups:
            pieces = tuple(self._restored(first, last + 1))
            like = written(pieces) if has_letters(self.spans[text.starts[first]].like) else ""
            edits.append(self._placeholder(first, last + 1, Span(pieces, like=like)))
        self.text = text.edited(edits)

    def _placeholder(self, start: int, end: int, span: Span) -> Edit:
        self.spans[self.text.starts[start]] = span
        return start, end, PLACEHOLDER

    def _set_aside(
        self, start: int, end: int, piece: Piece, flag: str, is_space: bool = False
    ) -> Edit:
        """Take a symbol out of the text. It is put back between words, as a tag is."""
        tag = self.line.alone((piece,), *self.text.origin(start, end), flag)
        tag.separates |= is_space
        self.tags.add(tag)
        return start, end, " " if tag.separates else ""

    def _restored(self, start: int, end: int) -> Iterator[Piece]:
        """Yield a range of the text, with its spans and escapes back in their places."""
        for index in range(start, end):
            character, at = self.text.text[index], self.text.starts[index]
            code = self.line.codes.get(at)
            if character == PLACEHOLDER and at in self.spans:
                yield from self.spans[at].pieces
            elif code and code.role is Role.CHARACTER:
                yield code
            else:
                yield Copied(character)


def _is_variant(word: str, is_unspaced: bool) -> bool:
    """Tell whether normalising changes only a word's look, as with a ligature, and not its sense.

    In a line of Chinese or Japanese, wide digits and punctuation are the ordinary ones.
    """
    kinds = ("<super>", "<sub>", "<fraction>", "<circle>", "<square>")
    if any(unicodedata.decomposition(character).startswith(kinds) for character in word):
        return False
    return bool(pattern(r"\P{So}+" if is_unspaced else r"[\p{L}\p{M}]{2,}").fullmatch(word))
