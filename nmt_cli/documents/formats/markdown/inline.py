"""The text of a paragraph, a heading or a cell: to pieces, and back to Markdown."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from typing import Any

from markdown_it.token import Token

from nmt_cli.documents.formats import html
from nmt_cli.documents.formats.markdown.parser import parser
from nmt_cli.documents.segments import Source, Translate, untranslated
from nmt_cli.text.pieces import Code, Piece, Role, joined, written

_MAY_BE_SYNTAX = re.compile(r"[\\`*_\[\]<&~$#{|\n]|^[\W\d]")
_SYNTAX = re.compile(
    r"[\\`*\[\]<~${]|(?<!\S)#|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"
    r"|!\Z|\A[-+>=:!]|(?<=\d)[.)](?= |\Z)"  # Beside a link, or at the start of a line.
)


class Inline:
    def __init__(self, source: Source, references: dict[str, Any]) -> None:
        self._source, self._references = source, references

    def translated(self, inline: Token, place: str, translate: Translate, marker: str = "#") -> str:
        """Return the translation, or "" if nothing has changed. It is escaped only where need be.

        `marker` is that of its heading, or empty for a paragraph. A cell is read as a heading is.
        """
        segment = translate(list(self._pieces(inline, place, translate)), place)
        if not segment.changed:
            return ""
        pieces = _without_empty_emphasis(segment.target)
        is_inside = inline.type == "image"  # Then a ] would end it, though not a heading.
        for escape in (_escape,) if is_inside else (str, _escape):
            text = written(pieces, escape)
            if not _MAY_BE_SYNTAX.search(text) or self._reads_as(text, pieces, marker):
                return text
        # Emphasis cannot start or end everywhere, as in **(a)**b. Its tags in HTML can.
        return written(map(_as_html, pieces), _escape)

    def _reads_as(self, text: str, pieces: list[Piece], marker: str) -> bool:
        block = f"{marker} {text}" if marker.startswith("#") else f"{text}\n{3 * marker}"
        tokens = parser().parse(block, {"references": ChainMap({}, self._references)})
        if len(tokens) != 3 or tokens[0].markup != marker:
            return False
        again = self._pieces(tokens[1], "", untranslated)
        return _outline(again) == _outline(pieces)

    def _pieces(self, inline: Token, place: str, translate: Translate) -> Iterator[Piece]:
        reader, source = html.Reader(self._source), inline.content
        for token in inline.children or ():
            start, end = token.meta.get("range", (0, 0))
            raw = source[start:end].replace("\n", " ")
            match token.type:
                case "text" | "text_special" if reader.is_kept:
                    yield Code.of(Role.WORD, token.markup or token.content)
                case "text_special" if token.content.isspace():
                    yield Code(Role.SPACE, token.markup, shown=" ")
                case "text" | "text_special":
                    yield token.content
                case "softbreak":
                    yield " "
                case "hardbreak":
                    yield Code.of(Role.BLOCK, "\\\n" if "\\\n" in source else "  \n")
                case "kept":
                    yield Code.of(Role[token.info], token.content)
                case "html_inline":
                    tag = token.content.replace("\n", " ")
                    yield from reader.pieces(
                        reader.read(html.tokens_of(tag)[0], tag), place, translate
                    )
                case "link_open":
                    yield Code.of(Role.OPENS, "[", "link")
                case "link_close":
                    yield Code.of(Role.CLOSES, token.meta["target"], "link")
                case "image":
                    new = self.translated(token, place, translate)
                    text = f"![{new}{token.meta['target']}" if new else raw
                    yield Code(Role.MARK, text, shown=raw, changed=bool(new))
                case _ if token.nesting:
                    role = Role.OPENS if token.nesting > 0 else Role.CLOSES
                    yield Code.of(role, token.markup, token.tag)
                case _:
                    yield Code.of(Role.WORD, raw)


def _without_empty_emphasis(pieces: list[Piece]) -> list[Piece]:
    kept = list[Piece]()
    for piece in pieces:
        last = kept[-1] if kept else ""
        if _is_emphasis(piece, Role.CLOSES) and _is_emphasis(last, Role.OPENS):
            kept.pop()
        else:
            kept.append(piece)
    return kept


def _is_emphasis(piece: Piece, *roles: Role) -> bool:
    return isinstance(piece, Code) and piece.role in roles and piece.text[0] in "*_~"


def _as_html(piece: Piece) -> Piece:
    if isinstance(piece, Code) and _is_emphasis(piece, Role.OPENS, Role.CLOSES):
        return piece._replace(text=f"<{'/' * (piece.role is Role.CLOSES)}{piece.name}>")
    return piece


def _outline(pieces: Iterable[Piece]) -> list[object]:
    """Return what must be the same when a translation is read again."""
    bare = ("".join(p.split()) if isinstance(p, str) else p for p in pieces)
    return [p if isinstance(p, str) else (p.role, p.name, p.text.strip()) for p in joined(bare)]


def _escape(text: str) -> str:
    """Even after a backslash, a | makes a table of an underlined heading."""
    return _SYNTAX.sub(r"\\\g<0>", text).replace("|", "&#124;")
