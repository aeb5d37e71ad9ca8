"""The lines of a PO file's entries. Some are the programmer's, and some the translator's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.formats.po import Message, read_messages
from nmt_cli.errors import NmtError

OUR_COMMENT = "# nmt: "
# This matches a run of obsolete lines, with the comments above it.
OBSOLETE = re.compile(r"(?m)^(?:#(?!~).*\n)*+(?:#~.*\n?)++")

_ESCAPES = str.maketrans(
    {a: f"\\{b}" for a, b in zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True)}
)


class Entry(NamedTuple):
    message: Message
    span: range  # The entry has these lines of its file, counted from 0.
    comments: list[str]
    sources: list[str]  # These are the lines of msgctxt, msgid and msgid_plural.
    targets: list[str]

    @property
    def identity(self) -> tuple[str | None, str]:
        return self.message.fields.get("msgctxt"), self.message.fields["msgid"]

    @property
    def text(self) -> str:
        return "\n".join(self.comments + self.sources + self.targets)

    @property
    def translations(self) -> dict[str, str]:
        return {key: text for key, text in self.message.fields.items() if key.startswith("msgstr")}

    @property
    def programmers_comments(self) -> list[str]:
        return [line for line in self.comments if line.startswith(("#.", "#:"))]

    @property
    def translators_comments(self) -> list[str]:
        return [line for line in self.comments if not line.startswith(("#.", "#:", "#,", "#|"))]

    @property
    def translators_text(self) -> str:
        """Return what a translator may change: comments, flags, the previous msgid and msgstr."""
        marks = [line for line in self.comments if line.startswith(("#,", "#|"))]
        return "\n".join(self.translators_comments + marks + self.targets)

    @property
    def previous_source(self) -> str:
        """Return the msgid that a fuzzy translation was made for, if msgmerge has noted it."""
        lines = [line[2:] for line in self.comments if line.startswith("#|")]
        with suppress(NmtError):
            for message in read_messages(Path(), [*lines, 'msgstr ""'] if lines else [], "utf-8"):
                return message.fields["msgid"]
        return ""

    @property
    def placeholders(self) -> list[str]:
        """Return the strings that Weblate's flag lists, as in `placeholders:$URL$:"a b"`."""
        value = r""":(?:r?"[^"]*"|r?'[^']*'|[^:,]+)"""
        flag = re.search(rf"[ ,]placeholders((?:{value})+)", self.flags_line(fuzzy=False))
        values = (each[1:] for each in re.findall(value, flag[1] if flag else ""))
        # A value such as r"\d+" is a regular expression, and a file's own could run for ever.
        literals = (each.strip("\"'") for each in values if not each.startswith(('r"', "r'")))
        return list(filter(None, literals))

    def flags_line(self, fuzzy: bool) -> str:
        lines = (line[2:] for line in self.comments if line.startswith("#,"))
        flags = [flag.strip() for line in lines for flag in line.split(",")]
        flags = [flag for flag in flags if flag not in ("", "fuzzy")]
        listed = ", ".join(["fuzzy", *flags] if fuzzy else flags)
        return f"#, {listed}" if listed else ""

    def with_translators_text(self, text: str) -> str:
        """Return the whole entry, with the translator's lines replaced by those of `text`."""
        lines = text.split("\n")
        comments = [line for line in lines if line.lstrip().startswith("#")]
        own = self._replace(comments=comments)
        flag_lines = [line for line in comments if line.startswith("#,")]
        known = {"fuzzy", *re.findall(r"[\w+-]+", " ".join(flag_lines))}
        if not known.issuperset(self.message.flags):
            flag_lines = [self.flags_line(fuzzy="fuzzy" in " ".join(flag_lines))]
        previous = [line for line in comments if line.startswith("#|")]
        above = own.translators_comments + self.programmers_comments + flag_lines + previous
        return "\n".join(above + self.sources + lines[len(comments) :])


def read_entries(path: Path, lines: list[str], encoding: str) -> Iterator[Entry]:
    """Yield the header and every entry that is not obsolete."""
    for message in read_messages(path, lines, encoding):
        targets = [span for key, span in message.lines.items() if key.startswith("msgstr")]
        start = top = message.line - 1
        while top and re.match(r"\s*#(?!~)", lines[top - 1]):
            top -= 1
        middle, end = targets[0].start, targets[-1].stop
        yield Entry(
            message, range(top, end), lines[top:start], lines[start:middle], lines[middle:end]
        )


def revived(block: str, encoding: str) -> list[Entry]:
    """Read a block of obsolete entries as if they were in use. One that is not PO gives none."""
    lines = re.sub(r"(?m)^#~ ?", "", block.replace("#~|", "#|")).split("\n")
    try:
        return list(read_entries(Path(), lines, encoding))
    except NmtError:
        return []


def as_obsolete(entry: Entry) -> str:
    comments = [re.sub(r"^#\|", "#~|", line) for line in entry.translators_text.split("\n")]
    del comments[-len(entry.targets) :]
    return "\n".join(comments + [f"#~ {line}" for line in entry.sources + entry.targets])


def field(keyword: str, text: str) -> str:
    lines = [line.translate(_ESCAPES) for line in re.findall(r".*\n|.+", text)]
    lines = lines if len(lines) == 1 else ["", *lines]
    return f"{keyword} " + "\n".join(f'"{line}"' for line in lines)
