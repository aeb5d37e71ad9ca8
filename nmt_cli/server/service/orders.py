"""What holds for every text of one request: its languages, its wording, and its limits."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any

from nmt_cli.memory import Memory
from nmt_cli.server import limits
from nmt_cli.server.refusals import RefusalError
from nmt_cli.server.service.directions import Directions
from nmt_cli.server.service.wording import Layered, Wording
from nmt_cli.text.detection import Detection
from nmt_cli.text.languages import AUTO, Languages
from nmt_cli.translation.glossary import Glossary
from nmt_cli.translation.source.sentences import find_sentences


@dataclass
class Order:
    """One request's settings. Each `Detection` is None if the caller has named the source."""

    directions: Directions
    wording: Wording
    memory: Callable[[Languages], Memory]  # The memory includes the owner's corrections.
    owner: str
    languages: Languages  # These are the caller's codes. The source may be auto.
    glossaries: Sequence[Glossary]  # These are the request's own. The first wins.
    beam: int
    cancel: Event

    def __post_init__(self) -> None:
        self.detects = self.languages.source == AUTO
        if self.detects:
            self.directions.check_target(self.languages.target)
        self._named = None if self.detects else self.directions.find(*self.languages)

    def detect(self, parts: Sequence[str]) -> tuple[Detection | None, Sequence[Detection | None]]:
        """Return the language of a text or a document, and that of each of its parts."""
        if not self.detects:
            return None, [None] * len(parts)
        return self.directions.detect(parts, self.languages.target)

    def check_served(self, detections: Iterable[Detection | None]) -> None:
        if self.detects:
            self.directions.check_served(list(filter(None, detections)), self.languages.target)

    def direction(self, detected: Detection | None) -> Languages | None:
        """Return the direction in which a text is translated, or None if it stays as it is."""
        if detected is None:
            return self._named
        return self.directions.from_detected(detected, self.languages.target)

    def flags_if_unchanged(self, detected: Detection | None) -> list[str]:
        is_unserved = detected and self.directions.is_unserved(detected, self.languages.target)
        return ["language"] if is_unserved else []

    def keywords(self, direction: Languages) -> dict[str, Any]:
        """Return the keywords for the router's `translate`."""
        keywords: dict[str, Any] = {"langs": direction, "beam": self.beam, "cancel": self.cancel}
        keywords["memory"] = self.memory(direction)
        if glossaries := [*self.glossaries, *self.wording.of(direction).glossaries]:
            keywords["glossary"] = Layered(glossaries)
        if self.wording.protect:
            keywords["protect"] = self.wording.protect
        return keywords


def check_size(texts: Sequence[tuple[str, Languages]], nbest: int = 1) -> None:
    """Limit the sentences as well as the characters, as even a tiny sentence takes memory."""
    size = sum(len(text) for text, _ in texts)
    if size > limits.FILE_CHARACTERS:
        raise too_long(f"{limits.FILE_CHARACTERS:,} characters")
    if nbest * size > limits.SENTENCES:  # A shorter text cannot have too many sentences.
        count = sum(len(find_sentences(text, direction.source)) for text, direction in texts)
        check_sentences(count, nbest)


def check_sentences(count: int, nbest: int = 1) -> None:
    if nbest * count > limits.SENTENCES:
        counted = ", with their alternatives" if nbest > 1 else ""
        raise too_long(f"{limits.SENTENCES:,} sentences{counted}")


def too_long(limit: str) -> RefusalError:
    message = f"The text to translate is over the limit of {limit}. Split it."
    return RefusalError("text_too_long", message)
