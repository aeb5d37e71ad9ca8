"""Xcode's string catalogs. One file holds every language, so a translation adds one to it."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import msgspec
from msgspec import Struct

from nmt_cli.documents import units
from nmt_cli.documents.formats import messages, plurals
from nmt_cli.documents.formats.catalogues.json_layout import respelled
from nmt_cli.documents.formats.messages.syntaxes import printf_syntax
from nmt_cli.documents.languages import apple_locale, is_like, tag_of
from nmt_cli.documents.segments import Recorder, Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import END_OF_PART, Unit, part_digest
from nmt_cli.errors import NmtError

Json = dict[str, Any]
TranslateValue = Callable[[str, int | None], str]  # It takes a message, and a plural form's count.

_MAX_DEPTH = 100


class _Text(Struct):
    value: str = ""
    values: list[str] = []  # An app's shortcut has several phrases.
    state: str = ""


class _Localization(Struct, rename="camel"):
    string_unit: _Text | None = None
    string_set: _Text | None = None
    variations: dict[str, dict[str, "_Localization"]] = {}
    substitutions: dict[str, "_Localization"] = {}


class _Entry(Struct):
    localizations: dict[str, _Localization] = {}


class _Catalog(Struct, rename="camel"):
    """The shape that a file must have. Its other members are kept, whatever they are."""

    source_language: str
    strings: dict[str, _Entry]


class Document(units.Document):
    """A unit's text is a string's localization in the target language, as JSON on one line."""

    is_catalogue = True
    has_own_parts = True  # Its other languages may be people's work.

    def __init__(self, source: Source) -> None:
        self._text, self._languages = Text(source), source.languages
        self._known_parts = source.known_parts
        try:
            self._root: Json = msgspec.json.decode(self._text.text)
            _check_depth(self._root)
            self._source_language = msgspec.convert(self._root, _Catalog).source_language
        except (msgspec.DecodeError, RecursionError) as error:
            raise NmtError(f"{source.path} is not a string catalog of Xcode's: {error}") from None
        self._language = apple_locale(source.languages.target) or "und"
        stated, languages = self._source_language, source.languages
        is_other = tag_of(languages.source) and not is_like(stated, languages.source)
        if is_other or stated == self._language:
            cause = f"its sourceLanguage is {stated}, but the model translates {languages}"
            raise NmtError(f"{source.path}: {cause}. Use another model.")
        self._strings: dict[str, Json] = self._root["strings"]
        self._keys = [key for key in self._strings if self._is_unit(key, bool(source.known_texts))]
        self.units = [self._unit(key, keep=True) for key in self._keys]
        self.gaps = self._gaps()

    @property
    def encoding(self) -> str:
        return self._text.encoding

    def follow(self, earlier: Self, added: Sequence[Unit], gone: Sequence[Unit]) -> None:
        """Keep the earlier translation's other languages, and whatever else people have added."""
        if earlier._text.path.resolve() == self._text.path.resolve():
            # The record tells which of the file's own translations are still good.
            self.units = [self._unit(key, keep=False) for key in self._keys]
            return
        self._known_parts = earlier._known_parts
        recorded = {unit.key for unit in earlier.units} - {unit.key for unit in added}
        strings = dict(self._strings)
        for key, theirs in earlier._strings.items():
            own = self._added_members(key, theirs)
            languages = own.pop("localizations")
            if key in recorded:  # Its unit is written, or else its wording stays on record.
                languages.pop(self._language, None)
            if key in strings:
                languages.pop(self._source_language, None)
                strings[key] = _with_languages(_updated(strings[key], own), languages)
            elif own or languages.keys() - {self._source_language}:
                source = theirs.get("localizations", {}).get(self._source_language)
                languages |= {self._source_language: source} if source else {}
                rest = {name: value for name, value in theirs.items() if name != "localizations"}
                strings[key] = _with_languages(rest, languages)
        self._strings = strings

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        strings = dict(self._strings)
        for key, text in zip(self._keys, texts, strict=True):
            if text:
                strings[key] = _with_languages(strings[key], {self._language: json.loads(text)})
        new = respelled(self._text.text, self._root, self._root | {"strings": strings})
        return self._text.write([(0, self._text.size, new)])

    def _is_unit(self, key: str, is_output: bool) -> bool:
        """In an output, a missing translation is no unit, so that it is written again."""
        entry = self._strings[key]
        if _values(self._target(key)):
            return True
        is_wanted = entry.get("shouldTranslate", True) and entry.get("extractionState") != "stale"
        return bool(is_wanted and _values(self._source(key))) and not is_output

    def _source(self, key: str) -> Json:
        """Return the localization that is translated. Most strings have only their key."""
        own = self._strings[key].get("localizations", {}).get(self._source_language)
        return own or {"stringUnit": {"state": "", "value": key}}

    def _target(self, key: str) -> Json:
        """Return the translation, unless it is only a copy that waits to be translated."""
        target: Json = self._strings[key].get("localizations", {}).get(self._language, {})
        is_new = all(text.get("state") == "new" for text in _texts(target))
        return {} if is_new and _values(target) in ("", _values(self._source(key))) else target

    def _unit(self, key: str, keep: bool) -> Unit:
        """With `keep`, a translation that the file has is copied, and not made again."""
        source, target = self._source(key), self._target(key)
        text, wording = _on_one_line(target) if target else "", _values(target)
        is_kept, translated = keep and bool(wording), partial(self._translated, key, source)
        return Unit(
            place=key,
            key=key,
            source=_values(source),
            text=text,
            wording=wording,
            translate=(lambda _: text) if is_kept else translated,
            retranslate=translated,
            state=" ".join(each.get("state", "") for each in _texts(target)),
            pending=not is_kept,
        )

    def _translated(self, key: str, source: Json, translate: Translate) -> str:
        recorder = Recorder(translate)
        target = self._localized(source, None, partial(self._message, key, recorder))
        for text in _texts(target):
            text["state"] = "translated" if recorder.origin == "person" else "needs_review"
        return _on_one_line(target)

    def _localized(self, source: Json, count: int | None, translate: TranslateValue) -> Json:
        target = dict(source)
        if unit := source.get("stringUnit"):
            target["stringUnit"] = {"state": "", "value": translate(unit.get("value", ""), count)}
        if phrases := source.get("stringSet"):
            values = [translate(value, count) for value in phrases.get("values", [])]
            target["stringSet"] = {"state": "", "values": values}
        if substitutions := source.get("substitutions"):
            target["substitutions"] = {
                name: self._localized(each, None, translate) for name, each in substitutions.items()
            }
        if variations := source.get("variations"):
            target["variations"] = {
                kind: self._translated_variations(kind, cases, count, translate)
                for kind, cases in variations.items()
            }
        return target

    def _translated_variations(
        self, kind: str, cases: Json, count: int | None, translate: TranslateValue
    ) -> Json:
        """Translate the variations for devices, or make those of the target's plural forms."""
        forms = {name: plurals.Form(name, count) for name in cases}
        if kind == "plural" and "other" in cases:
            texts = {name: _values(case) for name, case in cases.items()}
            # Apple's systems use `zero` for 0 in every language.
            zero = {"zero": plurals.Form("zero", None)} if "zero" in cases else {}
            forms = zero | (plurals.forms(self._languages, texts) or forms)
        return {
            name: self._localized(cases[form.source], form.sample, translate)
            for name, form in sorted(forms.items())
        }

    def _message(self, key: str, translate: Translate, value: str, count: int | None) -> str:
        dialect = messages.Dialect(self._languages, printf_syntax(value, "apple"))
        return messages.translated([value], dialect, translate, key, count) or value

    def _gaps(self) -> list[str]:
        """List each string's members, so that a later run can tell which ones a person added."""
        gaps, keys = [list[str]()], set(self._keys)
        for key, entry in self._strings.items():
            members = [item for item in entry.items() if item[0] != "localizations"]
            members += entry.get("localizations", {}).items()
            gaps[-1] += (_part(key, *member) + END_OF_PART for member in members)
            if key in keys:
                gaps.append([])
        return list(map("".join, gaps))

    def _added_members(self, key: str, theirs: Json) -> Json:
        """Return the members and the localizations that an earlier source did not give a string."""

        def own(members: Json) -> Json:
            return {
                name: value
                for name, value in members.items()
                if part_digest(_part(key, name, value)) not in self._known_parts
            }

        return own(theirs) | {"localizations": own(theirs.get("localizations", {}))}


