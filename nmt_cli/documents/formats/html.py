"""HTML, as loosely as it is written. Text is translated, and the attributes that people read."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator
from html.parser import HTMLParser
from itertools import pairwise
from typing import NamedTuple

from nmt_cli.documents.languages import is_like, is_right_to_left
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Edit, Text, with_attributes
from nmt_cli.text.decoding import declared_encoding
from nmt_cli.text.markup import VOID, escape
from nmt_cli.text.pieces import Code, Piece, Role, cut, written

_CHARSET = rb"(?i)<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*[\"']?([\w.:-]+)"
_INLINE = re.compile(
    "a|abbr|acronym|b|bd[io]|big|br|cite|code|data|del|dfn|em|font|i|img|input|ins|kbd|mark|math|"
    "nobr|picture|q|ruby|s|samp|small|source|span|strike|strong|su[bp]|svg|time|tt|u|var|wbr"
)
_KEPT = re.compile("code|kbd|listing|math|pre|rp|rt|samp|script|style|svg|textarea|tt|var|xmp")
# The elements whose end tag may be left out, and the start tags that then end them.
_ENDED_BY = {
    "p": "address|article|aside|blockquote|d[dlt]|div|fieldset|figure|footer|form|h[1-6r]|header|"
    "li|main|nav|[ou]l|p|pre|section|table|t[dhr]",
    **dict.fromkeys(("td", "th"), "t[dhr]|tbody|tfoot"),
    **dict.fromkeys(("dd", "dt"), "d[dt]"),
    **dict.fromkeys(("rp", "rt"), "r[pt]"),
    **{"li": "li", "tr": "tr|tbody|tfoot", "option": "option|optgroup", "head": "body"},
}
_READ = ("alt", "title", "placeholder", "label", "aria-label")
_READ_META = re.compile("(?i)description|keywords|(og|twitter):(title|description|image:alt)")
_ENTITY = re.compile(r"&#?\w+;")
_IN_TEXT = re.compile(  # A space that does not break, and a template's tags.
    r"(?P<SPACE>(?i:&(?:nbsp|#160|#xa0);)+)"
    r"|(?P<BLOCK>\{%[^{}]*%\}|\{#[^{}]*#\})|(?P<WORD>\{\{[^{}]*\}\})"
)


class Token(NamedTuple):
    start: int
    kind: str  # start, end, text or other.
    name: str = ""
    attributes: dict[str, str] = {}  # noqa: RUF012


class Document:
    def __init__(self, source: Source) -> None:
        declared = declared_encoding(source.content, _CHARSET)
        declared = "cp1252" if declared in ("ascii", "iso8859-1") else declared  # As browsers do.
        self._text, self._source = Text(source, declared), source
        self._tokens = tokens_of(self._text.text)

    def write(self, translate: Translate) -> bytes:
        text, reader = self._text, Reader(self._source, translate)
        return text.write(reader.edits(text.text, self._tokens, text.place), references=True)


class Reader:
    """Makes pieces of tokens. It follows the open elements, some of which are not translated."""

    def __init__(self, source: Source, translate: Translate) -> None:
        self._source, self._translate = source, translate
        self._open = [("", False)]  # Each element's name, and whether it is kept as it is.
        self._counts = Counter[str]()  # Of the open elements, by name.

    def edits(self, text: str, tokens: list[Token], place: Callable[[int], str]) -> Iterator[Edit]:
        """What lies between two blocks' tags is one segment."""
        pieces, first, last = list[Piece](), 0, Token(len(text), "end")
        for token, following in pairwise([*tokens, last, last]):
            own = self.pieces(token, text[token.start : following.start], place(token.start))
            if not (isinstance(code := own[0], Code) and code.role is Role.BLOCK):
                pieces += own
                continue
            if (old := text[first : token.start]).strip():
                segment = self._translate(pieces, place(token.start - len(old.lstrip())))
                if segment.changed:
                    yield first, token.start, _written(segment.target, old)
            if code.changed:
                yield token.start, following.start, code.text
            pieces, first = [], following.start

    @property
    def is_kept(self) -> bool:
        return self._open[-1][1]

    def pieces(self, token: Token, raw: str, place: str) -> list[Piece]:
        name, is_kept, role, new = token.name, self.is_kept, Role.MARK, raw
        if token.kind == "text" and not is_kept:
            return [html.unescape(p) if isinstance(p, str) else p for p in cut(raw, _IN_TEXT)]
        if token.kind == "start":
            is_void = raw.endswith("/>") or bool(re.fullmatch(VOID, name))
            is_kept, role = self._start(token, is_void), Role.MARK if is_void else Role.OPENS
            new = raw if is_kept and name != "textarea" else self._translated(token, raw, place)
        elif token.kind == "end":
            self._end(name)
            role = Role.CLOSES
        if token.kind in ("start", "end") and not (_INLINE.fullmatch(name) or self._is_in_formula):
            role = Role.BLOCK
        elif is_kept or name == "br":
            role = Role.WORD if is_kept else Role.BREAK
        return [Code(role, new, name, raw, new != raw)]

    @property
    def _is_in_formula(self) -> bool:
        return bool(self._counts["math"] or self._counts["svg"])

    def _start(self, token: Token, is_void: bool) -> bool:
        """Opens the element, and tells whether it is kept as it is."""
        while re.fullmatch(_ENDED_BY.get(self._open[-1][0], ""), token.name):
            self._end(self._open[-1][0])
        attribute = token.attributes.get
        language = token.name not in ("html", "body") and attribute("lang")
        is_foreign = (
            language
            and self._source.language
            and not is_like(language, self._source.languages.source)
        )
        is_kept = bool(
            _KEPT.fullmatch(token.name)
            or attribute("translate", "").lower() == "no"
            or "notranslate" in attribute("class", "").split()
            or is_foreign
            or (self.is_kept and attribute("translate", "").lower() != "yes")
        )
        if not is_void:
            self._open.append((token.name, is_kept))
            self._counts[token.name] += 1
        return is_kept

    def _end(self, name: str) -> None:
        while self._counts[name]:
            closed, _ = self._open.pop()
            self._counts[closed] -= 1
            if closed == name:
                break

    def _translated(self, token: Token, tag: str, place: str) -> str:
        attributes, new = token.attributes, dict[str, str]()
        for name in _read_attributes(token):
            if (segment := self._translate([attributes[name]], place)).changed:
                new[name] = written(segment.target, escape).replace('"', "&quot;")
        if ("lang" in attributes or token.name == "html") and (language := self._source.language):
            new |= {name: language for name in ("lang", "xml:lang") if name in attributes}
            way = "rtl" if is_right_to_left(language) else "ltr"
            if token.name == "html" and attributes.get("dir", "ltr") != way:
                new["dir"] = way
        return with_attributes(tag, new) if new else tag


