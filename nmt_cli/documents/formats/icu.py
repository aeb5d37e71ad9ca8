"""ICU's message format. Each branch of a plural or a select is translated apart."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt_cli.documents.formats.messages import in_order, message_pieces
from nmt_cli.documents.languages import plural_categories
from nmt_cli.documents.segments import Translate
from nmt_cli.text.pieces import Code, Escape, Piece, Role, joined, shown, written
from nmt_cli.translation.source.spans import PRINTF

CHOICE = re.compile(r"\{\s*([\w.]+)\s*,\s*(plural|selectordinal|select)\s*,(?:\s*offset:\s*\d+)?")

_SELECTOR = re.compile(r"\s*([^\s{}]+)\s*\{")
_SAMPLES = {"one": 1, "=1": 1, "two": 2, "=2": 2}  # A count that takes each branch.
_END = re.compile(r"\s*\}")
_MAX_DEPTH = 20


class _Branch(NamedTuple):
    argument: str
    kind: str  # plural, selectordinal or select.
    selector: str


class _NotIcuError(Exception):
    pass


def translated(
    message: list[Piece], language: str, translate: Translate, place: str, escape: Escape = str
) -> str | None:
    """None if it is not in ICU's syntax. In XLIFF, it may have inline codes and needs `escape`."""
    try:
        return _Parser(message, language, translate, place, escape).whole()
    except _NotIcuError:
        return None


class _Parser:
    def __init__(
        self, message: list[Piece], language: str, translate: Translate, place: str, escape: Escape
    ) -> None:
        self._translate, self._place, self._escape = translate, place, escape
        # A position is the same in both: each character or code is one piece, and one character.
        self._pieces = [each for p in message for each in (p if isinstance(p, str) else [p])]
        self._text = "".join(p if isinstance(p, str) else "\ufffc" for p in message)
        self._doubles_apostrophes = "''" in self._text
        selectors = set(re.findall(r"\b(\w++)\s*\{", self._text))
        self._lacks_forms = "other" in selectors and not plural_categories(language) <= selectors

    def whole(self) -> str:
        translation, end = self._message(0, ())
        if end < len(self._text):
            raise _NotIcuError
        return translation

    def _message(self, start: int, branches: tuple[_Branch, ...]) -> tuple[str, int]:
        """The translation of what starts here, and where that ends. It is inside `branches`."""
        plural = next((branch for branch in reversed(branches) if branch.kind != "select"), None)
        syntax = "{}#" if plural else "{}"
        parts = re.compile(rf"(?P<quoted>''|'[{syntax}](?:[^']|'')*+'?)|\{{[^{{}}]++\}}|[{syntax}]")
        pieces, at = list[Piece](), start
        while (found := parts.search(self._text, at)) and found[0] != "}":
            pieces += self._pieces[at : found.start()]
            at = found.end()
            if found["quoted"] and "\ufffc" not in found[0]:
                pieces.append(re.sub("'('?)", r"\1", found[0]))
            elif found[0] == "{":
                new, at = self._choice(found.start(), branches)
                old = self._pieces[found.start() : at]
                changed = new != written(old, self._escape)
                pieces.append(Code(Role.WORD, new, shown=shown(old), changed=changed))
            else:
                code = Code(Role.WORD, self._copy(*found.span()), shown=found[0])
                if plural and found[0] in ("#", f"{{{plural.argument}}}"):
                    code = code._replace(sample=_SAMPLES.get(plural.selector))
                pieces.append(code)
        end = found.start() if found else len(self._text)
        segment = self._translate(list(self._with_tags(pieces + self._pieces[at:end])), self._place)
        if self._lacks_forms and branches and branches[-1][1:] == ("plural", "other"):
            segment.flags.append("plural")
        if not segment.changed:
            return self._copy(start, end), end
        return written(in_order(segment), lambda new: self._escape(self._quoted(new, syntax))), end

    def _choice(self, start: int, branches: tuple[_Branch, ...]) -> tuple[str, int]:
        """The same for a plural or a select."""
        if not (head := CHOICE.match(self._text, start)) or len(branches) > _MAX_DEPTH:
            raise _NotIcuError
        parts, copied, at = list[str](), start, head.end()
        while selector := _SELECTOR.match(self._text, at):
            branch = _Branch(head[1], head[2], selector[1])
            new, end = self._message(selector.end(), (*branches, branch))
            parts += self._copy(copied, selector.end()), new
            copied, at = end, end + 1
        if not (closing := _END.match(self._text, at)):
            raise _NotIcuError
        return "".join(parts) + self._copy(copied, closing.end()), closing.end()

    def _copy(self, start: int, end: int) -> str:
        return written(self._pieces[start:end], self._escape)

    def _with_tags(self, pieces: list[Piece]) -> Iterator[Piece]:
        """The braces that are left in the text were quoted, and are no placeholders."""
        for piece in joined(pieces):
            if isinstance(piece, str):
                yield from message_pieces(piece, PRINTF, self._escape)
            else:
                yield piece

    def _quoted(self, text: str, syntax: str) -> str:
        """Beside syntax, an apostrophe would start a quotation. Not all readers take it doubled."""
        if self._doubles_apostrophes:
            text = text.replace("'", "''")
        else:
            text = re.sub(rf"'(?=['{syntax}<]|\Z)|(?<=[{syntax}])'", "’", text)
        return re.sub(rf"[{syntax}](?:[{syntax}']*[{syntax}])?(?:'')*", r"'\g<0>'", text)
