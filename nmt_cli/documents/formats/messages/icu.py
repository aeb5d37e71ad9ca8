"""ICU's message format. Each branch is translated apart, and a plural gets the target's forms."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt_cli.documents.formats import plurals
from nmt_cli.documents.formats.messages.codes import in_order, message_pieces
from nmt_cli.documents.formats.messages.syntaxes import Syntax
from nmt_cli.documents.segments import Translate
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import Languages
from nmt_cli.text.pieces import Code, Escape, Piece, Role, joined, shown, written
from nmt_cli.text.spans import PRINTF

CHOICE = re.compile(
    r"\{\s*+([\w.]++)\s*+,\s*+(plural|selectordinal|select)\s*+,(?:\s*+offset:\s*+(\d{1,9}))?"
)

_SELECTOR = re.compile(r"(\s*+)([^\s{}]++)(\s*+\{)")
_END = re.compile(r"\s*+\}")
_IN_TEXT = Syntax(PRINTF)  # The braces that are left in a text were quoted.
_MAX_DEPTH = 20
_MAX_GROWTH = 200  # Nested plurals multiply their forms, so a message may grow only this much.
_BRANCH_LENGTH = 20  # A branch counts as this many characters more than its text has.


class _Message(NamedTuple):
    start: int
    end: int
    parts: "list[Piece | _Choice]"
    reserved: str  # These characters must be quoted in its text.


class _Branch(NamedTuple):
    indent: str
    selector: str
    opening: str
    message: _Message


class _Choice(NamedTuple):
    """A plural or a select."""

    head: re.Match[str]
    branches: list[_Branch]
    tail: re.Match[str]


class _Count(NamedTuple):
    argument: str
    sample: int | None


class _NotIcuError(Exception):
    pass


def translated(
    message: list[Piece], languages: Languages, translate: Translate, place: str, escape: Escape
) -> str:
    """Return a message's translation, or "" if it is not in ICU's syntax."""
    parser = _Parser(message, place, escape)
    try:
        whole = parser.whole()
    except _NotIcuError:
        return ""
    return _Writer(parser, languages, translate).message(whole, None)


class _Parser:
    def __init__(self, message: list[Piece], place: str, escape: Escape) -> None:
        self.place, self.escape = place, escape
        # Each character or inline code is one piece, and has the same position in the text.
        self.pieces = [each for p in message for each in (p if isinstance(p, str) else [p])]
        self.text = "".join(p if isinstance(p, str) else "\ufffc" for p in message)

    def whole(self) -> _Message:
        message = self._message(0, "{}", 0)
        if message.end < len(self.text):
            raise _NotIcuError
        return message

    def copy(self, start: int, end: int) -> str:
        return written(self.pieces[start:end], self.escape)

    def _message(self, start: int, reserved: str, depth: int) -> _Message:
        """Read up to the brace that ends a branch, or to the end of the text."""
        marks = re.compile(
            rf"(?P<quoted>''|'[{reserved}](?:[^']|'')*+'?)|\{{[^{{}}]++\}}|[{reserved}]"
        )
        parts, at = list[Piece | _Choice](), start
        while (found := marks.search(self.text, at)) and found[0] != "}":
            parts += self.pieces[at : found.start()]
            at = found.end()
            if found["quoted"] and "\ufffc" not in found[0]:
                parts.append(re.sub("'('?)", r"\1", found[0]))
            elif found[0] == "{":
                choice = self._choice(found.start(), reserved, depth + 1)
                parts.append(choice)
                at = choice.tail.end()
            else:
                parts.append(Code(Role.WORD, self.copy(*found.span()), shown=found[0]))
        end = found.start() if found else len(self.text)
        return _Message(start, end, [*parts, *self.pieces[at:end]], reserved)

    def _choice(self, start: int, reserved: str, depth: int) -> _Choice:
        if not (head := CHOICE.match(self.text, start)):
            raise _NotIcuError
        if depth > _MAX_DEPTH:
            raise NmtError(f"The message at {self.place} is nested over {_MAX_DEPTH} deep.")
        branches, at = list[_Branch](), head.end()
        while found := _SELECTOR.match(self.text, at):
            message = self._message(found.end(), reserved if head[2] == "select" else "{}#", depth)
            branches.append(_Branch(found[1], found[2], found[3], message))
            at = message.end + 1
        if not (tail := _END.match(self.text, at)):
            raise _NotIcuError
        return _Choice(head, branches, tail)


class _Writer:
    def __init__(self, source: _Parser, languages: Languages, translate: Translate) -> None:
        self._source, self._languages, self._translate = source, languages, translate
        self._doubles_apostrophes = "''" in source.text
        self._size_left = _MAX_GROWTH * len(source.text)

    def message(self, message: _Message, count: _Count | None) -> str:
        """Translate a message. `count` is that of the nearest plural around it."""
        source = self._source
        self._size_left -= len(message.parts) + _BRANCH_LENGTH
        if self._size_left < 0:
            raise NmtError(f"The message at {source.place} nests too many plurals. Split it.")
        pieces = [self._piece(part, count) for part in message.parts]
        sample = count.sample if count else None
        segment = self._translate(list(self._with_tags(pieces)), source.place, count=sample)
        if not segment.changed:
            return source.copy(message.start, message.end)
        return written(
            in_order(segment), lambda text: source.escape(self._quoted(text, message.reserved))
        )

    def _piece(self, part: Piece | _Choice, count: _Count | None) -> Piece:
        if isinstance(part, _Choice):
            old = self._source.pieces[part.head.start() : part.tail.end()]
            new = self._choice(part, count)
            changed = new != written(old, self._source.escape)
            return Code(Role.WORD, new, shown=shown(old), changed=changed)
        if count and isinstance(part, Code) and _is_count(part, count.argument):
            return part._replace(sample=count.sample)
        return part

    def _choice(self, choice: _Choice, count: _Count | None) -> str:
        head, parts = choice.head, list[str]()
        for branch, sample in self._branches(choice):
            own = count if head[2] == "select" else _Count(head[1], sample)
            opening = self._source.escape(branch.indent + branch.selector + branch.opening)
            parts += opening, self.message(branch.message, own), "}"
        return head[0] + "".join(parts) + choice.tail[0]

    def _branches(self, choice: _Choice) -> Iterator[tuple[_Branch, int | None]]:
        """Yield the translation's branches, each with its sample. New ones go before `other`."""
        own = {branch.selector: branch for branch in choice.branches}
        kind, offset = choice.head[2], int(choice.head[3] or 0)
        exact = {name: int(name[1:]) - offset for name in own if re.fullmatch(r"=\d{1,9}", name)}
        forms = dict[str, plurals.Form]()
        if kind != "select" and "other" in own:
            texts = {
                name: self._source.text[branch.message.start : branch.message.end]
                for name, branch in own.items()
            }
            forms = plurals.forms(self._languages, texts, kind != "plural", exact.values())
        # Where a form has no sample, it would be the same as `other`, on which ICU falls back.
        added = [
            name for name, form in forms.items() if name not in own and form.sample is not None
        ]
        for branch in choice.branches:
            for name in [*added, "other"] if branch is own.get("other") else [branch.selector]:
                if form := forms.get(name):
                    message = own[form.source].message
                    yield branch._replace(selector=name, message=message), form.sample
                else:
                    yield branch, exact[name] if exact.get(name, 0) > 0 else None

    def _with_tags(self, pieces: list[Piece]) -> Iterator[Piece]:
        for piece in joined(pieces):
            if isinstance(piece, str):
                yield from message_pieces(piece, _IN_TEXT, self._source.escape)
            else:
                yield piece

    def _quoted(self, text: str, reserved: str) -> str:
        """Beside syntax, an apostrophe would start a quotation. Not all readers take it doubled."""
        if self._doubles_apostrophes:
            text = text.replace("'", "''")
        else:
            text = re.sub(rf"'(?=['{reserved}<]|\Z)|(?<=[{reserved}])'", "’", text)
        return re.sub(rf"[{reserved}](?:[{reserved}']*[{reserved}])?(?:'')*", r"'\g<0>'", text)


def _is_count(code: Code, argument: str) -> bool:
    """Angular hides the argument's name, so a plural's first interpolation is taken for it."""
    if argument.startswith("VAR_PLURAL") and 'id="INTERPOLATION"' in code.text:
        return True
    return code.shown == "#" or re.split("[,}]", code.shown)[0].replace(" ", "") == f"{{{argument}"
