"""Apple's .stringsdict files: property lists of format strings and their plural rules."""

import re
from collections.abc import Iterator

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats import messages, plurals
from nmt_cli.documents.formats.catalogues.keyed import Member
from nmt_cli.documents.formats.catalogues.strings import refuse_compiled
from nmt_cli.documents.formats.catalogues.xml import XmlCatalogue, elements_in
from nmt_cli.documents.formats.messages.syntaxes import printf_syntax
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.units import Unit
from nmt_cli.errors import NmtError
from nmt_cli.text.markup import escape

_SETTINGS = ("NSStringFormatSpecTypeKey", "NSStringFormatValueTypeKey")


class Document(XmlCatalogue):
    def __init__(self, source: Source) -> None:
        refuse_compiled(source)
        super().__init__(source, ("key", "string"))
        self._path = source.path
        if self._top.tag != "plist" or not (top := self._top.child("dict")):
            raise NmtError(f"{source.path} is XML, but not a property list of strings.")
        self._set_top(self._branch("", self._top, [self._dictionary("", top)]))

    def _dictionary(self, path: str, element: Element) -> Member:
        pairs = list(self._pairs(element))
        strings = {key.text(): value for key, value in pairs if value.tag == "string"}
        texts = {name: strings[name].text() for name in plurals.CATEGORIES if name in strings}
        if _SETTINGS[0] not in strings or strings[_SETTINGS[0]].text() != "NSStringPluralRuleType":
            texts = {}
        entries = [self._entry(path, key, value, key.text() in texts) for key, value in pairs]
        member = self._branch("", element, entries, is_indivisible=bool(path))

        def make_unit(name: str, form: plurals.Form) -> Unit:
            return self._unit(path + name, strings.get(name), strings[form.source], form.sample)

        def make_opening(name: str) -> str:
            other = next(entry for entry in entries if entry.key == "other")
            return re.sub(r"(?<=>)other(?=<)", name, other.opening, count=1)

        # Apple's systems use `zero` for 0 in every language.
        member.children = self._with_plural_forms(
            member.children, texts, make_unit, make_opening, always=["zero"]
        )
        return member

    def _pairs(self, dictionary: Element) -> Iterator[tuple[Element, Element]]:
        elements = iter(elements_in(dictionary))
        for key in elements:
            value = next(elements, None)
            if key.tag != "key" or not value or value.tag == "key":
                raise NmtError(f"{self._path}, line {key.line}: each <key> needs one value here.")
            yield key, value

    def _entry(self, path: str, key: Element, value: Element, is_plural_form: bool) -> Member:
        """Make one member of a key and its value."""
        name = key.text()
        if value.tag == "dict":
            member = self._dictionary(f"{path}{name}.", value)
        elif value.tag == "string" and name not in _SETTINGS:
            unit = None if is_plural_form else self._unit(path + name, value, value)
            member = self._leaf(name, value, unit)
        else:
            member = self._verbatim(value)
        member.opening = self._xml.cut(key.start, value.start) + member.opening
        member.key, member.start = name, key.start
        return member

    def _unit(
        self, key: str, own: Element | None, source: Element, count: int | None = None
    ) -> Unit:
        """Make the unit of `own`, which is None for a new plural form. It translates `source`."""
        value = source.text()

        def translated(translate: Translate) -> str:
            dialect = messages.Dialect(self._languages, printf_syntax(value, "apple"))
            new = messages.translated([value], dialect, translate, key, count) or value
            return self._inner(source) if new == value else escape(new)

        return Unit(key, key, value, self._inner(own), own.text() if own else "", translated)
