"""ICU's message format. Each branch of a plural or a select is translated apart."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt_cli.documents.formats.messages import in_order, message_pieces, remembered
from nmt_cli.documents.languages import plural_categories
from nmt_cli.documents.segments import Code, Piece, Role, Translate, joined, written
from nmt_cli.documents.text import Edit, spliced
from nmt_cli.translation.source.spans import PRINTF

CHOICE = re.compile(r"\{\s*([\w.]+)\s*,\s*(plural|selectordinal|select)\s*,(?:\s*offset:\s*\d+)?")

_SELECTOR = re.compile(r"\s*([^\s{}]+)\s*\{")
_SAMPLES = {"one": 1, "=1": 1, "two": 2, "=2": 2}
_END = re.compile(r"\s*\}")
_MAX_DEPTH = 20


class _Branch(NamedTuple):
    argument: str
    kind: str  # plural, selectordinal or select.
    selector: str


class _NotIcuError(Exception):
    pass


def translated(message: str, is_icu: bool, language: str, translate: Translate, place: str) -> str:
    """`is_icu` says whether its catalogue is known to be. Elsewhere an apostrophe may be text."""
    if whole := remembered(message, translate, place):
        return whole
    if is_icu:
        try:
            new, end = _Parser(message, language, translate, place).message(0)
            if end == len(message):
                return new
        except _NotIcuError:
            pass
    segment = translate(message_pieces(message), place)
    if not segment.changed:
        return message
    # In l'{name}, ICU would take the apostrophe for the start of a quotation.
    text = written(in_order(segment))
    return text if "'{" in message else text.replace("'{", "’{")


class _Parser:
    def __init__(self, text: str, language: str, translate: Translate, place: str) -> None:
        self._text, self._translate, self._place = text, translate, place
        self._doubles = "''" in text
        selectors = set(re.findall(r"\b(\w++)\s*\{", text))
        self._lacks_forms = "other" in selectors and not plural_categories(language) <= selectors

    def message(self, start: int, branches: tuple[_Branch, ...] = ()) -> tuple[str, int]:
        """The translation of what starts here, and where that ends. It is inside `branches`."""
        plural = next((branch for branch in reversed(branches) if branch.kind != "select"), None)
        syntax, sample = "{}#" if plural else "{}", plural and _SAMPLES.get(plural.selector)
        text, pieces, at = self._text, list[Piece](), start
        parts = re.compile(rf"(?P<quoted>''|'[{syntax}](?:[^']|'')*+'?)|\{{[^{{}}]++\}}|[{syntax}]")
        while (found := parts.search(text, at)) and found[0] != "}":
            pieces.append(text[at : found.start()])
            at = found.end()
            if found["quoted"]:
                pieces.append(re.sub("'('?)", r"\1", found[0]))
            elif found[0] == "{":
                new, at = self._choice(found.start(), branches)
                old = text[found.start() : at]
                pieces.append(Code(Role.WORD, new, shown=old, changed=new != old))
            else:
                is_count = plural and found[0] in ("#", f"{{{plural.argument}}}")
                pieces.append(
                    Code(Role.WORD, found[0], "", found[0], sample=sample if is_count else None)
                )
        end = found.start() if found else len(text)
        segment = self._translate(list(_with_tags([*pieces, text[at:end]])), self._place)
        if branches and branches[-1].kind == "plural" and branches[-1].selector == "other":
            segment.flags += ["plural"] * self._lacks_forms
        if not segment.changed:
            return text[start:end], end
        return written(segment.target, lambda new: _quoted(new, syntax, self._doubles)), end

    def _choice(self, start: int, branches: tuple[_Branch, ...]) -> tuple[str, int]:
        if not (head := CHOICE.match(self._text, start)) or len(branches) > _MAX_DEPTH:
            raise _NotIcuError
        at, edits = head.end(), list[Edit]()
        while selector := _SELECTOR.match(self._text, at):
            new, end = self.message(
                selector.end(), (*branches, _Branch(head[1], head[2], selector[1]))
            )
            edits.append((selector.end() - start, end - start, new))
            at = end + 1
        if not (closing := _END.match(self._text, at)):
            raise _NotIcuError
        return spliced(self._text[start : closing.end()], edits), closing.end()


def _with_tags(pieces: list[Piece]) -> Iterator[Piece]:
    """The braces that are left in the text were quoted, and are no placeholders."""
    for piece in joined(pieces):
        yield from message_pieces(piece, PRINTF) if isinstance(piece, str) else [piece]


def _quoted(text: str, syntax: str, doubles: bool) -> str:
    """Beside syntax, an apostrophe would start a quotation. Not all readers take a doubled one."""
    beside = rf"'(?=['{syntax}<]|\Z)|(?<=[{syntax}])'"
    text = text.replace("'", "''") if doubles else re.sub(beside, "’", text)
    return re.sub(rf"[{syntax}](?:[{syntax}']*[{syntax}])?(?:'')*", r"'\g<0>'", text)
