"""Reads YAML with its positions, and spells a string so that every reader takes it for one."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from nmt_cli.errors import LineError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MAX_DEPTH = 100
_STRING_TAG = "tag:yaml.org,2002:str"
# Ruby or another version of YAML reads these as booleans, numbers or symbols, unlike PyYAML.
_NOT_A_STRING = re.compile(r"(?i)[yn]|yes|no|on|off|true|false|null|:\S++|[-+\d.,_e]++|0o\d++")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_MIN_WIDTH = 40


class Node(NamedTuple):
    """A document, a collection, a scalar or an alias. An alias is never expanded."""

    event: Any
    end: int
    children: list["Node"]  # In a mapping, keys and values alternate.

    @property
    def start(self) -> int:
        return int(self.event.start_mark.index)

    @property
    def is_collection(self) -> bool:
        return isinstance(self.event, yaml.CollectionStartEvent)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def value(self) -> str:
        if isinstance(self.event, yaml.AliasEvent):
            return f"*{self.event.anchor}"
        return "" if self.is_collection else str(self.event.value)

    @property
    def is_string(self) -> bool:
        if not isinstance(self.event, yaml.ScalarEvent):
            return False
        if self.event.tag or self.event.style:
            return self.event.tag in (None, "!", _STRING_TAG)
        return _is_plain_string(self.value)


class Slot(NamedTuple):
    """The surroundings of a scalar, on which its spelling depends."""

    indent: int  # This is its key's column.
    is_flow: bool  # It lies inside brackets.
    closing: str = ""  # This comment follows the scalar on its line.

    def read(self, text: str) -> str | None:
        """Return what a scalar's text means here, or None if it would be anything else."""
        entry = f"k: {text}{self.closing}\n"
        try:
            (document,) = parse(f"{{{entry}}}" if self.is_flow else " " * self.indent + entry)
            _, node = document.children[0].children
        except (LineError, ValueError):
            return None
        return None if node.is_collection else node.value

    def spell(self, value: str, old: str) -> str:
        """Write a string in the style of `old`, or else in double quotes."""
        if old.startswith(("|", ">")):
            text = _block(value, old)
        elif old.startswith("'"):
            text = "'" + value.replace("'", "''") + "'"
        elif not old.startswith('"') and _is_plain_string(value):
            text = value
        else:
            return quoted(value)
        read = self.read(text)
        if read and old.startswith(("|", ">")) and read.rstrip() == value.rstrip():
            return text
        return text if read == value and not text.startswith("*") else quoted(value)

    def fit(self, text: str) -> str:
        """Respell a text that was written for other surroundings, if it would change here."""
        if not (self.is_flow or "\n" in text):
            return text
        value = Slot(0, is_flow=False).read(text)
        return text if value is None or self.read(text) == value else quoted(value)


def parse(text: str) -> list[Node]:
    """Return the documents."""
    events = yaml.parse(text, _LOADER)
    try:
        return _node(next(events), events, -2).children
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        raise LineError(line, f"this is not YAML ({error.problem}).") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(max(error.character, 0))), 0))
        raise LineError(line, f"this is not YAML ({error.reason}).") from None


def quoted(value: str) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _node(event: Any, events: Iterator[Any], depth: int) -> Node:
    if isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
        return Node(event, event.end_mark.index, [])  # type: ignore[union-attr]
    if depth >= _MAX_DEPTH:
        raise LineError(event.start_mark.line, f"it is nested over {_MAX_DEPTH} deep.")
    children = list[Node]()
    ends = yaml.CollectionEndEvent, yaml.DocumentEndEvent, yaml.StreamEndEvent
    for child in events:
        if isinstance(child, ends):
            break
        children.append(_node(child, events, depth + 1))
    return Node(event, child.end_mark.index, children)


def _is_plain_string(value: str) -> bool:
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, value, (True, False))  # type: ignore[no-untyped-call]
    return tag == _STRING_TAG and not _NOT_A_STRING.fullmatch(value)


def _block(value: str, old: str) -> str:
    """Write a block with the header, indent and width of `old`."""
    header, *old_lines = old.split("\n")
    indent = next((line.removesuffix(line.lstrip()) for line in old_lines if line.strip()), "")
    lines = value.rstrip(" \t\n").split("\n")
    if header.startswith(">"):  # There, a blank line stands for a line break.
        width = max(_MIN_WIDTH, *(len(line.strip()) for line in old.split("\n")))
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [part for line in lines for part in (*wrapper.wrap(line), "")][:-1]
    return "\n".join([header, *(line and indent + line for line in lines)])