def tokens_of(text: str) -> list[Token]:
    """Each ends where the next starts. There is at least one."""
    text = text.replace("<![", "<! ") + "\n"  # Some versions raise an error for <![x]>.
    parser = _Parser(text)
    parser.feed(text)
    # What is left is inside a tag or a comment that never ends, and browsers show none of it.
    # `close` would look for an end from each < on, in quadratic time.
    parser.handle_comment("")
    return [token for token in parser.tokens if token.start < max(len(text) - 1, 1)]


class _Parser(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._starts = [0, *(end.end() for end in re.finditer("\n", text))]
        self.tokens: list[Token] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("start", tag, {name: value or "" for name, value in reversed(attrs)})

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)

    def handle_data(self, data: str) -> None:
        if not self.tokens or self.tokens[-1].kind != "text":  # It comes in parts around a <.
            self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = handle_comment  # type: ignore[assignment]

    def _add(self, kind: str, name: str = "", attributes: dict[str, str] | None = None) -> None:
        line, column = self.getpos()
        self.tokens.append(Token(self._starts[line - 1] + column, kind, name, attributes or {}))


def _written(pieces: list[Piece], old: str) -> str:
    """A symbol that was an entity stays one."""
    entities = {html.unescape(entity): entity for entity in _ENTITY.findall(old)}
    symbols = {ord(c): e for c, e in entities.items() if len(c) == 1 and not c.isascii()}
    return written(pieces, lambda text: escape(text).translate(symbols))


def _read_attributes(token: Token) -> list[str]:
    """Those of its attributes that people read."""
    names, attribute = list(_READ), token.attributes.get
    if token.name == "meta" and _READ_META.fullmatch(
        attribute("name") or attribute("property", "")
    ):
        names.append("content")
    elif token.name == "input" and attribute("type") in ("submit", "reset", "button"):
        names.append("value")
    values = {name: token.attributes[name] for name in names if name in token.attributes}
    # In title="{% trans "Open" %}", the template's own quote seems to end the value.
    return [name for name, value in values.items() if value.count("{") == value.count("}")]
