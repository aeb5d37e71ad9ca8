"""Segments' translations: from the memory, or from the model, which is asked in large batches."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from nmt_cli.documents.passages import Passage, split
from nmt_cli.documents.segments import CloseMatch, Segment
from nmt_cli.text.languages import Languages
from nmt_cli.text.normalization import check_unicode, normalize
from nmt_cli.text.pieces import Code, Piece, joined, shown, written
from nmt_cli.translation.options import compile_patterns, load_glossary
from nmt_cli.translation.source.sentences import gap_after

if TYPE_CHECKING:
    from nmt_cli.documents.memory import ExactMatch, Memory
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.pipeline import TranslatedPieces
    from nmt_cli.translation.translator import Translator

_BATCH = 5000  # One call of the translator gets this many passages at most.


class Translations:
    """Documents first `ask` for their segments. After `run`, they `get` them."""

    def __init__(
        self,
        load: "Callable[[], Translator | Router]",
        languages: Languages,
        keywords: dict[str, Any],
        memory: "Memory | None" = None,
        finds_close: bool = False,
    ) -> None:
        self._load, self._memory, self._finds_close = load, memory, finds_close
        self._glossary = load_glossary(keywords.get("glossary"), languages)
        self._protect = compile_patterns(keywords.get("protect", ()))
        self._keywords = dict[str, Any](keywords, glossary=self._glossary, split_sentences=True)
        self._language = languages.source
        self._results: dict[tuple[Piece, ...], TranslatedPieces] = {}
        self.pending: dict[tuple[Piece, ...], None] = {}

    @property
    def has_basis(self) -> bool:
        """Whether anything but the model may bear on a translation."""
        return bool(self._memory or self._glossary or self._protect)

    def look_up(self, source: list[Piece], place: str, *, whole: bool = False) -> Segment:
        """Count a segment's passages, and find what bears on them. It stays untranslated."""
        return self._message(source, place) if whole else self._survey(source, place)[0]

    def ask(self, source: list[Piece], place: str, *, whole: bool = False) -> Segment:
        if whole:
            return self._message(source, place)
        segment, unknown = self._survey(source, place)
        for passage in unknown:
            if passage.question not in self._results:
                check_unicode(passage.text())
                self.pending[passage.question] = None
        return segment

    def run(self, on_progress: Callable[[float], None] | None = None) -> None:
        """Translate what has been asked for. `on_progress` gets the share that is done."""
        questions = list(self.pending)
        for start in range(0, len(questions), _BATCH):
            batch = questions[start : start + _BATCH]
            advance = on_progress and partial(
                _advance, on_progress, start, len(batch), len(questions)
            )
            results = self._load().translate_pieces(batch, on_progress=advance, **self._keywords)
            self._results.update(zip(batch, results, strict=True))
        self.pending.clear()

    def get(self, source: list[Piece], place: str, *, whole: bool = False) -> Segment:
        if whole:
            return self._message(source, place)
        segment = Segment(place, source)
        for part in self._parts(source):
            if isinstance(part, Passage):
                segment.target += self._target(part, segment)
            elif part != " " or gap_after(shown(segment.target[-1:])):  # No space follows 。
                segment.target.append(part)
        segment.target = list(joined(segment.target))
        segment.changed |= any(isinstance(piece, Code) and piece.changed for piece in source)
        return segment

    def _message(self, source: list[Piece], place: str) -> Segment:
        if not (self._memory and (target := self._memory.message(message := written(source)))):
            return Segment(place, source, source)
        flags = ["markup"] if "\n" in message.strip() else []  # A memory has no line breaks.
        return Segment(
            place,
            source,
            [target],
            changed=True,
            flags=flags,
            passages=1,
            remembered=1,
            basis=[target],
        )

    def _parts(self, source: list[Piece]) -> Iterator[Passage | Piece]:
        """A passage is cut into sentences if the memory has one of them, or if it has codes.

        Then only the sentences with codes pay for placing them.
        """
        for part in split(source):
            if not isinstance(part, Passage) or self._exact(part):
                yield part
            elif len(part.pieces) > 1:
                yield from part.sentences(self._language)
            else:
                sentences = list(part.sentences(self._language)) if self._memory else []
                yield from sentences if any(map(self._exact, sentences)) else [part]

    def _exact(self, part: Passage | Piece) -> "ExactMatch | None":
        return self._memory.exact(part) if self._memory and isinstance(part, Passage) else None

    def _survey(self, source: list[Piece], place: str) -> tuple[Segment, list[Passage]]:
        """Return the untranslated segment, and those of its passages that the memory lacks."""
        segment = Segment(place, source, source)
        passages = (part for part in self._parts(source) if isinstance(part, Passage))
        return segment, [passage for passage in passages if not self._note(passage, segment)]

    def _note(self, passage: Passage, segment: Segment) -> "ExactMatch | None":
        """Count a passage of a segment, and note what bears on it. Return its exact match."""
        segment.passages += 1
        if exact := self._exact(passage):
            segment.remembered += 1
            segment.basis.append(shown(exact.pieces))
        elif self.has_basis:
            text = normalize(passage.text())
            terms = self._glossary.find(text) if self._glossary else []
            segment.basis += (f"{text[start:end]} {targets}" for start, end, targets in terms)
            segment.basis += (found[0] for each in self._protect for found in each.finditer(text))
        return exact

    def _target(self, passage: Passage, segment: Segment) -> list[Piece]:
        if exact := self._note(passage, segment):
            segment.flags += exact.flags
            segment.changed |= exact.pieces != passage.pieces
            return exact.pieces
        result = self._results[passage.question]
        segment.flags += result.flags
        segment.confidence = min(segment.confidence, result.logprob / max(result.length, 1))
        if self._memory and self._finds_close:
            matches = self._close_matches(self._memory, passage)
            segment.matches += matches
            segment.flags += ["close_match"] if matches else []
        target = passage.with_own_codes(result.pieces)
        # An empty translation has been flagged as an omission.
        if target in (passage.with_own_codes(list(passage.question)), []):
            return passage.pieces
        segment.changed = True
        return target

    def _close_matches(self, memory: "Memory", passage: Passage) -> list[CloseMatch]:
        if whole := memory.closest(passage):
            return [whole]
        sentences = [s for s in passage.sentences(self._language) if isinstance(s, Passage)]
        return list(filter(None, map(memory.closest, sentences))) if len(sentences) > 1 else []


def _advance(
    on_progress: Callable[[float], None], done: int, size: int, total: int, share: float
) -> None:
    on_progress((done + share * size) / total)
