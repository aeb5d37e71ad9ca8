"""Segments' translations: from the memory, or from the model, which is asked in large batches."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from nmt_cli.documents.passages import Passage, split
from nmt_cli.documents.segments import CloseMatch, Segment, Usage
from nmt_cli.text.languages import Languages
from nmt_cli.text.normalization import check_unicode, normalize
from nmt_cli.text.pieces import Code, Piece, joined, shown, written
from nmt_cli.translation.adapting.exact import approved, keeps_terms
from nmt_cli.translation.glossary import Glossary
from nmt_cli.translation.options import compile_patterns, load_glossary
from nmt_cli.translation.source.sentences import find_sentences, gap_after

if TYPE_CHECKING:
    from nmt_cli.documents.learning import Corrections
    from nmt_cli.memory import ExactMatch, Memory
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.pipeline import TranslatedPieces
    from nmt_cli.translation.translator import Translator

_BATCH = 5000  # One call of the translator gets this many passages at most.
_BEARS = 0.5  # A match with this similarity bears on the model's translation.
_LISTED = 0.75  # One with this similarity is listed for review.


class _LookedUp(NamedTuple):
    passage: Passage
    exact: "ExactMatch | None"


class Translations:
    """Documents first `ask` for their segments. After `run`, they `get` them."""

    def __init__(
        self,
        load: "Callable[[], Translator | Router]",
        languages: Languages,
        keywords: dict[str, Any],
        memory: "Memory | None" = None,
        finds_close: bool = False,
        corrections: "Corrections | None" = None,
    ) -> None:
        self._load, self._finds_close = load, finds_close
        self._approved, self._corrections = memory, corrections
        self._memory = corrections.with_memory(memory) if corrections else memory
        self._glossary = load_glossary(keywords.get("glossary"), languages)
        self._protect = compile_patterns(keywords.get("protect", ()))
        self._keywords = dict[str, Any](keywords, glossary=self._glossary, split_sentences=True)
        if self._memory is not None:
            self._keywords["memory"] = self._memory
        self._language, self._target_language = languages
        self._results: dict[tuple[Piece, ...], TranslatedPieces] = {}
        self.pending: dict[tuple[Piece, ...], None] = {}

    @property
    def has_basis(self) -> bool:
        """Whether anything but the model may bear on a translation."""
        return bool(self._memory or self._glossary or self._protect)

    def look_up(self, source: list[Piece], place: str, /, **usage: Unpack[Usage]) -> Segment:
        """Find what bears on a segment. Its basis does not depend on the corrections."""
        if usage.get("whole"):
            segment = _message(self._approved, self._glossary, source, place, usage)
            if not segment.changed:
                return segment
            segment.basis.append(shown(segment.target))
        else:
            segment = Segment(place, source, source)
            for part in self._parts(self._approved, source, usage):
                if isinstance(part, _LookedUp):
                    segment.basis += self._basis(part)
        if self._corrections:
            texts = (text for part in split(source) for text in self._texts(part))
            self._corrections.note(segment, texts)
        return segment

    def ask(self, source: list[Piece], place: str, /, **usage: Unpack[Usage]) -> Segment:
        """Count a segment's passages, and note those that the model is to translate."""
        if usage.get("whole"):
            return _message(self._memory, self._glossary, source, place, usage)
        segment = Segment(place, source, source)
        for part in self._parts(self._memory, source, usage):
            if isinstance(part, _LookedUp):
                segment.passages += 1
                if part.exact:
                    segment.remembered += 1
                elif part.passage.question not in self._results:
                    check_unicode(part.passage.text())
                    self.pending[part.passage.question] = None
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

    def get(self, source: list[Piece], place: str, /, **usage: Unpack[Usage]) -> Segment:
        if usage.get("whole"):
            return _message(self._memory, self._glossary, source, place, usage)
        segment = Segment(place, source)
        for part in self._parts(self._memory, source, usage):
            if isinstance(part, _LookedUp):
                segment.target += self._target(part, segment)
            elif part != " " or gap_after(shown(segment.target[-1:])):  # No space follows 。
                segment.target.append(part)
        segment.target = list(joined(segment.target))
        if self._memory and self._finds_close and segment.remembered < segment.passages:
            if not segment.matches and segment.passages > 1:  # A match's sentences may not pair up.
                text, translation = (Passage(side).text() for side in (source, segment.target))
                segment.matches = _to_review(self._memory, [(text, normalize(translation))])
            segment.flags += ["close_match"] if segment.matches else []
        segment.changed |= any(isinstance(piece, Code) and piece.changed for piece in source)
        return segment

    def _parts(
        self, memory: "Memory | None", source: list[Piece], usage: Usage
    ) -> Iterator[_LookedUp | Piece]:
        """A passage is cut into sentences if the memory has one of them, or if it has codes.

        Then only the sentences with codes pay for placing them.
        """
        for part in split(source):
            whole = _looked_up(memory, self._glossary, part, usage)
            if not isinstance(whole, _LookedUp) or whole.exact:
                yield whole
                continue
            has_codes = len(whole.passage.pieces) > 1
            parts = whole.passage.sentences(self._language) if memory or has_codes else ()
            sentences = [_looked_up(memory, self._glossary, each, usage) for each in parts]
            has_match = any(isinstance(each, _LookedUp) and each.exact for each in sentences)
            yield from sentences if has_codes or has_match else [whole]

    def _texts(self, part: Passage | Piece) -> list[str]:
        """Return a passage's bare text, followed by its sentences if it has several."""
        if not isinstance(part, Passage):
            return []
        sentences = [s.text() for s in part.sentences(self._language) if isinstance(s, Passage)]
        return [part.text(), *sentences] if len(sentences) > 1 else [part.text()]

    def _basis(self, part: _LookedUp) -> Iterator[str]:
        """Yield the memory's matches, the terms and the protected text that bear on a passage."""
        if part.exact:
            yield shown(part.exact.pieces)
            return
        if memory := self._approved:
            matches = (
                m for text in self._texts(part.passage) for m in memory.close(text, 1, _BEARS)
            )
            yield from (f"{match.source} {match.target}" for match in matches)
        text = normalize(part.passage.text())
        terms = self._glossary.find(text) if self._glossary else []
        yield from (f"{text[start:end]} {targets}" for start, end, targets in terms)
        yield from (found[0] for each in self._protect for found in each.finditer(text))

    def _target(self, part: _LookedUp, segment: Segment) -> list[Piece]:
        passage, exact = part
        segment.passages += 1
        if exact:
            segment.remembered += 1
            segment.flags += exact.flags
            segment.changed |= exact.pieces != passage.pieces
            return exact.pieces
        result = self._results[passage.question]
        segment.flags += result.flags
        segment.confidence = min(segment.confidence, result.logprob / max(result.length, 1))
        target = passage.with_own_codes(result.pieces)
        if self._memory and self._finds_close:
            segment.matches += self._close_matches(self._memory, passage, Passage(target))
        # An empty translation has been flagged as an omission.
        if target in (passage.with_own_codes(list(passage.question)), []):
            return passage.pieces
        segment.changed = True
        return target

    def _close_matches(
        self, memory: "Memory", source: Passage, target: Passage
    ) -> list[CloseMatch]:
        """Return the match of a whole passage, or else those of its sentences."""
        whole, *sentences = self._texts(source)
        translation = normalize(target.text())
        if matches := _to_review(memory, [(whole, translation)]):
            return matches
        ranges = find_sentences(translation, self._target_language) if sentences else []
        translations = [translation[start:end] for start, end in ranges]
        if len(translations) != len(sentences):
            translations = [translation] * len(sentences)
        return _to_review(memory, zip(sentences, translations, strict=True))


