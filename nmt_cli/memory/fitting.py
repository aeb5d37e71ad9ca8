"""Puts a caller's own codes into the approved translation of the same source.

A code of the approved source is matched with the caller's by its place in the text, and with one
of the approved target by its spelling. So a changed attribute or address comes out as it is now.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from nmt_cli.corpus.formats.inline_codes import INLINE
from nmt_cli.memory import inline
from nmt_cli.memory.comparing import key_of, words_of
from nmt_cli.memory.formatting import placeholders, with_formatting
from nmt_cli.text.markup import ENTITY
from nmt_cli.text.pieces import Code, Copied, Piece, Role, joined, partners, shown
from nmt_cli.text.words import PLACEHOLDER, pattern, stands_for_space

_LINE_BREAK = re.compile(r"([ \t]*+(?:\r\n|[\n\v\f\r\x1c-\x1e\x85\u2028\u2029])[ \t]*+)")
_NUMBERED_TAG = re.compile(rf"</?({INLINE}|(?!h\d)[a-z]{{1,2}}\d+/?>)")  # Only a memory has these.


class ExactMatch(NamedTuple):
    pieces: list[Piece]  # They hold the caller's own codes.
    flags: list[str]


class _Element(NamedTuple):
    """A code that stands alone, or the two codes of a pair."""

    codes: tuple[Code, ...]
    indices: tuple[int, ...]  # These say where its codes are among the pieces.
    place: tuple[object, ...]  # It is the same in two texts if it marks the same words.

    @property
    def spelling(self) -> tuple[str, ...]:
        return tuple(code.shown for code in self.codes)

    @property
    def kind(self) -> tuple[object, ...]:
        return tuple((code.role, code.name) for code in self.codes)


def exact_key(bare: str) -> str:
    return key_of(inline.without_addresses(bare))


class Query:
    """The pieces that are looked up. Tags and addresses in their text count as codes too."""

    def __init__(self, pieces: Sequence[Piece], keeps_lines: bool = False) -> None:
        self._keeps_lines = keeps_lines or any("\n" in p for p in pieces if isinstance(p, str))
        self._is_plain = all(isinstance(piece, str) for piece in pieces)
        self._shown = shown(pieces)
        self._pieces = list(_with_inner_codes(pieces))
        codes = (piece for piece in self._pieces if isinstance(piece, Code))
        self._codes = [code for code in codes if not _is_text(code)]

    def keys(self) -> list[str]:
        """Return the keys under which a memory has this text, with its codes spelled or not."""
        texts = dict.fromkeys([self._shown, "".join(map(inline.without_formatting, self._pieces))])
        return list(dict.fromkeys(exact_key(inline.bare_text(text)) for text in texts))

    def is_spelled_as(self, source: str) -> bool:
        return self._shown.split() == source.split()

    def fit(self, source: str, target: str) -> ExactMatch | None:
        """Return the target with this query's codes, or None if it cannot stand for the query."""
        if _placeholders(source) != _placeholders(target):
            return None
        # Most matches are plain and equal, and need no fitting.
        if self._is_plain and source == self._shown and not _NUMBERED_TAG.search(target):
            return ExactMatch(list(joined(self._with_line_breaks([target]))), [])
        own = self._spellings(source)
        approved = inline.read(source, own)
        if _wording(approved) != _wording(self._pieces):
            return None
        pieces = inline.read(target, own)
        if (unplaced := self._put_own_codes(pieces, approved)) is None:
            return None
        pieces = [each for piece in joined(pieces) for each in self._as_markup(piece, source)]
        pieces = list(self._with_line_breaks(pieces))
        if unplaced:
            in_text = (Role.WORD, Role.CHARACTER)
            words = (p for p in pieces if isinstance(p, str) or p.role in in_text or _is_space(p))
            pieces = with_formatting(list(joined(words)), self._pieces)
        first, last = (p if isinstance(p, str) else "" for p in (self._pieces[0], self._pieces[-1]))
        before, after = first.removesuffix(first.lstrip()), last.removeprefix(last.rstrip())
        pieces = [before, *map(_as_given, pieces), after]
        return ExactMatch(list(joined(pieces)), ["markup"] if unplaced else [])

    def _spellings(self, source: str) -> dict[str, Code]:
        """Say how the approved texts spell the codes that only the caller can recognise."""
        spellings = dict[str, Code]()
        for code in self._codes:
            if code.role in (Role.OPENS, Role.CLOSES) or _words(code) == [PLACEHOLDER]:
                continue
            if code.shown.strip() and code.shown in source:
                spellings[code.shown] = code
            elif code.role is Role.WORD and (content := inline.bare_text(code.shown)):
                spellings[content] = code  # As for <code>ls</code>, where the tags may differ.
        return spellings

    def _put_own_codes(self, target: list[Piece], approved: list[Piece]) -> list[_Element] | None:
        """Replace the target's codes with the caller's, and return those that found no place.

        Return None if a code that stands for a word is lost or added, as the match is then wrong.
        """
        free = defaultdict[object, list[_Element]](list)
        for element in _elements(self._pieces):
            free[element.place].append(element)
        links = [
            (old, free[old.place].pop(0) if free[old.place] else None)
            for old in _elements(approved)
        ]
        others = []
        for element in _elements(target):
            if link := next((each for each in links if each[0].spelling == element.spelling), None):
                links.remove(link)
                _replace(target, element, link[1].codes if link[1] else _dropped(element))
            else:
                others.append(element)
        for element in others:  # The translator has changed or added these.
            if link := next((each for each in links if each[0].kind == element.kind), None):
                links.remove(link)
                _replace(target, element, _localised(element, *link))
            elif element.codes[0] in self._codes and element.codes[0].role is Role.WORD:
                return None
            else:
                _replace(target, element, self._added(element))
        missing = [element for elements in free.values() for element in elements]
        for old, new in links:  # What is mere text to the caller may be left out as approved.
            if new and not (_is_text(new.codes[0]) and new.spelling == old.spelling):
                missing.append(new)
        if any(element.codes[0].role is Role.WORD for element in missing):
            return None
        return [element for element in missing if not _is_space(element.codes[0])]

    def _added(self, element: _Element) -> Sequence[Piece]:
        """Keep a code that only the target has, if the caller's text can hold it."""
        first = element.spelling[0]
        if _NUMBERED_TAG.match(first):
            return _dropped(element)
        if not (self._codes and first.startswith("<")):
            return element.spelling
        return element.codes if self._spells_tags() else _dropped(element)

    def _spells_tags(self) -> bool:
        return any(code.text == code.shown and code.text.startswith("<") for code in self._codes)

    def _as_markup(self, piece: Piece, source: str) -> Iterator[Piece]:
        """Read the entities of a target's text, if the approved pair is written as markup."""
        if isinstance(piece, Code) or "&" not in piece:
            yield piece
        elif self._spells_tags():
            for index, part in enumerate(pattern(f"({ENTITY})").split(piece)):
                yield Code(Role.CHARACTER, part, shown=html.unescape(part)) if index % 2 else part
        else:
            is_markup = pattern(ENTITY).search(source) and not pattern(ENTITY).search(self._shown)
            yield inline.unescaped(piece) if is_markup else piece

    def _with_line_breaks(self, pieces: list[Piece]) -> Iterator[Piece]:
        """Write a line break as the caller does. In a text that has none, it becomes a space."""
        used = set(map(id, pieces))
        breaks = (c for c in self._codes if "\n" in c.shown and _is_space(c) and id(c) not in used)
        for piece in pieces:
            if isinstance(piece, Code) or self._keeps_lines:
                yield piece
                continue
            for index, part in enumerate(_LINE_BREAK.split(piece)):
                yield next(breaks, " ") if index % 2 else part


