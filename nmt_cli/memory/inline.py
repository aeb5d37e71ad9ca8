"""Finds the inline codes of a memory's text, which spells them as tags or light markup."""

import html
import re
from collections.abc import Iterator, Mapping

from nmt_cli.text.light_markup import find_pairs
from nmt_cli.text.markup import ENTITY, PLAIN_TAG, VOID
from nmt_cli.text.normalization import normalize
from nmt_cli.text.pieces import SEPARATORS, Code, Piece, Role, joined
from nmt_cli.text.spans import URL
from nmt_cli.text.words import PLACEHOLDER, Range, pattern

ADDRESS = "address"  # The code for a URL has this name.

_HINT = re.compile(r"[<*`_\[/]|~~|www\.|mailto:")  # Every code has a match of this quick pattern.

_Found = tuple[Range, Code]


def read(text: str, own: Mapping[str, Code] = {}) -> list[Piece]:
    """Cut a text into pieces. Where it spells a key of `own`, that code is taken."""
    if not (own or _HINT.search(text)):
        return [text]
    taken = bytearray(len(text))
    found = list[_Found]()
    candidates = [*_spelled(text, own), *_tags(text), *_pairs(text), *_urls(text)]
    candidates.sort(key=lambda each: each[0][0] - each[0][1])  # If two overlap, the longer wins.
    for (start, end), code in candidates:
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            found.append(((start, end), code))
    pieces, at = list[Piece](), 0
    for (start, end), code in sorted(found, key=lambda each: each[0]):
        pieces += text[at:start], code
        at = end
    return list(joined([*pieces, text[at:]]))


def bare_text(text: str) -> str:
    """Return a memory's text without its formatting and entities, normalised."""
    return normalize(unescaped("".join(map(without_formatting, read(text)))))


def without_addresses(text: str) -> str:
    """Put one and the same character in the place of each URL."""
    return pattern(URL).sub(PLACEHOLDER, text) if _HINT.search(text) else text


def without_formatting(piece: Piece) -> str:
    if isinstance(piece, str):
        return piece
    if piece.role in (Role.WORD, Role.CHARACTER):
        return piece.shown
    return " " if piece.role in (Role.MARK, *SEPARATORS) else ""


def unescaped(text: str) -> str:
    if "&" not in text:
        return text
    return pattern(ENTITY).sub(lambda entity: html.unescape(entity[0]), text)


def _spelled(text: str, by_spelling: Mapping[str, Code]) -> Iterator[_Found]:
    if by_spelling:
        longest_first = sorted(by_spelling, key=len, reverse=True)
        for match in re.finditer("|".join(map(re.escape, longest_first)), text):
            yield match.span(), by_spelling[match[0]]


def _tags(text: str) -> Iterator[_Found]:
    """Yield the tags. One that is never closed, as in "Cannot open <file>", is text."""
    tags = list(pattern(PLAIN_TAG).finditer(text)) if "<" in text else []
    closed = {tag["name"].lower() for tag in tags if tag[0].startswith("</")}
    for tag in tags:
        name = tag["name"].lower()
        if name == "br":
            role = Role.BREAK
        elif tag[0].startswith("</"):
            role = Role.CLOSES
        elif name in closed and not tag[0].endswith("/>"):
            role = Role.OPENS
        elif tag[0].endswith("/>") or ("=" in tag[0] and re.fullmatch(VOID, name)):
            role = Role.MARK
        else:
            continue
        yield tag.span(), Code.of(role, tag[0], name)


def _pairs(text: str) -> Iterator[_Found]:
    for opening, closing in find_pairs(text):
        name = text[slice(*opening)].partition("=")[0]
        yield opening, Code.of(Role.OPENS, text[slice(*opening)], name)
        yield closing, Code.of(Role.CLOSES, text[slice(*closing)], name)


def _urls(text: str) -> Iterator[_Found]:
    for url in pattern(URL).finditer(text):
        yield url.span(), Code.of(Role.WORD, url[0], ADDRESS)
