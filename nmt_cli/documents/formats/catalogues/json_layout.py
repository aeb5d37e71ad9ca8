"""Changing the values of a JSON text, while all else keeps its spelling."""

import json
import re
from typing import Any, NamedTuple

_PUNCTUATION = re.compile(r"[\s,:]*+")


def respelled(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """Write `new` in the layout of `text`, whose value `old` has at least one member."""
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    return text[:start] + _Layout(text).spell(new, old, start, end, 0) + text[end:]


class _Member(NamedTuple):
    start: int  # Its key starts here.
    value_start: int
    end: int


class _Layout:
    def __init__(self, text: str) -> None:
        self._text, self._decoder = text, json.JSONDecoder()
        first = re.match(r'\s*+\{(\s*+)"(?:[^"\\]++|\\.)*+"(\s*+:\s*+)', text)
        assert first
        _, line_break, indent = first[1].rpartition("\n")
        self._indent, self._colon = indent if line_break else None, first[2]

    def spell(self, new: Any, old: Any, start: int, end: int, depth: int) -> str:
        """Spell `new` in place of `old`, which lies from `start` to `end`."""
        if new == old:
            return self._text[start:end]
        if not (new and isinstance(new, dict) and isinstance(old, dict)):
            return self._dumped(new, depth)
        members, texts = self._members(start), list[str]()
        for key, value in new.items():
            if own := members.get(key):
                text = self.spell(value, old[key], own.value_start, own.end, depth + 1)
                texts.append(self._text[own.start : own.value_start] + text)
            else:
                texts.append(self._dumped(key, 0) + self._colon + self._dumped(value, depth + 1))
        inner = self._line(depth + 1)
        return "{" + inner + f",{inner}".join(texts) + self._line(depth) + "}"

    def _dumped(self, value: Any, depth: int) -> str:
        separators = ",", self._colon
        text = json.dumps(value, ensure_ascii=False, indent=self._indent, separators=separators)
        return text.replace("\n", self._line(depth))

    def _line(self, depth: int) -> str:
        return "" if self._indent is None else "\n" + self._indent * depth

    def _members(self, start: int) -> dict[str, _Member]:
        members, at = dict[str, _Member](), self._skip(start + 1)
        while self._text[at] != "}":
            key, key_end = self._decoder.raw_decode(self._text, at)
            _, end = self._decoder.raw_decode(self._text, self._skip(key_end))
            members[key] = _Member(at, self._skip(key_end), end)
            at = self._skip(end)
        return members

    def _skip(self, at: int) -> int:
        found = _PUNCTUATION.match(self._text, at)
        assert found
        return found.end()
