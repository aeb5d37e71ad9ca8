"""Catalogues of strings in JSON. The values are translated, and nothing else is touched."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

from nmt_cli.documents.formats import icu
from nmt_cli.documents.formats.messages import in_order, message_pieces, remembered
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import SplicedDocument, Unit
from nmt_cli.text.pieces import written
from nmt_cli.text.words import Range

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[{}\[\],]|[\w.+-]++')
# A value that is the name of a key or a file, a colour, or a path.
_NAME = re.compile(r"(?=.*?\w[_.]\w)[\w./-]++|#[0-9a-fA-F]{3,8}|\.*+/\S+", re.ASCII)
_MESSAGES = ("message", "defaultMessage")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_MAX_DEPTH = 100

Keys = tuple[str | int, ...]


class Document(SplicedDocument):
    is_catalogue = True

    def __init__(self, source: Source) -> None:
        self._text, self._language = Text(source), source.language
        super().__init__(self._text)
        try:
            self._has_notes = _has_notes(json.loads(self._text.text, parse_int=str))
        except json.JSONDecodeError as error:
            raise self._text.fault(error.lineno, f"this is not JSON ({error.msg}).") from None
        except RecursionError:
            self._has_notes = False  # It is too deep, as the next step says.
        # Only a plural or a select shows that an apostrophe is ICU's syntax.
        self._is_icu = bool(icu.CHOICE.search(self._text.text))
        self._members = dict[Keys, Range]()  # Each range starts after a comma or a bracket.
        self._containers = dict[Keys, re.Match[str]]()  # Each has its closing bracket here.
        self._keys = dict[Unit, Keys]()
        self._additions = dict[Keys, str]()  # Only an earlier translation has these members.
        for keys, token in self._values():
            self._add_value(keys, token)

    def follow(self, earlier: Self, added: Sequence[Unit], gone: Sequence[Unit]) -> None:
        for keys in map(earlier._keys.__getitem__, added):
            depth = next((n for n in range(len(keys)) if keys[: n + 1] not in self._members), 0)
            member, parent = keys[: depth + 1], self._containers.get(keys[:depth])
            if parent and parent[0] == earlier._containers[keys[:depth]][0]:
                self._additions[member] = earlier._text.cut(*earlier._members[member])
        self._additions = {k: text for k, text in self._additions.items() if k not in self._members}

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        edits = list(self._edits(texts, self.gaps))
        ends = {keys[:-1]: end for keys, (_, end) in self._members.items()}
        for keys, member in self._additions.items():
            comma = "," if keys[:-1] in ends else ""
            end = ends.setdefault(keys[:-1], self._containers[keys[:-1]].start())
            edits.append((end, end, comma + member))
        return self._text.write(edits)

    def _add_value(self, keys: Keys, token: re.Match[str]) -> None:
        old, place = token[0], ".".join(map(str, keys))
        value = json.loads(old) if old.startswith('"') else old
        if _HALF_CHARACTER.search(place + value):
            return  # No encoding can write it.

        def translated(translate: Translate) -> str:
            new = value
            if keys == ("@@locale",):
                new = self._language.replace("-", "_") or value
            elif value != old and self._is_message(keys) and not _NAME.fullmatch(value):
                new = self._translated(value, translate, place)
            escapes = "\\u" in old and old.isascii()
            return old if new == value else json.dumps(new, ensure_ascii=escapes)

        self._add(*token.span(), unit := Unit(place, place, value, old, value, translated))
        self._keys[unit] = keys

    def _translated(self, message: str, translate: Translate, place: str) -> str:
        if new := remembered(message, translate, place):
            return new
        if self._is_icu and (in_icu := icu.translated([message], self._language, translate, place)):
            return in_icu
        segment = translate(message_pieces(message), place)
        if not segment.changed:
            return message
        # In l'{name}, ICU would take the apostrophe for the start of a quotation.
        new = written(in_order(segment))
        return new if "'{" in message else new.replace("'{", "’{")

    def _is_message(self, keys: Keys) -> bool:
        """ARB keeps its notes under keys that start with @."""
        if self._has_notes:
            return len(keys) == 2 and keys[1] in _MESSAGES
        return not any(str(key).startswith(("@", "$schema")) for key in keys)

    def _values(self) -> Iterator[tuple[Keys, re.Match[str]]]:
        """Yield each scalar, and note each member's range. The json module gives no positions."""
        keys, starts = list[str | int](), list[int]()
        for token in _TOKEN.finditer(self._text.text):
            if token[0] in "{[":
                keys.append("" if token[0] == "{" else 0)
                starts.append(token.end())
                if len(keys) > _MAX_DEPTH:
                    line = self._text.line(token.start())
                    raise self._text.fault(line, f"it is nested over {_MAX_DEPTH} deep.")
            elif token[0] == ",":
                keys[-1:] = [key + 1 if isinstance(key, int) else key for key in keys[-1:]]
                starts[-1:] = [token.end()]
            elif token[2]:
                keys[-1:] = [json.loads(token[1])]
            else:
                if token[0] in "}]":
                    del keys[-1:], starts[-1:]
                    self._containers[tuple(keys)] = token
                else:
                    yield tuple(keys), token
                if keys:
                    self._members[tuple(keys)] = starts[-1], token.end()


def _has_notes(root: Any) -> bool:
    """Tell whether each message has notes for translators, as in Chrome and FormatJS."""
    known = {*_MESSAGES, "description", "placeholders"}
    return isinstance(root, dict) and all(
        isinstance(entry, dict) and entry.keys() <= known and entry.keys() & set(_MESSAGES)
        for entry in root.values()
    )
