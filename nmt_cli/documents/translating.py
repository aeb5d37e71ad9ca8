"""Segments' translations: from the memory, or from the model, which is asked in large batches."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from nmt_cli.documents.memory import ExactMatch, Memory
from nmt_cli.documents.passages import Passage, split
from nmt_cli.documents.segments import CloseMatch, Segment
from nmt_cli.text.normalization import check_unicode
from nmt_cli.text.pieces import Code, Piece, joined, shown, written
from nmt_cli.translation.source.sentences import gap_after

if TYPE_CHECKING:
    from nmt_cli.translation.pipeline import TranslatedPieces
    from nmt_cli.translation.translator import Translator

BATCH = 5000  # Passages in one call.


class Translations:
    """Documents first `ask` for their segments. After `run`, they `get` them."""

    def __init__(
        self,
        translator: "Translator",
        keywords: dict[str, Any],
        memory: Memory | None = None,
        finds_close: bool = False,
    ) -> None:
        self._translator, self._memory, self._finds_close = translator, memory, finds_close
        self._keywords = keywords
        self._language = translator.direction(keywords.get("langs")).languages.source
        self._results: dict[tuple[Piece, ...], TranslatedPieces] = {}
        self.pending: dict[tuple[Piece, ...], None] = {}

    def ask(self, source: list[Piece], place: str, *, whole: bool = False) -> Segment:
        if whole:
            return self._message(source, place)
        for part in self._parts(source):
            if isinstance(part, Passage) and part.question not in self._results:
                check_unicode(part.text())
                if not self._exact(part):
                    self.pending[part.question] = None
        return Segment(place, source, source)

    def run(self, on_progress: Callable[[int, int], None] | None = None) -> None:
        """`on_progress` gets the number of passages that are done, and of those known so far."""
        total, questions = len(self._results) + len(self.pending), list(self.pending)
        for start in range(0, len(questions), BATCH):
            batch, keywords = questions[start : start + BATCH], dict(self._keywords)
            keywords["split_sentences"] = True
            if on_progress:
                counts = len(self._results), len(batch), total
                keywords["on_progress"] = partial(_advance, on_progress, *counts)
            results = self._translator.translate_pieces(batch, **keywords)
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
        return Segment(place, source, [target], changed=True, flags=flags, passages=1, remembered=1)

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

    def _exact(self, part: Passage | Piece) -> ExactMatch | None:
        return self._memory.exact(part) if self._memory and isinstance(part, Passage) else None

    def _target(self, passage: Passage, segment: Segment) -> list[Piece]:
        segment.passages += 1
        if exact := self._exact(passage):
            segment.remembered += 1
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

    def _close_matches(self, memory: Memory, passage: Passage) -> list[CloseMatch]:
        if whole := memory.closest(passage):
            return [whole]
        sentences = [s for s in passage.sentences(self._language) if isinstance(s, Passage)]
        return list(filter(None, map(memory.closest, sentences))) if len(sentences) > 1 else []


def _advance(
    on_progress: Callable[[int, int], None], before: int, size: int, total: int, share: float
) -> None:
    on_progress(before + int(share * size), total)
