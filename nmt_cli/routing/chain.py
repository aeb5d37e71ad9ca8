"""A route from a known language, in which each leg translates what the one before has written."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from nmt_cli.routing.base import (
    Input,
    Progress,
    Route,
    in_groups,
    markup_of,
    part_of,
    prose_of,
    prose_of_line,
    without_model,
)
from nmt_cli.routing.network import Leg
from nmt_cli.routing.pool import Pool
from nmt_cli.store.identity import identify
from nmt_cli.subwords.directions import Direction
from nmt_cli.text import markup
from nmt_cli.text.languages import Languages
from nmt_cli.text.normalization import normalize
from nmt_cli.text.pieces import Piece, joined
from nmt_cli.translation.adapting.exact import approved, approved_line
from nmt_cli.translation.flags import worst_first
from nmt_cli.translation.glossary import Glossary
from nmt_cli.translation.options import load_glossary, load_memory
from nmt_cli.translation.pipeline import TranslatedPieces
from nmt_cli.translation.results import Hypothesis, Translation
from nmt_cli.translation.translator import Langs

if TYPE_CHECKING:
    from nmt_cli.memory.matches import Memory

Item = TypeVar("Item")
Result = TypeVar("Result")


class Chain(Route):
    """With one leg, a result is exactly that of the leg's `Translator`.

    With more, each leg hands its best translation on, and the hypotheses and their scores are the
    last leg's. Flags add up, and the alignment leads from the source to the last language.
    Of a memory, only the exact matches of whole lines are used.
    """

    def __init__(self, languages: Languages, legs: Sequence[Leg], pool: Pool) -> None:
        self.languages, self.legs, self._pool = languages, legs, pool

    @cached_property
    def identity(self) -> str | None:
        return identify([model.name for leg in self.legs for model in leg.models])

    def direction(self, langs: Langs = None) -> Direction:
        super().direction(langs)
        return Direction(Languages(self.legs[0].languages.source, self.legs[-1].languages.target))

    def load(self) -> None:
        for leg in self.legs:
            self._lines_in_leg(leg, [], None, {})

    def _translate(
        self, inputs: list[Input], on_progress: Progress, keywords: dict[str, Any]
    ) -> list[Translation]:
        keywords = self._with_glossary(keywords)
        first, *others = self.legs
        if not others:
            return self._lines_in_leg(first, inputs, on_progress, keywords)
        memory = self._take_memory(keywords)
        known = [_remembered_line(each, memory, keywords) for each in inputs]
        work = partial(self._lines_through_legs, keywords=keywords)
        return _fill_gaps(known, inputs, work, on_progress)

    def _lines_through_legs(
        self, inputs: list[Input], on_progress: Progress, keywords: dict[str, Any]
    ) -> list[Translation]:
        terms = [_target_terms(prose_of_line(each.text, keywords), keywords) for each in inputs]
        results: list[Translation] = []
        for index, leg in enumerate(self.legs):
            is_last = index == len(self.legs) - 1
            own = keywords if is_last else keywords | {"nbest": 1}
            texts = [each.text for each in results or inputs]
            asked = [
                Input(text, each.prefix if is_last else None, each.number)
                for text, each in zip(texts, inputs, strict=True)
            ]
            found = self._run_leg(
                index, partial(self._lines_in_leg, leg), asked, terms, on_progress, own
            )
            results = list(map(_composed, results, found)) if index else found
        return results

    def _translate_pieces(
        self, passages: list[Sequence[Piece]], on_progress: Progress, keywords: dict[str, Any]
    ) -> list[TranslatedPieces]:
        keywords = self._with_glossary(keywords)
        first, *others = self.legs
        if not others:
            return self._pieces_in_leg(first, passages, on_progress, keywords)
        memory = self._take_memory(keywords)
        known = [_remembered_pieces(each, memory, keywords) for each in passages]
        work = partial(self._pieces_through_legs, keywords=keywords)
        return _fill_gaps(known, passages, work, on_progress)

    def _pieces_through_legs(
        self, passages: list[Sequence[Piece]], on_progress: Progress, keywords: dict[str, Any]
    ) -> list[TranslatedPieces]:
        terms = [_target_terms(prose_of(passage), keywords) for passage in passages]
        flags: list[list[str]] = [[] for _ in passages]
        for index, leg in enumerate(self.legs):
            work = partial(self._pieces_in_leg, leg)
            results = self._run_leg(index, work, passages, terms, on_progress, keywords)
            passages = [list(joined(result.pieces)) for result in results]
            flags = [old + result.flags for old, result in zip(flags, results, strict=True)]
        return [
            result._replace(flags=worst_first(own), links=())
            for result, own in zip(results, flags, strict=True)
        ]

    def _with_glossary(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Read a glossary's file for the whole direction, and in the caller's codes."""
        return keywords | {"glossary": load_glossary(keywords.get("glossary"), self.languages)}

    def _take_memory(self, keywords: dict[str, Any]) -> "Memory | None":
        """Remove the memory from `keywords`. It is for the whole direction, and suits no leg."""
        return load_memory(keywords.pop("memory", None), self.languages)

    def _run_leg(
        self,
        index: int,
        work: Callable[[list[Item], Progress, dict[str, Any]], list[Result]],
        items: list[Item],
        terms: list[frozenset[str]],
        on_progress: Progress,
        keywords: dict[str, Any],
    ) -> list[Result]:
        """Run one leg. The first writes each term's final translation, and the others keep it.

        Lines are grouped by their terms. Otherwise the French term "pain", written into one line,
        would also keep the English word "pain" of another line from being translated.
        """

        def keep_terms(kept: frozenset[str], group: list[Item], advance: Progress) -> list[Result]:
            glossary = Glossary((term, term) for term in kept)
            return work(group, advance, keywords | {"glossary": glossary})

        advance = part_of(on_progress, index, 1, len(self.legs))
        if index == 0:
            return work(items, advance, keywords)
        return in_groups(items, terms, keep_terms, advance)

    def _lines_in_leg(
        self, leg: Leg, inputs: list[Input], on_progress: Progress, keywords: dict[str, Any]
    ) -> list[Translation]:
        with self._pool.using(leg.folders) as translator:
            return translator.translate(
                [each.text for each in inputs],
                langs=leg.languages,
                prefixes=[each.prefix for each in inputs],
                line_numbers=[each.number for each in inputs],
                on_progress=on_progress,
                **keywords,
            )

    def _pieces_in_leg(
        self,
        leg: Leg,
        passages: list[Sequence[Piece]],
        on_progress: Progress,
        keywords: dict[str, Any],
    ) -> list[TranslatedPieces]:
        with self._pool.using(leg.folders) as translator:
            return translator.translate_pieces(
                passages, langs=leg.languages, on_progress=on_progress, **keywords
            )


