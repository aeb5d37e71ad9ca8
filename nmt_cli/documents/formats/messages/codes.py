"""The inline codes of a message: its placeholders, tags and layout."""

import re

from nmt_cli.documents.formats.messages.syntaxes import Syntax
from nmt_cli.documents.formats.templates import defused
from nmt_cli.documents.segments import Segment
from nmt_cli.text.markup import BLOCK, ENTITY
from nmt_cli.text.pieces import Code, Escape, Piece, Role, cut
from nmt_cli.text.spans import BRACES, PRINTF
from nmt_cli.text.words import pattern

_ATTRIBUTES = r"""(?:\s++[\w:-]++=(?:"[^"<]*+"|'[^'<]*+'|[\w-]++))*+\s*+"""
_NAME = r"(?:[A-Za-z][\w:.-]*+|\d++)"
# These are a command's options, and the references of Chrome, i18next, Vue I18n and Xcode.
_WORDS = (
    r"(?<![\w-])--[a-z][\w-]*+(?:=[\w-]++)?"
    r"|\$\w++\$|\$t\([^()]*+\)|@(?:\.\w++)?:[\w.]*\w|%(?:\d\$)?#@\w++@"
)
# These separate paragraphs, columns, and the plural forms of Vue I18n.
_GAPS = r"(?<![ \t])(?:[ \t]*+(?:\r?\n[ \t]*+){2,}+|[ ]*+\t[ \t]*+|(?<![.!?:])  ++(?!\s)| \| )"
_BLOCKS = rf"{_GAPS}|</?(?:{BLOCK}){_ATTRIBUTES}/?>"
_CODES = (
    r"(?P<BREAK>(?<![ \t])[ \t]*+\r?\n[ \t]*+|<br ?/?>)"
    rf"|(?P<SPACE>&nbsp;)|(?P<MARK><{_NAME}{_ATTRIBUTES}/>)"
    rf"|(?P<OPENS><{_NAME}{_ATTRIBUTES}>)|(?P<CLOSES></{_NAME}>)"
)
_COMPONENT = re.compile(r"\{\{ ?(/?) ?(\w++) ?\}\}")  # It is half of {{strong}}…{{/strong}}.
# Every code has a match of this pattern, which rules out most messages far more quickly.
_HINT = re.compile(r"[\n\t<&$@%{}]|--|  | \| ")
# This matches a placeholder that takes the next argument, unlike %1$s, %0:s, %1% or %name%.
_UNNAMED = re.compile(r"%(?!\d+[$:]|[({<%m\[]|L?\d+$|\w+%$)|%<.*%[^>]|\{[}:!]|~")


def message_pieces(text: str, syntax: Syntax, escape: Escape) -> list[Piece]:
    """Cut a message into text and codes. `escape` writes the codes for their file."""
    if not (syntax.placeholders or _HINT.search(text)):
        return [text]
    literals = [2 * character for character in syntax.doubled]
    placeholders = [*map(re.escape, literals), syntax.placeholders or f"{BRACES}|{PRINTF}"]
    words = "|".join([_WORDS, *placeholders, f"(?!&nbsp;){ENTITY}"])
    blocks = "|".join(filter(None, [_BLOCKS, syntax.breaks]))
    codes = pattern(f"(?P<WORD>{words})|(?P<BLOCK>{blocks})|{_CODES}")
    pieces = list(map(_as_component, cut(text, codes)))
    closed = {p.name for p in pieces if isinstance(p, Code) and p.role is Role.CLOSES}
    for index, code in enumerate(pieces):
        if isinstance(code, Code) and code.text in literals:
            pieces[index] = code.text[0]
        elif isinstance(code, Code):
            # As in "Cannot open <file>", a tag that is never closed is a word.
            role = Role.WORD if code.role is Role.OPENS and code.name not in closed else code.role
            pieces[index] = code._replace(role=role, text=escape(code.text))
    return pieces


def in_order(segment: Segment, can_number: bool = False) -> list[Piece]:
    """Return the target, in which each placeholder still gets its own argument.

    Those with no name or number take their arguments in turn. So if they have changed places, they
    are numbered, or else put back in order and flagged.
    """
    given, placed = _unnamed(segment.source), _unnamed(segment.target)
    numbers = {id(code): number for number, code in enumerate(given, 1)}
    if list(numbers) == list(map(id, placed)):
        return defused(segment)
    if can_number and not any("*" in code.text for code in given):
        new = (code._replace(text=f"%{numbers[id(code)]}${code.text[1:]}") for code in placed)
    else:
        new = (code for code in given)
        segment.flags.append("order")
    segment.target = [next(new) if id(piece) in numbers else piece for piece in segment.target]
    return defused(segment)


def _as_component(piece: Piece) -> Piece:
    if isinstance(piece, Code) and (half := _COMPONENT.fullmatch(piece.text)):
        return piece._replace(role=Role.CLOSES if half[1] else Role.OPENS, name=f"{{{half[2]}")
    return piece


def _unnamed(pieces: list[Piece]) -> list[Code]:
    words = (piece for piece in pieces if isinstance(piece, Code) and piece.role is Role.WORD)
    return [code for code in words if _UNNAMED.match(code.text)]
