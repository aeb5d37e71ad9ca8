"""HTML, as loosely as it is written. Text is translated, and the attributes that people read."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from html.parser import HTMLParser
from itertools import pairwise
from typing import NamedTuple

from nmt_cli.documents.formats.templates import except_own_tags, with_entities
from nmt_cli.documents.languages import is_like, is_right_to_left
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text, with_attributes
from nmt_cli.documents.units import SplicedDocument, Unit, running_text
from nmt_cli.text.decoding import declared_encoding
from nmt_cli.text.markup import VOID, escape, is_icon
from nmt_cli.text.pieces import Code, Piece, Role, cut, written

_CHARSET = rb"(?i)<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*[\"']?([\w.:-]+)"
_INLINE = re.compile(
    "a|abbr|acronym|b|bd[io]|big|br|cite|code|data|del|dfn|em|font|i|img|input|ins|kbd|mark|math|"
    "nobr|picture|q|ruby|s|samp|small|source|span|strike|strong|su[bp]|svg|time|tt|u|var|wbr"
)
_KEPT = re.compile("code|kbd|listing|math|pre|rp|rt|samp|script|style|svg|textarea|tt|var|xmp")
# These elements' end tags may be left out. Then one of these start tags ends them.
_ENDED_BY = {
    "p": "address|article|aside|blockquote|d[dlt]|div|fieldset|figure|footer|form|h[1-6r]|header|"
    "li|main|nav|[ou]l|p|pre|section|table|t[dhr]",
    **dict.fromkeys(("td", "th"), "t[dhr]|tbody|tfoot"),
    **dict.fromkeys(("dd", "dt"), "d[dt]"),
    **dict.fromkeys(("rp", "rt"), "r[pt]"),
    **{"li": "li", "tr": "tr|tbody|tfoot", "option": "option|optgroup", "head": "body"},
}
_TRANSLATED_ATTRIBUTES = ("alt", "title", "placeholder", "label", "aria-label")
_TRANSLATED_META = re.compile("(?i)description|keywords|(og|twitter):(title|description|image:alt)")
_BLANKS = " \t\n\f"
_ENTITY = re.compile(r"&#?\w+;")
_IN_TEXT = re.compile(  # It matches a space that does not break, or a template's tag.
    r"(?P<SPACE>(?i:&(?:nbsp|#160|#xa0);)+)|(?P<BLOCK>\{%(?:[^%]|%(?!\})){0,999}+%\}|\{#[^{}]*#\})"
    r"|(?P<WORD>\{\{(?:[^{}]|\{[^{}]*+\})*+\}\})"
)


class Token(NamedTuple):
    start: int
    kind: str  # It is start, end, text or other.
    name: str = ""
    attributes: dict[str, str] = {}  # noqa: RUF012


class Node(NamedTuple):
    """A token that has been read in its place among the open elements."""

    pieces: list[Piece]
    tag: Token | None = None  # A start tag is here if its attributes may need translating.

    @property
    def has_words(self) -> bool:
        return bool(self.tag) or any(isinstance(p, str) and p.strip() for p in self.pieces)


class Document(SplicedDocument):
    def __init__(self, source: Source) -> None:
        declared = declared_encoding(source.content, _CHARSET)
        declared = "cp1252" if declared in ("ascii", "iso8859-1") else declared  # As browsers do.
        self._text = Text(source, declared)
        super().__init__(self._text)
        for start, end, unit in Reader(source).units(self._text.text, self._text.place):
            self._add(start, end, unit)

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        return self._text.write(self._edits(texts, gaps), references=True)


class Reader:
    """Turns tokens into pieces. It tracks the open elements, as some are not translated."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._open: list[tuple[str, Role | None]] = [("", None)]  # Each has its `kept_as`.
        self._counts = Counter[str]()  # It counts the open elements by name.

    def units(self, text: str, place: Callable[[int], str]) -> Iterator[tuple[int, int, Unit]]:
        """Yield what lies between two blocks' tags, and each such tag that has words of its own."""

        def unit(nodes: list[Node], start: int, end: int) -> tuple[int, int, Unit]:
            old = text[start:end].strip(_BLANKS)
            start = end - len(text[start:end].lstrip(_BLANKS))
            translate = partial(self._translated, nodes, old, place(start))
            return start, start + len(old), running_text(place(start), old, translate, "html")

        nodes, first, last = list[Node](), 0, Token(len(text), "end")
        for token, following in pairwise([*tokens_of(text), last, last]):
            node = self.read(token, text[token.start : following.start])
            if not (isinstance(code := node.pieces[0], Code) and code.role is Role.BLOCK):
                nodes.append(node)
                continue
            if any(each.has_words for each in nodes):
                yield unit(nodes, first, token.start)
            if node.tag:
                yield unit([node], token.start, following.start)
            nodes, first = [], following.start

    @property
    def kept_as(self) -> Role | None:
        """Inside an element that is not translated, return the role of its parts in a sentence."""
        return self._open[-1][1]

    def read(self, token: Token, raw: str) -> Node:
        name, kept_as, role, tag = token.name, self.kept_as, Role.MARK, None
        if token.kind == "text" and not kept_as:
            return Node([html.unescape(p) if isinstance(p, str) else p for p in cut(raw, _IN_TEXT)])
        if token.kind == "start":
            is_void = raw.endswith("/>") or bool(re.fullmatch(VOID, name))
            kept_as = self._start(token, raw, is_void)
            role = Role.MARK if is_void else Role.OPENS
            has_words = _text_attributes(token) or "lang" in token.attributes or name == "html"
            tag = token if has_words and (name == "textarea" or kept_as is not Role.WORD) else None
        elif token.kind == "end":
            self._end(name)
            role = Role.CLOSES
        if token.kind in ("start", "end") and not (_INLINE.fullmatch(name) or self._is_in_formula):
            role = Role.BLOCK
        elif kept_as or name == "br":
            role = kept_as or Role.BREAK
        return Node([Code.of(role, raw, name)], tag)

    def pieces(self, node: Node, place: str, translate: Translate) -> list[Piece]:
        """Return a node's pieces, with the attributes of its tag translated."""
        if not (node.tag and isinstance(code := node.pieces[0], Code)):
            return node.pieces
        new = self._translated_tag(node.tag, code.text, place, translate)
        return [code._replace(text=new, changed=new != code.text)]

    def _translated(self, nodes: list[Node], old: str, place: str, translate: Translate) -> str:
        pieces = [piece for node in nodes for piece in self.pieces(node, place, translate)]
        segment = translate(pieces, place)
        return _written(segment.target, old).strip(_BLANKS) if segment.changed else old

    @property
    def _is_in_formula(self) -> bool:
        return bool(self._counts["math"] or self._counts["svg"])

    def _start(self, token: Token, raw: str, is_void: bool) -> Role | None:
        """Open an element, and return its `kept_as`."""
        while re.fullmatch(_ENDED_BY.get(self._open[-1][0], ""), token.name):
            self._end(self._open[-1][0])
        attribute = token.attributes.get
        kept_as = None if attribute("translate", "").lower() == "yes" else self.kept_as
        if is_icon(raw):
            kept_as = self.kept_as or Role.MARK
        elif (
            _KEPT.fullmatch(token.name)
            or attribute("translate", "").lower() == "no"
            or "notranslate" in attribute("class", "").split()
            or self._is_foreign(token, raw)
        ):
            kept_as = Role.WORD
        if not is_void:
            self._open.append((token.name, kept_as))
            self._counts[token.name] += 1
        return kept_as

    def _is_foreign(self, token: Token, raw: str) -> bool:
        """Tell whether an element is in another language than the source's.

        In a translated file, one whose `lang` was set by its translation is not.
        """
        source, language = self._source, token.attributes.get("lang")
        if token.name in ("html", "body") or not (language and source.language):
            return False
        if language == source.language and any(raw in text for text in source.known_texts):
            return False
        return not is_like(language, source.languages.source)

    def _end(self, name: str) -> None:
        while self._counts[name]:
            closed, _ = self._open.pop()
            self._counts[closed] -= 1
            if closed == name:
                break

    def _translated_tag(self, token: Token, tag: str, place: str, translate: Translate) -> str:
        attributes, new = token.attributes, dict[str, str]()
        for name in _text_attributes(token):
            if (segment := translate([attributes[name]], place)).changed:
                new[name] = written(segment.target, except_own_tags(tag, _escape_value))
        if ("lang" in attributes or token.name == "html") and (language := self._source.language):
            new["lang"] = language
            if "xml:lang" in attributes:
                new["xml:lang"] = language
            direction = "rtl" if is_right_to_left(language) else "ltr"
            if token.name == "html" and attributes.get("dir", "ltr") != direction:
                new["dir"] = direction
        return with_attributes(tag, new) if new else tag