def _looked_up(
    memory: "Memory | None", glossary: "Glossary | None", part: Passage | Piece, usage: Usage
) -> _LookedUp | Piece:
    if not isinstance(part, Passage):
        return part
    if not memory:
        return _LookedUp(part, None)
    samples = (p.sample for p in part.pieces if isinstance(p, Code) and p.sample is not None)
    count = next(samples, usage.get("count"))
    return _LookedUp(part, approved(memory, glossary, part.pieces, usage.get("context", ""), count))


def _message(
    memory: "Memory | None",
    glossary: Glossary | None,
    source: list[Piece],
    place: str,
    usage: Usage,
) -> Segment:
    context, count = usage.get("context", ""), usage.get("count")
    match = memory.message(written(source), context, count) if memory else None
    if not (match and keeps_terms(glossary, source, match.pieces)):
        return Segment(place, source, source)
    return Segment(
        place, source, match.pieces, changed=True, flags=match.flags, passages=1, remembered=1
    )


def _to_review(memory: "Memory", pairs: Iterable[tuple[str, str]]) -> list[CloseMatch]:
    """Return each source's best match, if the two share most of their words or characters.

    An equal source counts as 99% here, as its translation could not be used as it is.
    """
    from rapidfuzz.distance.Levenshtein import normalized_similarity

    return [
        CloseMatch(min(int(100 * similarity), 99), source, target, normalize(text), translation)
        for text, translation in pairs
        for source, target, similarity in memory.close(text, 1, _BEARS)
        if max(similarity, normalized_similarity(text, source)) >= _LISTED
    ]


def _advance(
    on_progress: Callable[[float], None], done: int, size: int, total: int, share: float
) -> None:
    on_progress((done + share * size) / total)
