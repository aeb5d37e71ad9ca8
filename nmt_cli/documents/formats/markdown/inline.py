"""The text of a paragraph, a heading or a cell: to pieces, and back to Markdown."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from typing import Any

from markdown_it.common.utils import unescapeAll
from markdown_it.token import Token

from nmt_cli.documents.formats import html
from nmt_cli.documents.formats.markdown import jsx
from nmt_cli.documents.formats.markdown.parser import parser
from nmt_cli.documents.formats.templates import except_own_tags, with_entities
from nmt_cli.documents.segments import Source, Translate, untranslated
from nmt_cli.text.pieces import Code, Escape, Piece, Role, joined, written

_MAY_BE_SYNTAX = re.compile(r"[\\`*_\[\]<&~$#{|\n]|^[\W\d]")
_SYNTAX = re.compile(
    r"[\\`*\[\]<~$]|(?<!\S)#|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"
    r"|!\Z|\A[-+>=:!]|(?<=\d)[.)](?= |\Z)"  # These matter beside a link or at a line's start.
)
LINK_TITLE = r"""(?<=\s)("(?:[^"\\]|\\.)++"|'(?:[^'\\]|\\.)++'|\((?:[^()\\]|\\.)++\))"""
_TITLE_IN_TARGET = re.compile(rf"[^(\s]\s++{LINK_TITLE}\s*+\)\Z")
_ADMONITIONS = (
    "admonition|attention|caution|danger|details|error|hint|important|info|note|tip|warning"
)
_ADMONITION_TITLE = re.compile(  # Its line starts as `:::tip`, `:::{tip}` or `[!TIP]` does.
    rf"\s*+(?::::++ *+\{{?(?:{_ADMONITIONS})\}}?|\[!\w++\][+-]?)"
    r"(?:\[(.+)\]| ++([^{\s](?:.*[^:\s])?))"
)


class Inline:
    def __init__(self, source: Source, references: dict[str, Any], is_mdx: bool) -> None:
        self._source, self._references, self._is_mdx = source, references, is_mdx
        self._parser = parser(is_mdx)

    def translated(
        self,
        inline: Token,
        place: str,
        translate: Translate,
        marker: str = "#",
        in_brackets: bool = False,
    ) -> str:
        """Return the translation, or "" if nothing has changed. It is escaped only where need be.

        `marker` is that of its heading, or empty for a paragraph. A cell is read as a heading is.
        """
        segment = translate(list(self._pieces(inline, place, translate)), place)
        if not segment.changed:
            return ""
        pieces = _without_empty_emphasis(segment.target)
        own = " ".join(token.content for token in inline.children or () if token.type == "text")
        least = _escape_for_mdx if self._is_mdx else with_entities
        lightly, fully = (except_own_tags(own, escape) for escape in (least, _escape))
        for escape in (fully,) if in_brackets else (lightly, fully):
            text = self._written(pieces, escape)
            if not _MAY_BE_SYNTAX.search(text) or self._reads_as(text, pieces, marker):
                return text
        # Emphasis cannot start or end everywhere, as in **(a)**b. Its tags in HTML can.
        return self._written(map(_as_html, pieces), fully)

    def admonition_title(self, title: str, place: str, translate: Translate) -> str:
        (inline,) = self._parser.parseInline(title, {"references": ChainMap({}, self._references)})
        new = self.translated(inline, place, translate, in_brackets=True)
        return new or title

    def _written(self, pieces: Iterable[Piece], escape: Escape) -> str:
        text = written(pieces, escape)
        return jsx.as_prose(text) if self._is_mdx else text

    def _reads_as(self, text: str, pieces: list[Piece], marker: str) -> bool:
        block = f"{marker} {text}" if marker.startswith("#") else f"{text}\n{3 * marker}"
        tokens = self._parser.parse(block, {"references": ChainMap({}, self._references)})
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
                case "text" | "text_special" if reader.kept_as:
                    yield Code.of(reader.kept_as, token.markup or token.content)
                case "text_special" if token.content.isspace():
                    yield Code(Role.SPACE, token.markup, shown=" ")
                case "text" | "text_special":
                    yield token.content
                case "softbreak":
                    yield " "
                case "hardbreak":
                    yield Code.of(Role.BLOCK, "\\\n" if "\\\n" in source else "  \n")
                case "kept":
                    text = self._with_admonition_title(token.content, place, translate)
                    yield _code(Role[token.info], token.content, text)
                case "html_inline":
                    tag = token.content.replace("\n", " ")
                    yield from reader.pieces(
                        reader.read(html.tokens_of(tag)[0], tag), place, translate
                    )
                case "jsx":
                    yield from reader.read(token.meta["tag"], token.content).pieces
                case "link_open":
                    yield Code.of(Role.OPENS, "[", "link")
                case "link_close":
                    target = _with_link_title(token.meta["target"], place, translate)
                    yield _code(Role.CLOSES, token.meta["target"], target, "link")
                case "image":
                    yield _code(Role.MARK, raw, self._image(token, place, translate) or raw)
                case _ if token.nesting:
                    role = Role.OPENS if token.nesting > 0 else Role.CLOSES
                    yield Code.of(role, token.markup, token.tag)
                case _:
                    yield Code.of(Role.WORD, raw)

    def _image(self, image: Token, place: str, translate: Translate) -> str:
        """Return a picture with its description and title translated, or "" if both stay."""
        description = self.translated(image, place, translate, in_brackets=True)
        target = _with_link_title(image.meta["target"], place, translate)
        if not description and target == image.meta["target"]:
            return ""
        return "![" + (description or image.content.replace("\n", " ")) + target

    def _with_admonition_title(self, line: str, place: str, translate: Translate) -> str:
        if not (found := _ADMONITION_TITLE.match(line)):
            return line
        start, end = found.span(1 if found[1] else 2)
        return line[:start] + self.admonition_title(line[start:end], place, translate) + line[end:]


def link_title(quoted: str, place: str, translate: Translate) -> str:
    """Translate a link's title, which comes with its quotes or brackets."""
    if not (segment := translate([unescapeAll(quoted[1:-1])], place)).changed:
        return quoted

    def escape(text: str) -> str:
        return with_entities(re.sub(r'["\\]|&(?=#?\w+;)', r"\\\g<0>", text))

    return f'"{written(segment.target, except_own_tags(quoted, escape))}"'


def _with_link_title(target: str, place: str, translate: Translate) -> str:
    if not (found := _TITLE_IN_TARGET.search(target)):
        return target
    start, end = found.span(1)
    return target[:start] + link_title(found[1], place, translate) + target[end:]


def _code(role: Role, old: str, new: str, name: str = "") -> Code:
    """Make a code that may hold a translation of its own."""
    return Code(role, new, name, shown=old, changed=new != old)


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


def _escape_for_mdx(text: str) -> str:
    """MDX refuses a < that starts no tag, as in <3."""
    return with_entities(text).replace("<", "&lt;")


def _escape(text: str) -> str:
    """Escape all that may be syntax. Even after a backslash, a | can make a table of a heading."""
    text = _SYNTAX.sub(r"\\\g<0>", text).replace(r"\<%", "<%").replace(r"\<?", "<?")
    return with_entities(text).replace("|", "&#124;")
