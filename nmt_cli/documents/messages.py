"""A program's messages, in PO, XLIFF and JSON: text with placeholders, tags and layout."""

import re
from collections.abc import Iterator

from nmt_cli.documents.segments import Code, Piece, Role
from nmt_cli.text.words import pattern
from nmt_cli.translation.source.markup import BLOCK, PLAIN_TAG

_LAYOUT = (  # Between paragraphs, columns, and the plural forms of Vue I18n.
    r"(?<![ \t])(?P<block>[ \t]*+(?:\r?\n[ \t]*+){2,}+|[ ]*+\t[ \t]*+|(?<![.!?:])  ++(?!\s)| \| )"
    r"|(?<![ \t])(?P<break>[ \t]*+\r?\n[ \t]*+)"
)
# An option of a command, and the references of Chrome, i18next and Vue I18n.
_WORDS = r"(?<![\w-])--[a-z][\w-]*+(?:=[\w-]++)?|\$\w++\$|\$t\([^()]*+\)|@(?:\.\w++)?:[\w.]*\w"
_HINT = re.compile(r"[\n\t<$@]|--|  | \| ")


def message_pieces(text: str, placeholders: str = "") -> Iterator[Piece]:
    """The translator finds the usual placeholders itself. These become codes, whose order shows."""
    at = 0
    if placeholders or _HINT.search(text):
        codes = rf"(?P<word>{placeholders or '(?!)'}|{_WORDS})|{PLAIN_TAG}|{_LAYOUT}"
        for found in pattern(codes).finditer(text):
            yield text[at : found.start()]
            if found["name"]:
                yield tag_code(found[0], found["name"].lower())
            else:
                role = Role.WORD if found["word"] else Role.BLOCK if found["block"] else Role.BREAK
                yield Code.of(role, found[0])
            at = found.end()
    yield text[at:]


def tag_code(tag: str, name: str) -> Code:
    """For a tag of HTML, or one like it."""
    if name == "br" or re.fullmatch(BLOCK, name):
        return Code.of(Role.BREAK if name == "br" else Role.BLOCK, tag)
    if tag.endswith("/>"):
        return Code.of(Role.MARK, tag)
    return Code.of(Role.CLOSES if tag.startswith("</") else Role.OPENS, tag, name)
