"""A route that detects each text's language, and hands the text to the route for that one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from nmt_cli.routing.base import (
    Input,
    NoRouteError,
    Progress,
    Route,
    in_groups,
    prose_of,
    prose_of_line,
    without_model,
)
from nmt_cli.text.detection import Detection, Detector, has_words
from nmt_cli.text.languages import AUTO, Languages, likeness
from nmt_cli.text.pieces import Piece
from nmt_cli.translation.pipeline import TranslatedPieces
from nmt_cli.translation.results import Translation

CONFIDENT = 0.75  # A weaker guess is no reason to download a model, or to refuse a text.
_BY_DIRECTION = ("glossary", "memory")


class Detecting(Route):
    """`translate` detects each line alone. `translate_pieces` takes its passages as one document.

    A text comes back unchanged if it is in the target language or has no words. In a language that
    no model serves, it also gets the flag `language`. `glossary` and `memory` may be functions,
    which get each direction that is needed, as `Languages`, and return its own or None.
    """

    def __init__(
        self,
        target: str,
        detector: Detector,
        find: Callable[[Languages, bool], Route],
        identity: Callable[[], str | None],
    ) -> None:
        """`find(direction, may_download)` returns a route, or raises `NoRouteError`."""
        self.languages, self.detector = Languages(AUTO, target), detector
        self._find, self._identity = find, identity

    @property
    def identity(self) -> str | None:
        return self._identity()

    def load(self) -> None:
        """Load nothing, as only the texts show which models are needed."""

    def _translate(
        self, inputs: list[Input], on_progress: Progress, keywords: dict[str, Any]
    ) -> list[Translation]:
        def work(language: str | None, group: list[Input], advance: Progress) -> list[Translation]:
            if route := self._route(language, found):
                results = route._translate(group, advance, _keywords_for(route, keywords))
            else:
                results = [self._unchanged(each.text, language, keywords) for each in group]
            return [replace(result, language=language) for result in results]

        found = [self.detector.detect(prose_of_line(each.text, keywords)) for each in inputs]
        return in_groups(inputs, [each.language for each in found], work, on_progress)

    def _translate_pieces(
        self, passages: list[Sequence[Piece]], on_progress: Progress, keywords: dict[str, Any]
    ) -> list[TranslatedPieces]:
        def work(
            language: str | None, group: list[Sequence[Piece]], advance: Progress
        ) -> list[TranslatedPieces]:
            if route := self._route(language, found):
                return route._translate_pieces(group, advance, _keywords_for(route, keywords))
            return [
                TranslatedPieces(list(each), self._flags(language, prose_of(each)), 0.0, 0)
                for each in group
            ]

        found = self.detector.detect_parts(list(map(prose_of, passages)))
        return in_groups(passages, [each.language for each in found], work, on_progress)

    def _route(self, language: str | None, found: list[Detection]) -> Route | None:
        if not language or likeness(language, self.languages.target):
            return None
        confidence = max(each.confidence for each in found if each.language == language)
        wanted = Languages(language, self.languages.target)
        try:
            return self._find(wanted, confidence >= CONFIDENT)
        except NoRouteError:
            return None

    def _flags(self, language: str | None, prose: str) -> list[str]:
        is_foreign = not likeness(language, self.languages.target) if language else has_words(prose)
        return ["language"] if is_foreign else []

    def _unchanged(self, line: str, language: str | None, keywords: dict[str, Any]) -> Translation:
        flags = self._flags(language, prose_of_line(line, keywords))
        return without_model(line, line, flags, "model", keywords.get("alignment", False))


def _keywords_for(route: Route, keywords: dict[str, Any]) -> dict[str, Any]:
    """Replace a glossary or memory that is a function by its result for the route."""
    functions = {name: keywords[name] for name in _BY_DIRECTION if callable(keywords.get(name))}
    return keywords | {name: function(route.languages) for name, function in functions.items()}
