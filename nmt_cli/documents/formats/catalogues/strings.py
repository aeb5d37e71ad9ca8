"""Apple's .strings files, which have lines such as `"key" = "value";` and comments."""

import re
from collections.abc import Iterator

from nmt_cli.documents.formats import messages
from nmt_cli.documents.formats.catalogues.keyed import Catalogue, Member
from nmt_cli.documents.formats.messages.syntaxes import printf_syntax
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import Unit
from nmt_cli.errors import NmtError

_COMMENT = r"/\*(?s:.*?)\*/|//.*+"
_SKIPPED = rf"(?:\s++|{_COMMENT})*+"
_STRING = r""""(?:[^"\\]++|\\(?s:.))*+"|'(?:[^'\\]++|\\(?s:.))*+'|[\w$/:.-]++"""
_BETWEEN = re.compile(_SKIPPED)
# A key may stand alone, as its own value. A comment at the end of the line belongs to the entry.
_ENTRY = re.compile(
    rf"(?P<key>{_STRING}){_SKIPPED}(?:={_SKIPPED}(?P<value>{_STRING}){_SKIPPED})?;"
    r"(?:[ \t]*+(?://.*+|(?>/\*.*?\*/)(?=[ \t]*+(?:\n|\Z))))?"
)
_ESCAPE = re.compile(r"\\(?:[Uu]([0-9a-fA-F]{1,4})|([0-7]{1,3})|(.))", re.DOTALL)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_ESCAPED = str.maketrans(
    {"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t", "\0": r"\U0000"}
)
# In InfoPlist.strings, these keys have values that are for the system.
_SETTINGS = ("CFBundleIdentifier", "CFBundleVersion", "CFBundleShortVersionString")


class Document(Catalogue):
    is_line_based = True
    comment = re.compile(f"({_COMMENT})")

    def __init__(self, source: Source) -> None:
        refuse_compiled(source)
        self._text = Text(source)
        super().__init__(source, self._text)
        children = self._with_comments(self._entries(), 0, self._text.size)
        self._set_root(Member("", 0, children[-1].end if children else 0, "", children=children))

    def _entries(self) -> Iterator[Member]:
        text, at = self._text.text, 0
        while (between := _BETWEEN.match(text, at)) and between.end() < len(text):
            if not (entry := _ENTRY.match(text, between.end())):
                cause = 'this is not of the form "key" = "value"; Correct it.'
                raise self._text.fault(self._text.line(between.end()), cause)
            key, at = _decoded(entry["key"]), entry.end()
            end = entry.end("value" if entry["value"] else "key")
            unit = self._unit(key, text[entry.end("key") : end], entry["value"] or "")
            yield Member(key, entry.start(), at, entry["key"], text[end:at], unit)

    def _unit(self, key: str, text: str, string: str) -> Unit:
        """The unit's `text` is the equals sign and the `string`. A lone key has neither."""
        value = _decoded(string) if string else key

        def translated(translate: Translate) -> str:
            if key in _SETTINGS or not value:
                return text
            dialect = messages.Dialect(self._languages, printf_syntax(value, "apple"))
            new = messages.translated([value], dialect, translate, key) or value
            sign = text.removesuffix(string) or " = "
            return text if new == value else f'{sign}"{new.translate(_ESCAPED)}"'

        return Unit(key, key, value, text, value, translated)


def refuse_compiled(source: Source) -> None:
    """Xcode turns these files into binary property lists when it builds an app."""
    if source.content.startswith(b"bplist"):
        raise NmtError(f"{source.path} has been compiled. Translate the project's own file.")


def _decoded(string: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        if found[3]:
            return _CONTROLS.get(found[3], found[3])
        return chr(int(found[1], 16) if found[1] else int(found[2], 8))

    if string[0] not in "\"'":
        return string
    return messages.with_whole_characters(_ESCAPE.sub(unescaped, string[1:-1]))
