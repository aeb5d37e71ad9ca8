"""The directions that are served, and the model for each."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from nmt_cli.errors import NmtError
from nmt_cli.server.schema import Language
from nmt_cli.text.languages import Languages, base_code, identify, is_group, spelling_among, tag_of
from nmt_cli.translation.translator import Translator

_LIBRETRANSLATE_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}  # Older clients send these.
_MAX_LISTED = 12  # A message names at most this many codes.


class Model(NamedTuple):
    translator: Translator
    langs: Languages  # These are the model's own codes. `source` and `target` are the API's.
    source: str
    target: str


class Models:
    def __init__(self, translators: Iterable[Translator]) -> None:
        """If two translators have the same direction, the first serves it."""
        self._by_source: dict[str, dict[str, Model]] = {}  # The inner key is the target.
        for translator in translators:
            directions = translator.directions
            sources, targets = (_tags(codes) for codes in zip(*directions, strict=True))
            for langs in directions:
                source, target = sources[langs.source], targets[langs.target]
                model = Model(translator, langs, source, target)
                self._by_source.setdefault(source, {}).setdefault(target, model)
        targets_of = {source: list(targets) for source, targets in self._by_source.items()}
        # A language that is only a target is listed too: Weblate reads nothing but the codes.
        codes = dict.fromkeys([*targets_of, *(t for each in targets_of.values() for t in each)])
        self.languages = {c: Language(c, _name(c), targets_of.get(c, [])) for c in codes}

    def summary(self) -> str:
        pairs = [f"{s}→{t}" for s, targets in self._by_source.items() for t in targets]
        return ", ".join(pairs) if len(pairs) <= _MAX_LISTED else f"{len(pairs):,} directions"

    def find(self, source: str, target: str) -> Model | None:
        """Return None for a language into itself, where LibreTranslate gives the text back."""
        known = self.only_source(target) if source == "auto" else _among(source, self._by_source)
        if known and (into := _among(target, self._by_source[known])):
            return self._by_source[known][into]
        if source == target and _among(source, self.languages):
            return None
        for group in filter(is_group, self._by_source):  # OPUS-MT's mul takes any source.
            if tag_of(source) and (into := _among(target, self._by_source[group])):
                model = self._by_source[group][into]
                return model._replace(langs=Languages(base_code(source), model.langs.target))
        if not known:
            raise NmtError(f"{source} is not supported. source may be {_list(self._by_source)}.")
        targets = _list(self._by_source[known])
        raise NmtError(f"{target} is not supported from {known}. target may be {targets}.")

    def only_source(self, target: str | None = None) -> str:
        sources = list(self._by_source)
        if target and len(sources) > 1:
            into = _among(target, self.languages)
            sources = [source for source in sources if into in self._by_source[source]]
            if not sources:
                raise NmtError(f"{target} is not supported as a target. /languages lists them.")
        if len(sources) > 1:
            raise NmtError(f"This server detects no languages. Send source as {_list(sources)}.")
        return sources[0]


def _tags(codes: Iterable[str]) -> dict[str, str]:
    """Map a model's codes to the API's tags. Codes that would share a tag stay as they are."""
    tags = {code: tag_of(code) or code for code in set(codes)}
    counts = Counter(tags.values())
    return {code: tag if counts[tag] == 1 else code for code, tag in tags.items()}


def _name(code: str) -> str:
    return language.display_name() if (language := identify(code)) and language.is_valid() else code


def _among(spelling: str, codes: Iterable[str]) -> str | None:
    if spelling in codes:
        return spelling
    return spelling_among(_LIBRETRANSLATE_CODES.get(spelling, spelling), codes)


def _list(codes: Iterable[str]) -> str:
    *others, last = codes
    if len(others) >= _MAX_LISTED:
        return f"{', '.join(others[:_MAX_LISTED])} or another of /languages"
    return f"{', '.join(others)} or {last}" if others else last
