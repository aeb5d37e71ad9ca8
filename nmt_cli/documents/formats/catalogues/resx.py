""".NET's resources. The strings are translated, and pictures, sizes and the like are copied."""

import re

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats import messages
from nmt_cli.documents.formats.catalogues.keyed import Member
from nmt_cli.documents.formats.catalogues.xml import XmlCatalogue, elements_in
from nmt_cli.documents.formats.messages.syntaxes import UNKNOWN, syntax_of
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.units import Unit
from nmt_cli.errors import NmtError
from nmt_cli.text.markup import escape

# Windows Forms keeps a control's name and type under >>, and other settings under these names.
_SETTING = re.compile(r">>|.*\.(?:Name|ImageKey|SelectedImageKey|Mask|Format|CustomFormat)$")
_ARGUMENT = re.compile(r"\{\d++[,:}]")


class Document(XmlCatalogue):
    def __init__(self, source: Source) -> None:
        super().__init__(source, ("data",))
        if self._top.tag != "root":
            raise NmtError(f"{source.path} is XML, but not .NET's resources.")
        self._set_top(self._branch("", self._top, map(self._resource, elements_in(self._top))))

    def _resource(self, element: Element) -> Member:
        name, value = element.attributes.get("name", ""), element.child("value")
        if not _is_string(element):
            return self._verbatim(element)
        key = element.tag, name
        if not value:
            return self._leaf(key, element, self._unit(name, element, ""))
        comment = "".join(each.text() for each in element.children("comment"))
        children = (
            self._leaf("value", value, self._unit(name, value, comment))
            if child is value
            else self._verbatim(child)
            for child in elements_in(element)
        )
        return self._branch(key, element, children, is_indivisible=True)

    def _unit(self, name: str, element: Element, comment: str) -> Unit:
        value, text = element.text(), self._inner(element)

        def translated(translate: Translate) -> str:
            if "{Locked}" in comment or not value.strip():
                return text
            syntax = syntax_of(["csharp"]) if _ARGUMENT.search(value) else UNKNOWN
            dialect = messages.Dialect(self._languages, syntax, has_accelerators=True)
            new = messages.translated([value], dialect, translate, name) or value
            return text if new == value else escape(new)

        return Unit(name, name, value, text, value, translated)


def _is_string(element: Element) -> bool:
    attribute = element.attributes.get
    is_text = attribute("type", "System.String").partition(",")[0] == "System.String"
    is_setting = attribute("mimetype") or _SETTING.match(attribute("name", ""))
    return element.tag == "data" and is_text and not is_setting
