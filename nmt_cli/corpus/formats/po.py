"""Reads gettext's PO catalogues, a message at a time.

polib is not used: it drops the last message when a comment follows, and takes an unclosed string.
"""

import gettext
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from nmt_cli.corpus.formats import Remarks, Unit
from nmt_cli.text.decoding import declared_encoding
from nmt_cli.text.languages import short_code
from nmt_cli.text.lines import MAX_LINE_BYTES, TOO_LONG, error_at, split_lines

CHARSET = rb'(?:"|\\n)Content-Type:[^"\n]*charset=([\w.:-]+)'

_LINE = re.compile(r'(msgctxt|msgid(?:_plural)?|msgstr(?:\[\d{1,2}\])?)?\s*+"((?:[^"\\]|\\.)*+)"')
_ESCAPE = re.compile(r"((?:\\[0-3]?[0-7]{1,2}|\\x[0-9a-fA-F]{2})+)|\\(.)")
_ESCAPED = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_FIRST = ("", "msgctxt", "msgid")  # What a message may start with. "" stands for a comment.
MANY = 5  # A count that takes the general plural, also where there is a dual or a form for few.


@dataclass
class Message:
    line: int = 0
    flags: list[str] = field(default_factory=list)  # Such as fuzzy and c-format.
    fields: dict[str, str] = field(default_factory=dict)  # By keyword, such as msgstr[1].
    lines: dict[str, range] = field(default_factory=dict)  # By keyword or `#,`, counted from 0.

    def is_header(self) -> bool:
        return not self.fields["msgid"] and "msgctxt" not in self.fields

    def header(self) -> dict[str, str]:
        return dict(re.findall(r"(?m)^([\w-]+): *(.*)", self.fields.get("msgstr", "")))

    def is_complete(self) -> bool:
        return "msgid" in self.fields and ("msgstr" in self.fields or "msgstr[0]" in self.fields)


def read_units(
    path: Path, content: Iterator[bytes], encoding: str, remarks: Remarks, every_form: bool
) -> Iterator[Unit]:
    """Yield the translated messages. One with a plural gives a singular and a plural pair."""
    languages = "", _language_in_name(path)
    forms = _forms("")
    start = next(content, b"")
    encoding = declared_encoding(start, CHARSET) or encoding
    lines = chain.from_iterable(split_lines(chain([start], content), path, encoding))
    for message in read_messages(path, lines, encoding):
        fields = message.fields
        if message.is_header():
            header = message.header()
            stated = (header.get(key, "") for key in ("X-Source-Language", "Language"))
            source, target = (re.split(r"[@.\s]", code)[0] for code in stated)  # sr@latin
            languages = source, target or _language_in_name(path)
            forms = _forms(header.get("Plural-Forms", ""))
        elif "fuzzy" in message.flags:
            remarks["fuzzy messages left out"] += 1
        else:
            context = fields.get("msgctxt", "")
            for source, target, counts in _pairs(fields, forms, every_form):
                if target.strip():
                    yield Unit(message.line, source, target, *languages, context, counts)
                else:
                    remarks["untranslated messages left out"] += 1


def _forms(rule: str) -> dict[str, bytes]:
    """Map the keyword of each plural form to the counts that take it."""
    total, form_of = plural_rule(rule) or (2, lambda count: int(count != 1))
    return {
        f"msgstr[{form}]": bytes(count for count in range(200) if form_of(count) == form)
        for form in range(total)
    }


def _pairs(
    fields: dict[str, str], forms: dict[str, bytes], every_form: bool
) -> Iterator[tuple[str, str, bytes]]:
    """Yield a message's source and target, or those of its forms with their counts."""
    # In Arabic, the first form is for none.
    singular = next(keyword for keyword, counts in forms.items() if 1 in counts)
    target = fields.get("msgstr", fields.get(singular, ""))
    if "msgid_plural" not in fields:
        yield fields["msgid"], target, b""
        return
    yield fields["msgid"], target, forms[singular]
    for keyword, counts in forms.items():
        if every_form:
            is_wanted = MANY in counts or keyword != singular
        else:
            is_wanted = MANY in counts and keyword != singular
        if counts and is_wanted:
            yield fields["msgid_plural"], fields.get(keyword, ""), counts


def read_messages(path: Path, lines: Iterable[str], encoding: str) -> Iterator[Message]:
    """Yield the header and every message that is not obsolete."""
    fault = partial(error_at, path)
    message, keyword, strings, size = Message(), "", list[str](), 0
    for number, line in enumerate(chain(map(str.strip, lines), ["#"]), 1):  # "#" ends a message.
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
            first = message.lines[keyword].start if strings else number - 1
            message.lines[keyword] = range(first, number)
            strings.append(found[2])
            if (size := size + len(found[2].encode())) > MAX_LINE_BYTES:
                raise fault(number, TOO_LONG)
        elif line.startswith("#,"):
            message.flags += re.findall(r"[\w+-]+", line)
            message.lines["#,"] = range(number - 1, number)
        elif line.startswith("#~"):  # Flags above an obsolete message end with it.
            message.flags.clear()
            message.lines.pop("#,", None)
    if message.fields:
        raise fault(message.line, "this message has no msgstr. The file may be cut short.")


def _unescape(text: str, encoding: str) -> str:
    def replace(escape: re.Match[str]) -> str:
        if not escape[1]:
            return _ESCAPED.get(escape[2], escape[0])
        numbers = escape[1].split("\\")[1:]
        data = bytes(int(n[1:], 16) if n[0] == "x" else int(n, 8) for n in numbers)
        return data.decode(encoding, "backslashreplace")

    return _ESCAPE.sub(replace, text)


def plural_rule(field: str) -> tuple[int, Callable[[int], int]] | None:
    """Return the number of forms and a function from count to form, or None for a template."""
    try:
        forms = int(field.partition("nplurals=")[2].partition(";")[0])
        form_of = gettext.c2py(field.partition("plural=")[2].partition(";")[0])
        return (forms, form_of) if all(0 <= form_of(n) < forms < 100 for n in range(200)) else None
    except (ValueError, ArithmeticError, SyntaxError):
        return None


def _language_in_name(path: Path) -> str:
    """Return `de` for de.po and app.de.po."""
    names = path.name.lower().partition(".po")[0].split(".")
    return (len(names[-1].partition("_")[0]) == 2 and short_code(names[-1])) or ""