def _with_inner_codes(pieces: Sequence[Piece]) -> Iterator[Piece]:
    characters = (
        p.shown if isinstance(p, Code) and p.role is Role.CHARACTER else p for p in pieces
    )
    for piece in joined(characters):
        if isinstance(piece, Code):
            yield piece
            continue
        for inner in inline.read(piece):
            yield inner._replace(text=Copied(inner.text)) if isinstance(inner, Code) else inner


def _is_text(code: Code) -> bool:
    """Tell whether a code was found in the caller's text, so that it goes back as text."""
    return isinstance(code.text, Copied)


def _as_given(piece: Piece) -> Piece:
    return piece.text if isinstance(piece, Code) and _is_text(piece) else piece


def _placeholders(text: str) -> list[str]:
    return placeholders(inline.bare_text(text)) if re.search("[%{$]", text) else []


def _is_space(code: Code) -> bool:
    return code.shown.isspace()


def _words(piece: Piece) -> list[str]:
    return _wording([piece])


def _wording(pieces: Sequence[Piece]) -> list[str]:
    texts = (
        inline.bare_text(piece.shown)
        if isinstance(piece, Code) and piece.role is Role.WORD
        else inline.without_formatting(piece)
        for piece in pieces
    )
    return words_of(inline.without_addresses(inline.unescaped("".join(texts))))


def _elements(pieces: list[Piece]) -> Iterator[_Element]:
    codes = {index: piece for index, piece in enumerate(pieces) if isinstance(piece, Code)}
    if not codes:
        return
    offsets = [0, *accumulate(len("".join(_words(piece))) for piece in pieces)]
    other_half = partners(pieces)
    for index, code in codes.items():
        if (last := other_half.get(index, index)) >= index:
            indices = tuple(sorted({index, last}))
            role = code.role if code.role in (Role.WORD, Role.OPENS, Role.CLOSES) else Role.MARK
            place = (role, _is_space(code), *(offsets[each] for each in indices))
            yield _Element(tuple(codes[each] for each in indices), indices, place)


def _replace(pieces: list[Piece], element: _Element, new: Sequence[Piece]) -> None:
    for index, piece in zip(element.indices, new, strict=True):
        if not piece and element.codes[0].role is Role.MARK:
            piece = _gap(shown(pieces[index - 1 : index]), shown(pieces[index + 1 : index + 2]))
        pieces[index] = piece


def _gap(before: str, after: str) -> str:
    """Return a space if a picture or the like was all that parted two words."""
    line = f"{before[-1:]}{PLACEHOLDER}{after[:1]}"
    return " " if before and stands_for_space(line, 1, 2) else ""


def _dropped(element: _Element) -> list[str]:
    """Return what stays of formatting that the caller's text lacks."""
    code = element.codes[0]
    if code.role is Role.WORD:
        return [code.shown]
    return ["\n" if code.role is Role.BREAK else "" for _ in element.codes]


def _localised(element: _Element, old: _Element, new: _Element | None) -> Sequence[Piece]:
    """Keep the attributes or address that a translator has changed, unless the source's changed."""
    if not new:
        return _dropped(element)
    if new.spelling != old.spelling or any(code.text != code.shown for code in new.codes):
        return new.codes
    return [
        code._replace(text=type(code.text)(spelling), shown=spelling)
        for code, spelling in zip(new.codes, element.spelling, strict=True)
    ]
