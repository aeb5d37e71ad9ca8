"""Java's .properties files. A message with an argument such as {0} is for MessageFormat."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from nmt_cli.documents.formats import messages
from nmt_cli.documents.formats.catalogues import naming
from nmt_cli.documents.formats.catalogues.json import is_identifier
from nmt_cli.documents.formats.catalogues.keyed import Catalogue, Member
from nmt_cli.documents.formats.messages.icu import CHOICE
from nmt_cli.documents.formats.messages.syntaxes import Syntax, printf_syntax, syntax_of
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import Unit

_CONTINUED = r"\\\n[ \t\f]*+"
_BLANKS = rf"(?:[ \t\f]|{_CONTINUED})*+"
_COMMENT = r"[#!].*+"
_LINE = re.compile(
    rf"{_COMMENT}|{_CONTINUED}|(?=[^ \t\f\n])(?P<key>(?:[^\\ \t\f\n=:]++|{_CONTINUED}|\\.)*+)"
    rf"(?P<separator>{_BLANKS}[=:]?{_BLANKS})(?P<value>(?:[^\\\n]++|\\(?s:.)?)*+)"
)
_ESCAPE = re.compile(rf"{_CONTINUED}|\\(?:u([0-9a-fA-F]{{4}})|(.)|\Z)")
_CONTROLS = dict(zip("fnrt", "\f\n\r\t", strict=True))
_ESCAPED = str.maketrans({"\\": r"\\"} | {new: f"\\{name}" for name, new in _CONTROLS.items()})
_ARGUMENT = re.compile(r"\{\d++ *+[,}]|''")
# This is a message with one choice, and with nothing that would need quoting inside that.
_WITH_CHOICE = re.compile(
    r"([^'|#<≤]*?)(\{\d++, *+choice *+,)((?:[^{}']|\{[^{}'|#<≤]*+\})*+)\}([^'|#<≤]*+)"
)
_IN_CHOICE = str.maketrans("|#<≤", "｜＃＜⩽")
_PROSE = re.compile(r"[^\W\d_a-z][^\W\d_A-Z]++(?:[.,:!?]?(?: |$))")
_MIN_WIDTH = 40


class Document(Catalogue):
    is_line_based = True
    comment = re.compile(f"({_COMMENT})")

    def __init__(self, source: Source) -> None:
        self._text = Text(source)
        super().__init__(source, self._text)
        # Java 8 reads a file as Latin-1, so a file that is ASCII stays ASCII, with escapes.
        self._is_ascii = self._text.text.isascii()
        children = self._with_comments(self._entries(), 0, self._text.size)
        self._set_root(Member("", 0, children[-1].end if children else 0, "", children=children))

    def _entries(self) -> Iterator[Member]:
        for line in _LINE.finditer(self._text.text):
            if line["key"] is not None:
                key = _decoded(line["key"])
                unit = self._unit(key, line["separator"], line["value"])
                yield Member(key, *line.span(), line["key"], unit=unit)

    def _unit(self, key: str, separator: str, spelling: str) -> Unit:
        """The unit's text starts with the `=` or `:`, because a key with no value may lack one."""
        value = _decoded(spelling)

        def translated(translate: Translate) -> str:
            if value in ("true", "false") or is_identifier((key,), value):
                return separator + spelling
            new = self._translated(value, translate, key) or value
            return separator + (
                spelling if new == value else _continued(self._encoded(new), spelling)
            )

        return Unit(key, key, value, separator + spelling, value, translated)

    def _translated(self, value: str, translate: Translate, place: str) -> str:
        if CHOICE.search(value):
            syntax = Syntax(is_icu=True)
        elif _ARGUMENT.search(value):
            syntax = syntax_of(["java"])
        else:
            syntax = printf_syntax(value, "java-printf")
        dialect = messages.Dialect(self._languages, syntax)
        if value.count("choice") != 1 or not (found := _WITH_CHOICE.fullmatch(value)):
            return messages.translated([value], dialect, translate, place)
        # Each branch becomes the whole sentence, so that its words can agree and change places.
        before, argument, choice, after = found.groups()
        branches, is_changed = list[str](), False
        for branch in choice.split("|"):
            *limit, text = re.split("([#<≤])", branch, maxsplit=1)
            whole = before + text + after
            new = messages.translated([whole], dialect, translate, place) or whole
            is_changed |= new != whole
            if "{" in new:  # Java then reads the branch as a message once more.
                new = new.replace("'", "''")
            branches.append("".join(limit) + new.translate(_IN_CHOICE))
        return f"{argument}{'|'.join(branches)}}}" if is_changed else ""

    def _encoded(self, value: str) -> str:
        def escaped(found: re.Match[str]) -> str:
            if not self._is_ascii and found[0].isprintable() and self._text.holds(found[0]):
                return found[0]
            return "".join(
                f"\\u{half}" for half in found[0].encode("utf-16-be").hex(" ", 2).split()
            )

        text = re.sub("^[ =:]", r"\\\g<0>", value.translate(_ESCAPED))
        return re.sub("[^ -~]", escaped, text)


def is_document(path: Path, start: str, columns: Sequence[str]) -> bool:
    """A file has settings, unless its name says otherwise or most of its values are prose."""
    values = [_decoded(line["value"]) for line in _LINE.finditer(start) if line["value"]]
    if 2 * sum(bool(_PROSE.match(value)) for value in values) > len(values):
        return True
    return naming.is_named_as_catalogue(path) and not naming.is_named_as_settings(path)


def _decoded(text: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        return chr(int(found[1], 16)) if found[1] else _CONTROLS.get(found[2], found[2] or "")

    return messages.with_whole_characters(_ESCAPE.sub(unescaped, text))


def _continued(new: str, old: str) -> str:
    """Break a value into lines as the old one was. A line's last space precedes its backslash."""
    if not (found := re.search(_CONTINUED, old)):
        return new
    width = max(_MIN_WIDTH, *map(len, old.split("\n")))
    return found[0].join(re.findall(rf".{{1,{width}}}(?: ++|$)|[^ ]++ *+", new))
