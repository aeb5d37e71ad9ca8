"""Catalogues of strings in JSON. The values are translated, and nothing else is touched."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

from nmt_cli.documents.formats import messages, plurals
from nmt_cli.documents.formats.messages.icu import CHOICE
from nmt_cli.documents.formats.messages.syntaxes import Syntax
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import SplicedDocument, Unit
from nmt_cli.text.words import Range

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[{}\[\],]|[\w.+-]++')
# Such a value is the name of a key, a file or a variable, or it is a colour or a path.
_NAME = re.compile(
    r"(?=.*?\w[_.]\w)[\w./-]++|[a-z]{2,}+(?:[A-Z][a-z]++)++|#[0-9a-fA-F]{3,8}|\.*+/\S+", re.ASCII
)
# Under such a key, written in snake case, a single word in small letters is for the program.
_SETTING = re.compile(
    r"(?:\w+_)?(?:align|alignment|icons?|variant|layout|placement|id|slug|class|component)"
    r"(?:_name)?|(?:(?:input|field|button|content|data|text|background|font)_)?"
    r"(?:type|kind|colou?r|size|style|weight)"
    r"|key|action|method|mode|position|direction|orientation|theme|target|rel|role|severity"
    r"|format|locale|lang|dir|href|src|url|route|event"
)
_KEYWORD = re.compile(r"[a-z][a-z\d:-]*+")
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
            self._has_notes = False  # `_values` refuses the file, and names the line.
        # Only a plural or a select shows that an apostrophe is ICU's syntax.
        syntax = Syntax(is_icu=bool(CHOICE.search(self._text.text)))
        self._dialect = messages.Dialect(source.languages, syntax)
        self._members = dict[Keys, Range]()  # Each range starts after a comma or a bracket.
        self._containers = dict[Keys, re.Match[str]]()  # Each has its closing bracket here.
        self._keys = dict[Unit, Keys]()
        self._additions = dict[Keys, str]()  # Only an earlier translation has these members.
        self._new_keys = dict[int, str]()  # The file lacks these units, which are plural forms.
        values = list(self._values())
        self._strings = {keys: token for keys, token in values if token[0].startswith('"')}
        for keys, token in values:
            self._add_value(keys, token)

    def follow(self, earlier: Self, added: Sequence[Unit], gone: Sequence[Unit]) -> None:
        """Keep the members that only the earlier translation has."""
        for keys in (earlier._keys[unit] for unit in added if unit.text):
            depth = next((n for n in range(len(keys)) if keys[: n + 1] not in self._members), 0)
            member, parent = keys[: depth + 1], self._containers.get(keys[:depth])
            if parent and parent[0] == earlier._containers[keys[:depth]][0]:
                self._additions[member] = earlier._text.cut(*earlier._members[member])
        self._additions = {k: text for k, text in self._additions.items() if k not in self._members}

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        texts = [
            f"{self._new_keys[index]}{text}," if text and index in self._new_keys else text
            for index, text in enumerate(texts)
        ]
        edits = list(self._edits(texts, self.gaps))
        ends = {keys[:-1]: end for keys, (_, end) in self._members.items()}
        for keys, member in self._additions.items():
            comma = "," if keys[:-1] in ends else ""
            end = ends.setdefault(keys[:-1], self._containers[keys[:-1]].start())
            edits.append((end, end, comma + member))
        return self._text.write(edits)

    def _add_value(self, keys: Keys, token: re.Match[str]) -> None:
        """Add a value's unit, and before a general plural the forms that the file lacks."""
        if _HALF_CHARACTER.search(_place(keys) + _decoded(token[0])):
            return  # No encoding can write it.
        forms = self._plural_forms(keys) if self._strings.get(keys) is token else {}
        for new in forms if _place(keys).endswith("other") else ():
            if new not in self._members:
                start, _ = self._members[keys]
                before, _, rest = self._text.cut(start, token.start()).partition('"')
                key = json.dumps(new[-1], ensure_ascii=False)
                self._new_keys[len(self.units)] = before + key + rest.rpartition('"')[2]
                self._add(start, start, self._unit(new, "", *forms[new]))
        self._add(*token.span(), self._unit(keys, token[0], *forms.get(keys, (token[0], None))))

    def _unit(self, keys: Keys, old: str, source: str, count: int | None) -> Unit:
        """Make the unit whose text is `old`, and which translates the JSON value `source`."""
        place, value = _place(keys), _decoded(source)

        def translated(translate: Translate) -> str:
            new = value
            if keys == ("@@locale",):
                new = self._language.replace("-", "_") or value
            elif value != source and self._is_message(keys) and not is_identifier(keys, value):
                new = messages.translated([value], self._dialect, translate, place, count) or value
                if "'{" not in value and not self._dialect.syntax.is_icu:
                    new = new.replace("'{", "’{")  # In l'{name}, ICU would see a quotation.
            escapes = "\\u" in source and source.isascii()
            return source if new == value else json.dumps(new, ensure_ascii=escapes)

        unit = Unit(place, place, value, old, _decoded(old), translated)
        self._keys[unit] = keys
        return unit

    def _plural_forms(self, keys: Keys) -> dict[Keys, tuple[str, int | None]]:
        """If a key such as `file_one` or `one` is a plural's, return all the target's forms of it.

        Each has the JSON value that it translates, and a count that takes it.
        """
        prefix, underscore, category = str(keys[-1] if keys else "").rpartition("_")
        if category not in plurals.CATEGORIES or not self._is_message(keys):
            return {}
        keys_of = {name: (*keys[:-1], prefix + underscore + name) for name in plurals.CATEGORIES}
        texts = {name: self._strings[at][0] for name, at in keys_of.items() if at in self._strings}
        if "other" not in texts or _HALF_CHARACTER.search("".join(map(_decoded, texts.values()))):
            return {}
        if "one" not in texts and not re.search(r"\{ ?count\b", texts["other"]):
            return {}  # A key such as `gender_other` is no plural.
        forms = plurals.forms(self._dialect.languages, texts, prefix.endswith("_ordinal"))
        return {keys_of[name]: (texts[form.source], form.sample) for name, form in forms.items()}

    def _is_message(self, keys: Keys) -> bool:
        """Tell a message from a note for translators. ARB's notes have keys that start with @."""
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


def _place(keys: Keys) -> str:
    return ".".join(map(str, keys))


def _decoded(scalar: str) -> str:
    return str(json.loads(scalar)) if scalar.startswith('"') else scalar


def is_identifier(keys: Keys, value: str) -> bool:
    """Tell whether a value is for the program. One that repeats its key is that key's label."""
    if _NAME.fullmatch(value):
        return True
    if not _KEYWORD.fullmatch(value):
        return False
    key = next((key for key in reversed(keys) if isinstance(key, str)), "")
    key = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", key).lower()
    return bool(_SETTING.fullmatch(key)) and value not in key.split("_")


def _has_notes(root: Any) -> bool:
    """Tell whether each message has notes for translators, as in Chrome and FormatJS."""
    known = {*_MESSAGES, "description", "placeholders"}
    return isinstance(root, dict) and all(
        isinstance(entry, dict) and entry.keys() <= known and entry.keys() & set(_MESSAGES)
        for entry in root.values()
    )
