"""Taking out of a line what the model must not see. A placeholder stands where a span was."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from nmt_cli.text import markup
from nmt_cli.text.markup import ENTITY, Markup, Tag
from nmt_cli.text.words import INVISIBLE, Edit, has_letters, pattern, upper, word_ranges
from nmt_cli.translation.glossary import Glossary
from nmt_cli.translation.options import TextOptions
from nmt_cli.translation.source.spans import find_spans
from nmt_cli.translation.source.speller import Speller
from nmt_cli.translation.source.tracked import Tracked

PLACEHOLDER = "\ufffc"
_NUMBER = r"\d{1,3}(?:\.\d{1,3})*"
MARKER = re.compile(  # Of an item in a list.
    rf"(?:(?:[-*+>•‣◦▪▫●○■□·–—]|#{{1,6}}|\[[ xX]\]|{_NUMBER}[.)]|(?:[a-z]|[ivx]{{2,4}})[.)]) "
    rf"|\((?:{_NUMBER}|[a-z]|[ivx]{{2,4}})\)(?: |(?=[A-Z]))|[•‣◦▪●■]|\d{{1,3}}、)+"
)

_LINE_BREAKS = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_TYPOGRAPHY = {
    **dict.fromkeys("‘’‚‛‹›", "'"),
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    "…": "...",
}


class Span(NamedTuple):
    text: str  # As it is to be written.
    flag: str = "protected"
    like: str = ""  # The words that it stands for, or an entity's character.


class Term(NamedTuple):
    start: int  # In the line.
    end: int
    targets: tuple[str, ...]


class Protected:
    """A line's `text` as the model may read it, and the `spans`, `terms` and `tags` that it had."""

    def __init__(
        self, line: str, options: TextOptions, speller: Speller, language: str, has_prefix: bool
    ) -> None:
        """With a prefix, the case stays, and tags and symbols are spans: the user may type them."""
        self._options, self._speller, self._language = options, speller, language
        self._line = line = line if line.isprintable() else _LINE_BREAKS.sub(" ", line)
        self._has_prefix = has_prefix
        self.text, self.capitals, self.markup = Tracked.of(line), False, Markup()
        self.spans: dict[int, Span] = {}  # By where each starts in the line.
        self.terms: list[Term] = []
        self.tags: set[Tag] = set()
        if "<" in line and not has_prefix and (options.markup != "none" or not options.raw):
            self._take_tags()
        self._take_spans()
        if not (options.raw or self.text.text.isascii()):
            self.text = self.text.sub(INVISIBLE, lambda _: "")
        self.text = self.text.normalized()
        if not (options.raw or has_prefix) and self.text.text.isupper():
            cased = speller.truecased(self.text, language)
            self.text, self.capitals = cased, cased is not self.text
        if options.glossary:
            self._find_terms(options.glossary)
        if not (options.raw or speller.reads(self.text.text.replace(PLACEHOLDER, " ").strip())):
            self._take_unspellable()
        if len(self.spans) > 1 and not has_prefix:
            self._join_spans()

    def spans_in(self, text: Tracked) -> Iterator[tuple[int, Span]]:
        """Each with its place. With raw, the user's own placeholder character has no span."""
        for match in re.finditer(PLACEHOLDER, text.text):
            if span := self.spans.get(text.starts[match.start()]):
                yield match.start(), span

    def _take_tags(self) -> None:
        self.markup = markup.parse(self._line, self._options.markup)
        self.tags.update(self.markup.tags)
        code = [self._placeholder(a, b, Span(self._line[a:b])) for a, b in self.markup.code]
        self.text = self.text.edited(sorted(self.markup.edits + code))

    def _take_spans(self) -> None:
        options, text = self._options, self.text.text
        if not options.raw:
            ranges = find_spans(text, options.protect)
        elif options.markup != "none":
            ranges = [match.span() for match in pattern(ENTITY).finditer(text)]
        else:
            return
        self.text = self.text.edited([self._take_span(*each) for each in ranges])

    def _take_span(self, start: int, end: int) -> Edit:
        first, last = self.text.origin(start, end)
        if tags := self.markup.within(first, last):  # As in {n, plural, one {<b>#</b>}}.
            self.tags.difference_update(tags)
            return self._placeholder(start, end, Span(self._line[first:last]))
        text = self._restored(start, end)
        if self._options.markup == "none" or not pattern(ENTITY).fullmatch(text):
            return self._placeholder(start, end, Span(text))
        if not (character := markup.character_of(text)) or character == PLACEHOLDER:
            return self._placeholder(start, end, Span(text))
        before, after = self.text.text[start - 1 : start], self.text.text[end : end + 1]
        in_word = before.isalpha() and after.isalpha()
        if character.isalnum() or (in_word and character in "'’\xad"):
            return start, end, character  # It is translated with its word.
        if character.isprintable() and character != " " and self._speller.reads(character):
            return self._placeholder(start, end, Span(text, "markup", character))
        return self._set_aside(start, end, text, "markup", character.isspace())

    def _find_terms(self, glossary: Glossary) -> None:
        """One that the model cannot read or write is a span, whose text is its translation."""
        entities = (each for each in self.spans_in(self.text) if each[1].flag == "markup")
        read = self.text.edited((at, at + 1, span.like) for at, span in entities).text
        edits = list[Edit]()
        for start, end, targets in glossary.find(read, self.capitals):
            source = read[start:end]
            if PLACEHOLDER in source:
                continue
            written = tuple(filter(self._speller.writes, targets))
            if written and self._speller.reads(source):
                self.terms.append(Term(*self.text.origin(start, end), written))
                if source != self.text.text[start:end]:  # The &amp; of R&amp;D is the term's.
                    edits.append((start, end, source))
            else:
                span = Span(self._escaped(targets[0]), "term", targets[0])
                edits.append(self._placeholder(start, end, span))
        self.text = self.text.edited(edits)

    def _take_unspellable(self) -> None:
        """A word is a span. A symbol is set aside, unless it has a plainer form."""
        edits, reads = list[Edit](), self._speller.reads
        copied = marker.end() if (marker := MARKER.match(self.text.text)) else 0
        for start, end in word_ranges(self.text.text):
            word = self.text.text[start:end]
            if start < copied or word.startswith(PLACEHOLDER) or reads(word):
                continue
            if word in _TYPOGRAPHY and reads(_TYPOGRAPHY[word]):
                edits.append((start, end, _TYPOGRAPHY[word]))
            elif word[0].isalnum() or self._has_prefix:
                text = upper(word, self._language) if self.capitals else word
                edits.append(self._placeholder(start, end, Span(text, like=word)))
            else:
                edits.append(self._set_aside(start, end, self._escaped(word), "protected"))
        self.text = self.text.edited(edits).normalized()

    def _join_spans(self) -> None:
        """Neighbours share a placeholder, unless a tag or a word lies between them."""
        text, groups = self.text, list[list[int]]()  # The first and last place of each.
        for (one, span), (other, following) in pairwise(self.spans_in(text)):
            between = self._line[text.ends[one] : text.starts[other]]
            if span.flag == following.flag == "protected" and re.fullmatch(r"\s*|[/:._-]", between):
                if groups and groups[-1][1] == one:
                    groups[-1][1] = other
                else:
                    groups.append([one, other])
        edits = []
        for first, last in groups:
            joined = self._restored(first, last + 1)
            like = joined if has_letters(self.spans[text.starts[first]].like) else ""
            edits.append(self._placeholder(first, last + 1, Span(joined, like=like)))
        self.text = text.edited(edits)

    def _placeholder(self, start: int, end: int, span: Span) -> Edit:
        self.spans[self.text.starts[start]] = span
        return start, end, PLACEHOLDER

    def _set_aside(
        self, start: int, end: int, text: str, flag: str, is_space: bool = False
    ) -> Edit:
        """It is put back between words, as a tag is."""
        tag = Tag.alone(self._line, *self.text.origin(start, end), flag)
        tag.text, tag.separates = text, tag.separates or is_space
        self.tags.add(tag)
        return start, end, " " if tag.separates else ""

    def _restored(self, start: int, end: int) -> str:
        found = zip(self.text.text[start:end], self.text.starts[start:end], strict=True)
        return "".join(
            self.spans[at].text if c == PLACEHOLDER and at in self.spans else c for c, at in found
        )

    def _escaped(self, text: str) -> str:
        return text if self._options.markup == "none" else markup.escape(text)
