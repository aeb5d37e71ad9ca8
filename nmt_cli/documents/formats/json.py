"""Catalogues of strings in JSON. The values are translated, and nothing else is touched."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nmt_cli.documents.formats import icu
from nmt_cli.documents.formats.messages import in_order, message_pieces, remembered
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Edit, Text
from nmt_cli.text.pieces import written

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[{}\[\],]')
# A value that is the name of a key or a file, a colour, or a path.
_NAME = re.compile(r"(?=.*?\w[_.]\w)[\w./-]++|#[0-9a-fA-F]{3,8}|\.*+/\S+", re.ASCII)
_MESSAGES = ("message", "defaultMessage")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_MAX_DEPTH = 100

Keys = list[str | int]


class Document:
    def __init__(self, source: Source) -> None:
        self._text, self._language = Text(source), source.language
        try:
            self._has_notes = _has_notes(json.loads(self._text.text, parse_int=str))
        except json.JSONDecodeError as error:
            raise self._text.fault(error.lineno, f"this is not JSON ({error.msg}).") from None
        except RecursionError:
            self._has_notes = False  # It is too deep, as the next step says.
        self._strings = list(self._find_strings())
        # Only then is an apostrophe known to be syntax.
        self._is_icu = bool(icu.CHOICE.search(self._text.text))

    def write(self, translate: Translate) -> bytes:
        edits = list[Edit]()
        for keys, token in self._strings:
            value = new = json.loads(token[0])
            if _HALF_CHARACTER.search(value):
                continue  # No encoding can write it.
            if keys == ["@@locale"]:
                new = self._language.replace("-", "_") or value
            elif self._is_message(keys) and not _NAME.fullmatch(value):
                new = self._translated(value, translate, ".".join(map(str, keys)))
            if new != value:
                escapes = "\\u" in token[0] and token[0].isascii()
                edits.append((*token.span(), json.dumps(new, ensure_ascii=escapes)))
        return self._text.write(edits)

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

    def _find_strings(self) -> Iterator[tuple[Keys, re.Match[str]]]:
        """The values. The json module gives no positions, and forgets a key that is repeated."""
        keys: Keys = []
        for token in _TOKEN.finditer(self._text.text):
            if token[0] in "{[":
                keys.append("" if token[0] == "{" else 0)
                if len(keys) > _MAX_DEPTH:
                    line = self._text.line(token.start())
                    raise self._text.fault(line, f"it is nested over {_MAX_DEPTH} deep.")
            elif token[0] in "}]":
                del keys[-1:]
            elif token[0] == ",":
                keys[-1:] = [key + 1 if isinstance(key, int) else key for key in keys[-1:]]
            elif token[2]:
                keys[-1:] = [token[1][1:-1]]
            else:
                yield list(keys), token


def _has_notes(root: Any) -> bool:
    """Whether each entry is a message with notes for translators, as in Chrome and FormatJS."""
    known = {*_MESSAGES, "description", "placeholders"}
    return isinstance(root, dict) and all(
        isinstance(entry, dict) and entry.keys() <= known and entry.keys() & set(_MESSAGES)
        for entry in root.values()
    )