def _remembered_line(
    line: Input, memory: "Memory | None", keywords: dict[str, Any]
) -> Translation | None:
    if line.prefix or not memory:
        return None
    kind = markup_of(keywords)
    if not (match := approved_line(memory, keywords["glossary"], line.text, kind)):
        return None
    text = "".join(markup.write(piece, kind) for piece in match.pieces)
    return without_model(line.text, text, match.flags, "memory", keywords.get("alignment", False))


def _remembered_pieces(
    pieces: Sequence[Piece], memory: "Memory | None", keywords: dict[str, Any]
) -> TranslatedPieces | None:
    match = approved(memory, keywords["glossary"], pieces) if memory else None
    return TranslatedPieces(match.pieces, match.flags, 0.0, 0, origin="memory") if match else None


def _fill_gaps(
    known: list[Result | None],
    items: list[Item],
    work: Callable[[list[Item], Progress], list[Result]],
    on_progress: Progress,
) -> list[Result]:
    """Fill the gaps in `known` with the results of `work` for those items."""

    def fill(is_gap: bool, indices: list[int], advance: Progress) -> list[Result]:
        if is_gap:
            return work([items[index] for index in indices], advance)
        return list(filter(None, known))

    return in_groups(range(len(items)), [each is None for each in known], fill, on_progress)


def _target_terms(text: str, keywords: dict[str, Any]) -> frozenset[str]:
    """Return the translations of the glossary's terms that are in a source."""
    found = keywords["glossary"].find(normalize(text)) if keywords["glossary"] else []
    return frozenset(target for _, _, targets in found for target in targets)


def _composed(first: Translation, second: Translation) -> Translation:
    """Join two legs' results, of which `second` translates the best hypothesis of `first`."""
    splits = max(each.parts - each.sentences for each in (first, second))
    pivot = first.hypotheses[0]
    hypotheses = [
        replace(each, alignment=_links(pivot, each), flags=worst_first(pivot.flags + each.flags))
        for each in second.hypotheses
    ]
    return replace(
        first,
        hypotheses=hypotheses,
        parts=first.sentences + splits,
        flags=hypotheses[0].flags,
    )


def _links(pivot: Hypothesis, final: Hypothesis) -> list[list[int]] | None:
    """Link each final word with the source words of the pivot's word that it translates."""
    if pivot.alignment is None or final.alignment is None:
        return None
    links = {
        (source_start, source_end, final_start, final_end)
        for source_start, source_end, written_start, written_end in pivot.alignment
        for read_start, read_end, final_start, final_end in final.alignment
        if written_start < read_end and read_start < written_end
    }
    return sorted(map(list, links))