def tokens_of(text: str) -> list[Token]:
    """Cut a text into one token or more. Each ends where the next starts."""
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
        if not self.tokens or self.tokens[-1].kind != "text":  # A < cuts a text in parts.
            self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = handle_comment  # type: ignore[assignment]

    def _add(self, kind: str, name: str = "", attributes: dict[str, str] | None = None) -> None:
        line, column = self.getpos()
        self.tokens.append(Token(self._starts[line - 1] + column, kind, name, attributes or {}))


def _written(pieces: list[Piece], old: str) -> str:
    """Write a translation of `old`. A symbol that was an entity there stays one."""
    entities = {html.unescape(entity): entity for entity in _ENTITY.findall(old)}
    symbols = {ord(c): e for c, e in entities.items() if len(c) == 1 and not c.isascii()}
    text = _IN_TEXT.sub(" ", old)
    return written(
        pieces, except_own_tags(text, lambda new: with_entities(escape(new)).translate(symbols))
    )


def _escape_value(text: str) -> str:
    return with_entities(escape(text)).replace('"', "&quot;")


def _text_attributes(token: Token) -> list[str]:
    """Return the names of a tag's attributes that people read."""
    names, attribute = list(_TRANSLATED_ATTRIBUTES), token.attributes.get
    if token.name == "meta" and _TRANSLATED_META.fullmatch(
        attribute("name") or attribute("property", "")
    ):
        names.append("content")
    elif token.name == "input" and attribute("type") in ("submit", "reset", "button"):
        names.append("value")
    values = {name: token.attributes[name] for name in names if name in token.attributes}
    # In title="{% trans "Open" %}", the template's own quote seems to end the value.
    return [name for name, value in values.items() if value.count("{") == value.count("}")]
