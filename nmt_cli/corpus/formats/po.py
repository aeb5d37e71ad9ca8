"""gettext's PO catalogues, a message at a time.

polib is not used: it drops the last message when a comment follows, and takes an unclosed string.
"""

import codecs
import gettext
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from nmt_cli.corpus.formats import Remarks, Unit
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import short_code
from nmt_cli.text.lines import MAX_LINE_BYTES, is_utf8, name_of, split_lines

_LINE = re.compile(r'(msgctxt|msgid(?:_plural)?|msgstr(?:\[\d{1,2}\])?)?\s*+"((?:[^"\\]|\\.)*+)"')
_ESCAPE = re.compile(r"((?:\\[0-3]?[0-7]{1,2}|\\x[0-9a-fA-F]{2})+)|\\(.)")
_ESCAPED = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_CHARSET = re.compile(rb'(?m)^"Content-Type:[^"\n]*charset=([\w.:-]+)')
_FIRST = ("", "msgctxt", "msgid")  # What a message may start with. "" stands for a comment.
_MANY = 5  # A count that takes the general plural, also where there is a dual or a form for few.


@dataclass
class Message:
    line: int = 0
    fuzzy: bool = False
    fields: dict[str, str] = field(default_factory=dict)  # By keyword, such as msgstr[1].

    def is_complete(self) -> bool:
        return "msgid" in self.fields and ("msgstr" in self.fields or "msgstr[0]" in self.fields)


def read_units(
    path: Path, content: Iterator[bytes], encoding: str, remarks: Remarks
) -> Iterator[Unit]:
    """The translated messages. One with a plural gives a pair for each number."""
    languages = "", _language_in_name(path)
    forms = 0, 1
    for message in read_messages(path, content, encoding):
        fields = message.fields
        if not fields["msgid"] and "msgctxt" not in fields:  # The header.
            header = dict(re.findall(r"(?m)^([\w-]+): *(.*)", fields.get("msgstr", "")))
            stated = (header.get(key, "") for key in ("X-Source-Language", "Language"))
            source, target = (re.split(r"[@.\s]", code)[0] for code in stated)  # sr@latin
            languages = source, target or _language_in_name(path)
            forms = _plural_forms(header.get("Plural-Forms", ""))
        elif message.fuzzy:
            remarks["fuzzy messages left out"] += 1
        else:
            pairs = [(fields["msgid"], fields.get("msgstr", fields.get(f"msgstr[{forms[0]}]", "")))]
            if "msgid_plural" in fields and forms[0] != forms[1]:
                pairs.append((fields["msgid_plural"], fields.get(f"msgstr[{forms[1]}]", "")))
            for source, target in pairs:
                if target.strip():
                    yield Unit(message.line, source, target, *languages)
                else:
                    remarks["untranslated messages left out"] += 1


def read_messages(path: Path, content: Iterator[bytes], encoding: str) -> Iterator[Message]:
    """Every message but the obsolete ones, the header included."""

    def fault(line: int, cause: str) -> NmtError:
        return NmtError(f"{name_of(path)}, line {line}: {cause}")

    start = next(content, b"")
    encoding = _declared_encoding(start) or encoding
    lines = chain.from_iterable(split_lines(chain([start], content), path, encoding))
    message, keyword, strings, size = Message(), "", list[str](), 0
    for number, line in enumerate(chain(map(str.strip, lines), ["#"]), 1):  # "#" ends the last.
        if not line:
            continue
        found = None if line.startswith("#") else _LINE.fullmatch(line)
        if not (line.startswith("#") or (found and (found[1] or keyword))):
            raise fault(number, 'this is not PO syntax. Write msgid or msgstr, then "the text".')
        if not found or found[1]:
            if keyword:
                message.fields[keyword] = _unescape("".join(strings), encoding)
            keyword, strings, size = found[1] if found else "", [], 0
            if message.is_complete() and keyword in _FIRST:
                yield message
                message = Message()
            if keyword in message.fields or (
                keyword not in _FIRST and "msgid" not in message.fields
            ):
                raise fault(number, f"{keyword} is out of place. Give each msgid one msgstr.")
        if found:
            message.line = message.line or number
            strings.append(found[2])
            if (size := size + len(found[2].encode())) > MAX_LINE_BYTES:
                raise fault(number, f"longer than the limit of {MAX_LINE_BYTES:,} bytes. Split it.")
        elif line.startswith(("#,", "#~")):  # Flags above an obsolete message end with it.
            message.fuzzy = line[1] == "," and (message.fuzzy or "fuzzy" in re.split(r"\W", line))
    if message.fields:
        raise fault(message.line, "this message has no msgstr. The file may be cut short.")


def _declared_encoding(start: bytes) -> str | None:
    """None if the header or the bytes say UTF-8. Editors re-encode a file but not its header."""
    if is_utf8(start):
        return None
    try:
        name = codecs.lookup(found[1].decode()).name if (found := _CHARSET.search(start)) else ""
        return name if b"msgid".decode(name) == "msgid" and name != "utf-8" else None
    except (LookupError, ValueError):  # A template says CHARSET.
        return None


def _unescape(text: str, encoding: str) -> str:
    def replace(escape: re.Match[str]) -> str:
        if not escape[1]:
            return _ESCAPED.get(escape[2], escape[0])
        numbers = escape[1].split("\\")[1:]
        data = bytes(int(n[1:], 16) if n[0] == "x" else int(n, 8) for n in numbers)
        return data.decode(encoding, "backslashreplace")

    return _ESCAPE.sub(replace, text)


def _plural_forms(rule: str) -> tuple[int, int]:
    """The indexes for one and for many. In Arabic, for example, the first form is for none."""
    try:
        index = gettext.c2py(rule.partition("plural=")[2].partition(";")[0])
        return index(1), index(_MANY)
    except (ValueError, ArithmeticError, SyntaxError):  # A template has no rule yet.
        return 0, 1


def _language_in_name(path: Path) -> str:
    """`de` for de.po and app.de.po."""
    names = path.name.lower().partition(".po")[0].split(".")
    return (len(names[-1].partition("_")[0]) == 2 and short_code(names[-1])) or ""
