"""Translates what has a structure: an uploaded file, or texts with HTML or XML in them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from nmt_cli.documents.formats import SUFFIXES, open_document
from nmt_cli.documents.pairing import translated_name
from nmt_cli.documents.segments import Segment, Source, Translate, untranslated
from nmt_cli.documents.translating import Translations
from nmt_cli.errors import NmtError
from nmt_cli.routing.base import prose_of
from nmt_cli.search.request import check_wanted
from nmt_cli.server.refusals import RefusalError
from nmt_cli.server.service.orders import Order, check_sentences, check_size
from nmt_cli.server.service.uploads import check_upload
from nmt_cli.text.detection import Detection
from nmt_cli.text.languages import UNNAMED, Languages
from nmt_cli.text.pieces import Piece, shown
from nmt_cli.text.words import has_letters


class Translatable(Protocol):
    def translated(self, translate: Translate) -> bytes: ...


Opener = Callable[[Languages], Translatable]  # An opener parses a document for a direction.


class Upload(NamedTuple):
    name: str
    content: bytes
    encoding: str = "utf-8"
    columns: Sequence[str] = ()

    def check(self) -> None:
        """Refuse what can be refused without parsing the file."""
        if Path(self.name).suffix.lower() not in SUFFIXES:
            remedy = f"save it as one of {', '.join(SUFFIXES)}"
            raise RefusalError("file_format", f"Cannot translate {self.name}: {remedy}.")
        check_upload(self.content)

    def open(self, languages: Languages) -> Translatable:
        path = Path(self.name)
        try:
            source = Source(path, self.content, languages, self.encoding, columns=self.columns)
            return open_document(source)
        except NmtError as error:
            is_encoding = isinstance(error.__context__, UnicodeError)
            code = "file_encoding" if is_encoding else "file_unreadable"
            raise RefusalError(code, str(error)) from error

    def name_in(self, language: str) -> str:
        path = Path(self.name)
        return f"{path.stem}.{language}{translated_name(path).suffix}"


class TranslatedDocument(NamedTuple):
    content: bytes
    direction: Languages | None  # Most of it was translated this way. It is None for a copy.
    detected: Detection | None
    segments: list[Segment]  # These are the segments with words in them.

    @property
    def characters(self) -> int:
        return sum(len(prose_of(segment.source)) for segment in self.segments)


def html_opener(text: str) -> Opener:
    """Read a text as an HTML document. The byte-order mark overrules a declared charset."""
    return Upload("q.html", text.encode("utf-8-sig")).open


def translate_documents(
    order: Order, openers: Sequence[Opener], originals: Sequence[bytes]
) -> list[TranslatedDocument]:
    """All segments of one direction share batches. A document with none to translate is copied."""
    translations: dict[Languages, Translations] = {}
    jobs = [_Job(order, opener, translations) for opener in openers]
    order.check_served(each for job in jobs for each in job.languages.values())
    for job in jobs:
        job.ask()
    check_size([(shown(p), key) for key, each in translations.items() for p in each.pending])
    for each in translations.values():
        each.run()
    return [job.result(original) for job, original in zip(jobs, originals, strict=True)]


class _Job:
    """One document. Each pass over it stops at the next segment if the caller hangs up."""

    def __init__(
        self, order: Order, opener: Opener, translations: dict[Languages, Translations]
    ) -> None:
        self._order, self._translations = order, translations
        self.languages: dict[str, Detection | None] = {}  # Each key is a segment's prose.
        self._segments: list[Segment] = []
        self.detected = self._detect(opener) if order.detects else None
        directions = map(order.direction, [self.detected, *self.languages.values()])
        self._direction = next(filter(None, directions), None)
        check_wanted(order.cancel)
        self._document = opener(self._direction) if self._direction else None

    def ask(self) -> None:
        if self._document:
            self._document.translated(self._translating(Translations.ask))

    def result(self, original: bytes) -> TranslatedDocument:
        if not self._document:
            return TranslatedDocument(original, None, self.detected, self._segments)
        self._segments = []
        content = self._document.translated(self._translating(Translations.get))
        return TranslatedDocument(content, self._direction, self.detected, self._segments)

    def _detect(self, opener: Opener) -> Detection | None:
        """Parse the document once just for its words, as a format may need to know the source."""
        segments = []

        def collect(source: list[Piece], place: str, /, **keywords: Any) -> Segment:
            check_wanted(self._order.cancel)
            segment = untranslated(source, place)
            if not keywords.get("whole") and has_letters(prose_of(source)):
                segments.append(segment)
            return segment

        check_wanted(self._order.cancel)
        opener(UNNAMED).translated(collect)  # With no languages named, no part counts as foreign.
        texts = list(dict.fromkeys(prose_of(segment.source) for segment in segments))
        check_sentences(len(texts))  # Even detecting their languages would take long.
        whole, each = self._order.detect(texts)
        self.languages = dict(zip(texts, each, strict=True))
        for segment in segments:
            segment.flags = self._order.flags_if_unchanged(self.languages[prose_of(segment.source)])
        self._segments = segments
        return whole

    def _translating(self, step: Callable[..., Segment]) -> Translate:
        """Return a `Translate` that takes each segment through `step` of its own direction."""

        def translate(source: list[Piece], place: str, /, **keywords: Any) -> Segment:
            check_wanted(self._order.cancel)
            words = prose_of(source)
            detected = self.languages.get(words, self.detected)
            if direction := self._order.direction(detected):
                segment = step(self._translations_for(direction), source, place, **keywords)
            else:
                flags = self._order.flags_if_unchanged(detected)
                segment = Segment(place, source, source, flags=flags)
            if has_letters(words) and (segment.changed or not keywords.get("whole")):
                self._segments.append(segment)
            return segment

        return translate

    def _translations_for(self, direction: Languages) -> Translations:
        if direction not in self._translations:
            keywords = self._order.keywords(direction)
            router = self._order.directions.router
            self._translations[direction] = Translations(
                lambda: router, direction, keywords, keywords["memory"]
            )
        return self._translations[direction]
