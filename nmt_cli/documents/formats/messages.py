"""A program's messages, in PO, XLIFF and JSON: text with placeholders, tags and layout."""

import re

from nmt_cli.documents.segments import Segment, Translate
from nmt_cli.text.markup import BLOCK, ENTITY
from nmt_cli.text.pieces import Code, Escape, Piece, Role, cut, written
from nmt_cli.text.words import pattern
from nmt_cli.translation.source.spans import BRACES, PRINTF

_ATTRIBUTES = r"""(?:\s++[\w:-]++=(?:"[^"<]*+"|'[^'<]*+'|[\w-]++))*+\s*+"""
_NAME = r"(?:[A-Za-z][\w:.-]*+|\d++)"
# An option of a command, and the references of Chrome, i18next, Vue I18n and Xcode.
_WORDS = (
    r"(?<![\w-])--[a-z][\w-]*+(?:=[\w-]++)?"
    r"|\$\w++\$|\$t\([^()]*+\)|@(?:\.\w++)?:[\w.]*\w|%(?:\d\$)?#@\w++@"
)
# Between paragraphs, columns, and the plural forms of Vue I18n.
_GAPS = r"(?<![ \t])(?:[ \t]*+(?:\r?\n[ \t]*+){2,}+|[ ]*+\t[ \t]*+|(?<![.!?:])  ++(?!\s)| \| )"
_CODES = (
    rf"(?P<BLOCK>{_GAPS}|</?(?:{BLOCK}){_ATTRIBUTES}/?>)"
    r"|(?P<BREAK>(?<![ \t])[ \t]*+\r?\n[ \t]*+|<br ?/?>)"
    rf"|(?P<SPACE>&nbsp;)|(?P<MARK><{_NAME}{_ATTRIBUTES}/>)"
    rf"|(?P<OPENS><{_NAME}{_ATTRIBUTES}>)|(?P<CLOSES></{_NAME}>)"
)
# Most messages have no code, and this is much quicker to tell.
_HINT = re.compile(r"[\n\t<&$@%{}]|--|  | \| ")
_UNNAMED = re.compile(r"%(?!\d+\$|[({<%m]|L?\d+$|[A-Z_]+%)|\{[}:!]")


def message_pieces(text: str, placeholders: str = "", escape: Escape = str) -> list[Piece]:
    """`placeholders` is their pattern, if their kind is known. `escape` writes the codes."""
    if not _HINT.search(text):
        return [text]
    words = rf"{_WORDS}|{placeholders or f'{BRACES}|{PRINTF}'}|(?!&nbsp;){ENTITY}"
    pieces = list(cut(text, pattern(f"(?P<WORD>{words})|{_CODES}")))
    closed = {p.name for p in pieces if isinstance(p, Code) and p.role is Role.CLOSES}
    for index, code in enumerate(pieces):
        if isinstance(code, Code):
            # As in "Cannot open <file>", a tag that is never closed is a word.
            role = Role.WORD if code.role is Role.OPENS and code.name not in closed else code.role
            pieces[index] = code._replace(role=role, text=escape(code.text))
    return pieces


def remembered(message: str, translate: Translate, place: str) -> str:
    """The memory's translation of the whole message, with all its syntax. Empty if it has none."""
    segment = translate([message], place, whole=True)
    return written(segment.target) if segment.changed else ""


def in_order(segment: Segment, can_number: bool = False) -> list[Piece]:
    """The target, in which each placeholder still gets its own argument.

    Those with no name or number take their arguments in turn. So if they have changed places, they
    are numbered, or else put back in order and flagged.
    """

    def unnamed(pieces: list[Piece]) -> list[Code]:
        return [piece for piece in pieces if isinstance(piece, Code) and _UNNAMED.match(piece.text)]

    given, placed = unnamed(segment.source), unnamed(segment.target)
    numbers = {id(code): number for number, code in enumerate(given, 1)}
    if list(numbers) == list(map(id, placed)):
        return segment.target
    if can_number and not any("*" in code.text for code in given):
        new = (code._replace(text=f"%{numbers[id(code)]}${code.text[1:]}") for code in placed)
    else:
        new = (code for code in given)
        segment.flags.append("order")
    segment.target = [next(new) if id(piece) in numbers else piece for piece in segment.target]
    return segment.target