def _texts(localization: Json) -> Iterator[Json]:
    """Yield each `stringUnit` and `stringSet` of a localization, in the order of their keys."""
    yield from filter(None, map(localization.get, ("stringUnit", "stringSet")))
    variations = (cases for _, cases in sorted(localization.get("variations", {}).items()))
    for cases in (localization.get("substitutions", {}), *variations):
        for name in sorted(cases):
            yield from _texts(cases[name])


def _values(localization: Json) -> str:
    values = (text.get("values") or [text.get("value", "")] for text in _texts(localization))
    return "\n".join(value for each in values for value in each if value)


def _with_languages(entry: Json, languages: Json) -> Json:
    if not languages:
        return entry
    return _updated(entry, {"localizations": _updated(entry.get("localizations", {}), languages)})


def _updated(members: Json, new: Json) -> Json:
    """Merge two objects. Keep the keys sorted if they were, as Xcode writes them."""
    merged = members | new
    return dict(sorted(merged.items())) if list(members) == sorted(members) else merged


def _part(key: str, name: str, value: Any) -> str:
    """Spell a string's member as a part of a gap. Escape spaces, which its digest ignores."""
    return json.dumps([key, name, value], sort_keys=True).replace(" ", r"\u0020")


def _on_one_line(localization: Json) -> str:
    return json.dumps(localization, ensure_ascii=False)


def _check_depth(value: Any, depth: int = 0) -> None:
    if depth > _MAX_DEPTH:
        raise RecursionError(f"it is nested over {_MAX_DEPTH} deep.")
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _check_depth(child, depth + 1)
