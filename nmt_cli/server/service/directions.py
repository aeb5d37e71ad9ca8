"""The directions that are served, in the tags that clients use, and the language of a text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

from nmt_cli.errors import NmtError, option
from nmt_cli.routing.detecting import CONFIDENT
from nmt_cli.routing.network import ENGLISH, Reach
from nmt_cli.routing.router import Router
from nmt_cli.server.refusals import RefusalError
from nmt_cli.text.detection import UNKNOWN, Detection, Detector
from nmt_cli.text.languages import (
    AUTO,
    Languages,
    base_code,
    identify,
    is_group,
    likeness,
    spelling_among,
    tag_of,
)

_LIBRETRANSLATE_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}  # Older clients send these.
_WIDELY_USED = "ar de en es fr ja pt ru zh"
_MAX_LISTED = 12  # A message names at most this many codes.


class Directions:
    def __init__(self, router: Router, only: Languages | None = None) -> None:
        """`only` is the one direction to serve. It also names a model's src and tgt."""
        self.router = router
        reaches = router.directions
        if only:
            if only.source == AUTO:
                raise NmtError(f"Each request may ask for auto. Leave out {option('langs')}.")
            router.route(only)  # A direction that no model has is refused now.
            source, target = (tag_of(code) or code for code in only)
            reaches = [Reach((source,), (target,))]
        # A source may be among its own targets, as the sources of one model share their list.
        self.targets_of = {code: each.targets for each in reaches for code in each.sources}
        self.targets = list(dict.fromkeys(code for each in reaches for code in each.targets))
        self.codes = list(dict.fromkeys([*self.targets_of, *self.targets]))
        self.monolingual = router.monolingual
        copies = [code for code, own in self.targets_of.items() if code in own]
        self.count = sum(map(len, self.targets_of.values())) - len(set(copies) - self.monolingual)
        self._preferred = self.codes if only else router.languages
        # Matching a spelling against 400 codes takes longer than a short sentence's translation.
        self._find = lru_cache(1024)(self._search)
        default = None if only else router.default
        self.default = (default and self._find(*default)) or next(self.pairs())

    def summary(self) -> str:
        if self.count > _MAX_LISTED:
            return f"{self.count:,} directions"
        return ", ".join(f"{source}→{target}" for source, target in self.pairs())

    def pairs(self) -> Iterator[Languages]:
        """Yield every direction, those from English first."""
        for source in sorted(self.targets_of, key=lambda code: code != ENGLISH):
            for target in self.targets_of[source]:
                if self.translates(source, target):
                    yield Languages(source, target)

    def translates(self, source: str, target: str) -> bool:
        """Tell whether one of a source's listed targets needs a model, as another language does."""
        return source != target or source in self.monolingual

    def abridged(self) -> dict[str, tuple[tuple[str, ...], str | None]]:
        """Map each source to the targets to list, and to the source that lists the rest, if any.

        Of the sources that share their targets, the first lists all, and the others a few.
        """
        listing: dict[str, tuple[tuple[str, ...], str | None]] = {}
        shortened: dict[tuple[str, ...], tuple[tuple[str, ...], str]] = {}
        for source in sorted(self.targets_of, key=lambda code: code != ENGLISH):
            targets = self.targets_of[source]
            if targets in shortened:
                listing[source] = shortened[targets]
            else:
                listing[source] = targets, None
                common = (code for code in targets if base_code(code) in _WIDELY_USED.split())
                shortened[targets] = tuple(common), source
        return listing

    def has(self, direction: Languages) -> bool:
        return bool(self._find(*direction))

    def find(self, source: str, target: str) -> Languages | None:
        """Return the direction in the served tags, or None for a language into itself."""
        if direction := self._find(source, target):
            return direction
        if likeness(source, target) and _among(source, self.codes):
            return None
        if known := _among(source, self.targets_of):
            targets = _list(code for code in self.targets_of[known] if self.translates(known, code))
            cause = f"{target} is not supported from {known}. target may be {targets}."
        else:
            cause = f"{source} is not supported. source may be {_list(self.targets_of)}."
        raise RefusalError("direction_unserved", cause)

    def check_target(self, target: str) -> None:
        if not _among(target, self.codes):
            cause = f"{target} is not supported. target may be {_list(self.targets)}."
            raise RefusalError("direction_unserved", cause)

    @cached_property
    def detector(self) -> Detector:
        """Load the detector on first use, as many servers are always told the source."""
        return Detector(self._preferred)

    def detect(self, parts: Sequence[str], target: str) -> tuple[Detection, list[Detection]]:
        """Return the language of a text as a whole, and that of each of its parts."""
        found = [self._or_only_source(each, target) for each in self.detector.detect_parts(parts)]
        lengths, weights = Counter[str](), dict[str, float]()
        for part, (language, confidence) in zip(parts, found, strict=True):
            if language:
                lengths[language] += len(part)
                weights[language] = weights.get(language, 0) + len(part) * confidence
        if not lengths:
            return UNKNOWN, found
        ((language, length),) = lengths.most_common(1)
        return Detection(language, weights[language] / length), found

    def from_detected(self, detection: Detection, target: str) -> Languages | None:
        """Return the direction for a text in this language, or None if it stays as it is."""
        language, confidence = detection
        if not language or is_in(detection, target):
            return None
        needs_download = self.router.has_auto and not _among(language, self._preferred)
        if needs_download and confidence < CONFIDENT:
            return None
        return self._find(language, target)

    def is_unserved(self, detection: Detection, target: str) -> bool:
        """Tell whether a text needs a translation, and cannot get one."""
        if not detection.language or is_in(detection, target):
            return False
        return not self.from_detected(detection, target)

    def check_served(self, detections: Sequence[Detection], target: str) -> None:
        """Refuse a request if no part is in a served language, unless all are weak guesses."""
        known = [each for each in detections if each.language]
        surest = max(known, key=lambda each: each.confidence, default=UNKNOWN)
        if surest.confidence >= CONFIDENT and all(self.is_unserved(each, target) for each in known):
            language = surest.language or ""
            cause = f"The text is in {name_of(language)}, which is not supported into {target}."
            raise RefusalError("language_unserved", cause, language)

    def _or_only_source(self, detection: Detection, target: str) -> Detection:
        """Replace a weak guess at an unserved language, if only one source has the target.

        A source that names no language, such as src, replaces a confident guess too.
        """
        if not self.is_unserved(detection, target):
            return detection
        into = _among(target, self.targets)
        sources = [code for code, targets in self.targets_of.items() if into in targets]
        if len(sources) == 1 and (detection.confidence < CONFIDENT or not tag_of(sources[0])):
            return Detection(sources[0], 0.0)
        return detection

    def _search(self, source: str, target: str) -> Languages | None:
        known = _among(source, self.targets_of)
        if known and (into := _among(target, self.targets_of[known])):
            return Languages(known, into) if self.translates(known, into) else None
        if tag_of(source) and not likeness(source, target):
            for group in filter(is_group, self.targets_of):  # OPUS-MT's mul takes any source.
                if into := _among(target, self.targets_of[group]):
                    return Languages(base_code(source), into)
        return None


def is_in(detection: Detection, language: str) -> bool:
    return bool(likeness(detection.language or "", _LIBRETRANSLATE_CODES.get(language, language)))


def name_of(code: str) -> str:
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
