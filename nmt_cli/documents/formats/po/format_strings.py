"""Translating one message of a PO file: its format directives, its count and its accelerator."""

import re
from collections.abc import Callable, Iterable

from nmt_cli.documents.formats import icu
from nmt_cli.documents.formats.messages import in_order, message_pieces, remembered
from nmt_cli.documents.segments import Translate
from nmt_cli.text.pieces import Code, Piece, Role, written

_DIRECTIVE = (  # Where a flag says so, every % starts one.
    r"%(?:\d++\$|\([^()]*+\))?[-+ #0'I]*+(?:\d++|\*(?:\d++\$)?)?(?:\.(?:\d++|\*(?:\d++\$)?)?)?"
    r"(?:<\w++>|(?:hh|ll|[hlLqjzZt])?[a-zA-Z@])"
)
_BRACES = r"\{(?:[^{}]|\{[^{}]*+\})*+\}"
_NUMBERED = {"c", "objc", "awk", "javascript", "perl", "php", "tcl", "java-printf"}
# By the language in a flag: its placeholders, and the characters that it doubles in text.
_FORMATS = {
    **dict.fromkeys({*_NUMBERED, "python", "ruby", "lua", "go", "elisp"}, (_DIRECTIVE, "%")),
    **dict.fromkeys(("python-brace", "csharp", "rust", "c++"), (_BRACES, "{}")),
    "java": (rf"'[{{}}][^']*+'|{_BRACES}", "'"),
}
# Before a word, or early in one with a capital. Not in file_name or R&D.
_ACCELERATOR = re.compile(
    r"(?:(?<!\S)|(?<=\b[A-Z])|(?<=\b[A-Z][a-z])|(?<=\b[A-Z][a-z]{2}))"
    r"([_&])(?=[^\W\d_][a-z]*(?![\w;]))"
)
_LABEL_WORDS = 8  # A longer message has no accelerator.


def translated(
    source: str,
    count: int | None,
    flags: Iterable[str],
    language: str,
    translate: Translate,
    place: str,
) -> str:
    """Translate a msgid. For a plural form, `count` is a number that takes that form."""
    if new := remembered(source, translate, place):
        return new
    kinds = {flag.removesuffix("-format") for flag in flags} & _FORMATS.keys()
    is_icu = icu.CHOICE.search(source) and not kinds
    in_icu = is_icu and icu.translated([source], language, translate, place)
    target = in_icu or _format_string(source, count, kinds, translate, place)
    # msgfmt refuses a line break at either end, unless the source has one there.
    target = target if source.startswith("\n") else target.lstrip("\n")
    return target if source.endswith("\n") else target.rstrip("\n")


def _format_string(
    source: str, count: int | None, kinds: set[str], translate: Translate, place: str
) -> str:
    """Translate a message whose flags name these kinds of format string, if any."""
    doubled = "".join(_FORMATS[kind][1] for kind in kinds)
    literals = [2 * character for character in doubled]
    patterns = [*map(re.escape, literals), *(_FORMATS[kind][0] for kind in kinds)]
    bare, mark = _without_accelerator(source)
    pieces = [
        piece.text[0] if isinstance(piece, Code) and piece.text in literals else piece
        for piece in message_pieces(bare, "|".join(patterns))
    ]
    segment = translate(_with_sample(pieces, count), place)
    if not segment.changed:
        return source
    target = mark(in_order(segment, can_number=bool(kinds) and kinds <= _NUMBERED))
    doubling = str.maketrans(dict(zip(doubled, literals, strict=True)))
    return written(target, lambda text: text.translate(doubling))


def _with_sample(pieces: list[Piece], count: int | None) -> list[Piece]:
    """The count is the only placeholder, or the only one that looks like a number."""
    words = [piece for piece in pieces if isinstance(piece, Code) and piece.role is Role.WORD]
    counts = [code for code in words if re.search("count|num|[diu]$", code.text)] or words
    if len(counts) != 1:
        return pieces
    return [counts[0]._replace(sample=count) if piece is counts[0] else piece for piece in pieces]


def _without_accelerator(source: str) -> tuple[str, Callable[[list[Piece]], list[Piece]]]:
    """Take the mark out of a menu's _File, and return a function that puts it in a translation."""
    found = _ACCELERATOR.search(source)
    if not found or source.count(found[1]) > 1 or len(source.split()) > _LABEL_WORDS:
        return source, list

    def mark(pieces: list[Piece]) -> list[Piece]:
        for letter in (re.escape(source[found.end()]), "[a-z]"):
            for index, piece in enumerate(pieces):
                if isinstance(piece, str) and (at := re.search(letter, piece, re.IGNORECASE)):
                    marked = piece[: at.start()] + found[1] + piece[at.start() :]
                    return [*pieces[:index], marked, *pieces[index + 1 :]]
        end = len(pieces) - source.endswith("\n")  # Japanese menus add the letter.
        return [*pieces[:end], f"({found[1]}{source[found.end()].upper()})", *pieces[end:]]

    return source.replace(found[1], ""), mark
