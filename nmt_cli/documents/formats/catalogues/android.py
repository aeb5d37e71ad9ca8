"""Android's string resources: strings, arrays and plurals."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from nmt_cli.corpus.formats.xml_elements import Element, root_tag
from nmt_cli.documents.formats import messages, plurals
from nmt_cli.documents.formats.catalogues.keyed import Member
from nmt_cli.documents.formats.catalogues.xml import XmlCatalogue, elements_in
from nmt_cli.documents.formats.messages import with_whole_characters
from nmt_cli.documents.formats.messages.syntaxes import UNKNOWN, printf_syntax
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import with_attributes
from nmt_cli.documents.units import Unit
from nmt_cli.errors import NmtError
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Code, Piece, Role, joined, shown

_TAGS = ("string", "string-array", "plurals")
_TOKEN = re.compile(
    r"""(?<==)"[^"\\<>\s]*+"(?=[^<>]{0,200}+>)"""  # These quotes are meant for an HTML tag.
    r'|\\u[0-9a-fA-F]{4}|\\.|"|[ \t\n]++|[^\\" \t\n]++',
    re.DOTALL,
)
_UNESCAPED = {"n": "\n", "t": "\t"}
_ESCAPED = str.maketrans({"\\": r"\\", "'": r"\'", '"': r"\"", "\n": r"\n", "\t": r"\t"})
_REFERENCE = re.compile(r"\s*+[@?][^\s<]*+\s*+")  # It names another resource, as @string/ok does.
_CDATA = re.compile(r"(\s*+<!\[CDATA\[)(?:(?!\]\]>).)*+(\]\]>\s*+)", re.DOTALL)


class Document(XmlCatalogue):
    def __init__(self, source: Source) -> None:
        super().__init__(source, _TAGS)
        self._path = source.path
        if self._top.tag != "resources":
            raise NmtError(f"{source.path} is XML, but not Android's string resources.")
        top = self._branch("", self._top, map(self._resource, elements_in(self._top)))
        if source.language and "tools:locale" in self._top.attributes:  # Lint reads it.
            top.opening = with_attributes(top.opening, {"tools:locale": source.language})
        self._set_top(top)

    def _resource(self, element: Element) -> Member:
        attribute, items = element.attributes.get, element.children("item")
        name = ":".join(filter(None, [attribute("name"), attribute("product")]))
        key = element.tag, name
        if attribute("translatable") == "false" or element.tag not in _TAGS:
            member = self._verbatim(element, key)
            member.is_omitted = attribute("translatable") == "false"
            return member
        if element.tag == "string":
            return self._leaf(key, element, self._unit(name, element, element))
        if element.tag == "string-array":
            units = [self._unit(f"{name}[{n}]", item, item) for n, item in enumerate(items)]
            leaves = map(self._leaf, range(len(items)), items, units)
            return self._branch(key, element, leaves, is_indivisible=True)
        return self._plural(name, element)

    def _plural(self, name: str, element: Element) -> Member:
        items = element.children("item")
        forms = {item.attributes.get("quantity", ""): item for item in items}
        if len(forms) < len(items):
            raise NmtError(f"{self._path}, line {element.line}: {name} has a quantity twice.")
        leaves = (self._leaf(quantity, item, None) for quantity, item in forms.items())
        member = self._branch((element.tag, name), element, leaves, is_indivisible=True)

        def make_unit(quantity: str, form: plurals.Form) -> Unit:
            own = forms.get(quantity)
            return self._unit(f"{name}[{quantity}]", own, forms[form.source], form.sample)

        def make_opening(quantity: str) -> str:
            return with_attributes(self._xml.tags(forms["other"])[0], {"quantity": quantity})

        texts = {quantity: self._inner(item) for quantity, item in forms.items()}
        member.children = self._with_plural_forms(member.children, texts, make_unit, make_opening)
        return member

    def _unit(
        self, key: str, own: Element | None, source: Element, count: int | None = None
    ) -> Unit:
        """Make the unit of `own`, which is None for a new plural form. It translates `source`."""
        message = self._message(source)
        words = shown(message)
        wording = words
        if own is not source:
            wording = shown(self._message(own)) if own else ""
        translated = partial(self._translated, key, source, message, count)
        return Unit(key, key, words, self._inner(own), wording, translated)

    def _translated(
        self,
        key: str,
        source: Element,
        message: list[Piece],
        count: int | None,
        translate: Translate,
    ) -> str:
        old = self._inner(source)
        if _REFERENCE.fullmatch(old) or not message:
            return old
        cdata = _CDATA.fullmatch(old)
        is_formatted = source.attributes.get("formatted") != "false"
        syntax = printf_syntax(source.text(), "java-printf") if is_formatted else UNKNOWN
        dialect = messages.Dialect(self._languages, syntax, _in_cdata if cdata else _in_xml)
        if not (new := messages.translated(message, dialect, translate, key, count)):
            return old
        new = re.sub(r"\A | \Z", r"\\u0020", re.sub(r"\A(?=[@?])", r"\\", new))
        return cdata[1] + new.replace("]]>", r"]]\u003e") + cdata[2] if cdata else new

    def _message(self, element: Element) -> list[Piece]:
        """Read a string as Android does: outside quotes, white space is one space or none."""
        pieces, is_quoted = list[Piece](), False
        is_spaced = False  # A space follows the last piece, unless the string ends there.
        for part in joined(self._pieces(element)):
            for token in _TOKEN.findall(part) if isinstance(part, str) else [part]:
                if isinstance(token, str) and token[0] in " \t\n" and not is_quoted:
                    is_spaced = bool(pieces)
                    continue
                if is_spaced:
                    pieces.append(" ")
                    is_spaced = False
                if token == '"':
                    is_quoted = not is_quoted
                else:
                    pieces.append(_unescaped(token) if isinstance(token, str) else token)
        return [with_whole_characters(p) if isinstance(p, str) else p for p in joined(pieces)]

    def _pieces(self, element: Element) -> Iterator[Piece]:
        for part in element.content:
            if isinstance(part, str):
                yield part
            elif part.tag == "g":  # This is xliff:g, whose content is not translated.
                yield Code(Role.WORD, self._xml.raw(part), shown=part.text())
            elif not part.content:
                role = Role.BREAK if part.tag == "br" else Role.MARK
                yield Code.of(role, self._xml.raw(part))
            else:
                opening, closing = self._xml.tags(part)
                yield Code.of(Role.OPENS, opening, part.tag)
                yield from self._pieces(part)
                yield Code.of(Role.CLOSES, closing, part.tag)


def is_document(path: Path, start: str, columns: Sequence[str]) -> bool:
    """Layouts, colours and any other XML are passed over."""
    has_strings = re.search(r"<(?:string|string-array|plurals)\s", start)
    return root_tag(start.encode()) == "resources" and bool(has_strings)


def _unescaped(token: str) -> str:
    if not token.startswith("\\"):
        return token
    return chr(int(token[2:], 16)) if len(token) > 2 else _UNESCAPED.get(token[1], token[1])


def _in_cdata(text: str) -> str:
    text = re.sub(r"(?<= ) ", r"\\u0020", text.translate(_ESCAPED))
    return re.sub("[\0-\x1f\ufffe\uffff]", lambda found: rf"\u{ord(found[0]):04x}", text)


def _in_xml(text: str) -> str:
    return escape(_in_cdata(text))
