"""Everything that a protocol may ask of the server."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from threading import Event, Lock

from nmt_cli.errors import NmtError, option
from nmt_cli.memory import Memory
from nmt_cli.reporting import Reporter
from nmt_cli.server import limits
from nmt_cli.server.http.monitoring import Metrics
from nmt_cli.server.refusals import RefusalError
from nmt_cli.server.service.directions import Directions
from nmt_cli.server.service.documents import (
    Opener,
    TranslatedDocument,
    Upload,
    html_opener,
    translate_documents,
)
from nmt_cli.server.service.downloads import Downloads
from nmt_cli.server.service.orders import Order, too_long
from nmt_cli.server.service.queue import DocumentQueue, Outcome, Ticket
from nmt_cli.server.service.store import EVERYONE, Store, digest
from nmt_cli.server.service.tagged import TaggedText, TagRules
from nmt_cli.server.service.texts import LINE, Detail, Translated, translate_plain
from nmt_cli.server.service.wording import Wording
from nmt_cli.text import markup
from nmt_cli.text.detection import Detection
from nmt_cli.text.languages import Languages
from nmt_cli.translation.glossary import Glossary


@dataclass
class _Corrected:
    """The server's memory for a direction, with one owner's corrections up to `last_id`."""

    memory: Memory
    last_id: int = 0
    lock: Lock = field(default_factory=Lock)


class Service:
    """The methods may block, and any number of threads may call them.

    An `owner` stands for an API key, and has its own corrections, glossaries and documents.
    """

    def __init__(
        self,
        directions: Directions,
        wording: Wording,
        store: Store,
        downloads: Downloads,
        reporter: Reporter,
        keys: Iterable[str] = (),
        beam: int = 5,
    ) -> None:
        self.directions, self.store, self.downloads = directions, store, downloads
        self.queue = DocumentQueue(downloads, reporter)
        self.metrics = Metrics()
        self.characters = Counter[str]()  # This counts the translated characters by owner.
        self._wording, self._beam = wording, beam
        # Digests are compared, so that a comparison's time reveals nothing of a key.
        self._owners = frozenset(map(digest, keys))
        self._corrected: dict[tuple[str, Languages], _Corrected] = {}

    @property
    def needs_key(self) -> bool:
        return bool(self._owners)

    def owner_of(self, key: str) -> str:
        if not self._owners:
            return EVERYONE
        if (owner := digest(key)) not in self._owners:
            raise RefusalError("key_wrong", "Invalid API key")
        return owner

    def order(
        self,
        owner: str,
        languages: Languages,
        cancel: Event,
        glossaries: Sequence[Glossary] = (),
        beam: int | None = None,
    ) -> Order:
        """Check a request's languages. The source may be auto."""
        return Order(
            self.directions,
            self._wording,
            cache(partial(self._memory, owner)),
            owner,
            languages,
            glossaries,
            beam or self._beam,
            cancel,
        )

    def translate(self, order: Order, texts: list[str], detail: Detail) -> list[Translated]:
        size = _check_length(texts)
        results = translate_plain(order, texts, detail)
        self._count(order, size)
        return results

    def translate_tagged(
        self, order: Order, texts: list[str], rules: TagRules | None = None
    ) -> list[Translated]:
        """Without `rules`, each text is translated as an HTML document is."""

        def opener(text: str) -> Opener:
            return (lambda _: TaggedText(text, rules)) if rules else html_opener(text)

        size = _check_length(texts)
        originals = [text.encode("utf-8-sig") for text in texts]
        results = translate_documents(order, list(map(opener, texts)), originals)
        self._count(order, size)
        return [Translated(r.content.decode("utf-8-sig"), r.detected, [], []) for r in results]

    def translate_file(self, order: Order, upload: Upload) -> tuple[str, TranslatedDocument]:
        """Return the translation's name, and the translation."""
        upload.check()
        (result,) = translate_documents(order, [upload.open], [upload.content])
        self._count(order, result.characters)
        return upload.name_in(result.direction.target) if result.direction else upload.name, result

    def enqueue(self, order: Order, upload: Upload) -> Ticket:
        """Translate a file in the background. `queue` has its outcome."""

        def work() -> Outcome:
            name, result = self.translate_file(replace(order, cancel=self.queue.stopping), upload)
            return Outcome(name, result.content, result.characters)

        upload.check()
        return self.queue.add(order.owner, work)

    def detect(self, texts: list[str]) -> list[Detection]:
        _check_length(texts)
        return list(map(self.directions.detector.detect, texts))

    def correct(self, order: Order, source: str, target: str) -> None:
        """Store a translation, line by line. The owner's next request gets it from the memory."""
        if not self.store.is_durable:
            cause = f"Suggestions are disabled on this server. See {option('store')}."
            raise RefusalError("corrections_off", cause)
        sources, targets = LINE.findall(source), LINE.findall(target)
        if not sources or len(sources) != len(targets):
            counts = f"{len(sources)} and {len(targets)}"
            raise NmtError(f"The text and its translation need as many lines, not {counts}.")
        if max(map(len, sources + targets)) > limits.CORRECTION_CHARACTERS:
            raise too_long(f"{limits.CORRECTION_CHARACTERS:,} characters in a corrected line")
        whole, by_line = order.detect(sources)
        corrections = []
        for detected, line, translation in zip(by_line, sources, targets, strict=True):
            if direction := order.direction(detected) or order.direction(whole):
                _check_usable(line, translation)
                corrections.append((direction, line, translation))
        if not corrections:
            cause = f"The text is in no language that is translated into {order.languages.target}."
            raise RefusalError("direction_unserved", cause)
        self.store.add_corrections(order.owner, corrections)

    def stored_glossary(self, owner: str, glossary: str, direction: Languages) -> Glossary:
        return _indexed(self.store.terms(owner, glossary, direction))

    def _memory(self, owner: str, direction: Languages) -> Memory:
        """Look for new corrections each time, as another replica may have stored some."""
        memory = self._wording.of(direction).memory
        if not self.store.is_durable:
            return memory
        own = self._corrected.setdefault((owner, direction), _Corrected(memory.extended()))
        with own.lock:
            for correction in self.store.corrections(owner, direction, own.last_id):
                own.memory.add(correction.source, correction.target)
                own.last_id = correction.id
        return own.memory

    def _count(self, order: Order, characters: int) -> None:
        self.metrics.characters.inc(characters)
        self.characters[order.owner] += characters


@lru_cache(16)
def _indexed(terms: str) -> Glossary:
    return Glossary(json.loads(terms))


def _check_usable(source: str, target: str) -> None:
    """Refuse a correction that the memory would never give back, rather than lose it in silence."""
    trial = Memory()
    trial.add(source, target)
    if not trial.exact(markup.read(source, "none")):
        raise NmtError(f"The translation of {source[:60]!r} must keep its placeholders.")


def _check_length(texts: list[str]) -> int:
    if (size := sum(map(len, texts))) > limits.CHARACTERS:
        raise too_long(f"{limits.CHARACTERS:,} characters")
    return size
