"""Translates plain texts. Their line breaks and indentation stay."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from nmt_cli.routing.base import in_groups, without_model
from nmt_cli.search.request import check_wanted
from nmt_cli.server.service.orders import Order, check_sentences, check_size
from nmt_cli.text import markup
from nmt_cli.text.detection import Detection
from nmt_cli.text.languages import Languages
from nmt_cli.text.pieces import written
from nmt_cli.translation.results import Translation
from nmt_cli.translation.source.sentences import gap_after, split_sentences

Range = Annotated[tuple[int, int], Meta(description="A start and an end, in code points.")]
Alignment = Annotated[
    list[list[int]] | None,
    Meta(description="Each linked pair's ranges, from the starts of the sentence's two sides."),
]
Unit = Literal["line", "paragraph", "text"]  # A sentence never runs past the end of a unit.

_BREAKS = r"\n\r\v\f\x85\u2028\u2029"
LINE = re.compile(rf"\S(?:[^{_BREAKS}]*\S)?")
_LINE_BREAK = re.compile(rf"[{_BREAKS}]")
_UNITS = {
    "line": LINE,
    "paragraph": re.compile(rf"{LINE.pattern}(?:[ \t]*+\r?\n[ \t]*+{LINE.pattern})*"),
    "text": re.compile(r"(?s)\S(?:.*\S)?"),
}


class Detail(NamedTuple):
    """How texts are cut, and what the result tells of each sentence."""

    unit: Unit = "line"  # With "text", a whole text counts as one sentence.
    alternatives: int = 0
    by_sentence: bool = False
    alignment: bool = False


class Choice(Struct, omit_defaults=True):
    text: str
    flags: list[str]
    alignment: Alignment = None


class Sentence(Struct, omit_defaults=True):
    source: Range
    target: Range
    flags: list[str]
    alternatives: list[str]
    origin: Annotated[str, Meta(description="model, memory, adapted, or source for a copy.")]
    hypotheses: Annotated[list[Choice], Meta(description="The best, then the alternatives.")]
    alignment: Alignment = None
    language: Annotated[str | None, Meta(description="Its language, if that was detected.")] = None


class Translated(NamedTuple):
    text: str
    detected: Detection | None  # It is None if the caller has named the source.
    alternatives: list[str]
    sentences: list[Sentence]


class _Part(NamedTuple):
    """A request's text is cut into these lines or sentences, each with its own direction."""

    start: int
    text: str
    direction: Languages | None  # It is None if the part stays as it is.
    detected: Detection | None


def translate_plain(order: Order, texts: list[str], detail: Detail) -> list[Translated]:
    """Translate all texts of a direction in one call, so that they share batches."""
    units = [list(_UNITS[detail.unit].finditer(text)) for text in texts]
    check_sentences(sum(map(len, units)))  # Even detecting their languages would take long.
    cut = [_cut(order, own, detail) for own in units]
    parts = [part for _, own in cut for part in own]
    order.check_served(part.detected for part in parts)
    asked = [(part.text, part.direction) for part in parts if part.direction]
    check_size(asked, 1 + detail.alternatives)
    directions = [part.direction for part in parts]
    results = iter(in_groups(parts, directions, partial(_translate, order, detail), None))
    return [
        _assembled(text, detected, own, list(islice(results, len(own))), detail)
        for text, (detected, own) in zip(texts, cut, strict=True)
    ]


def _translate(
    order: Order, detail: Detail, direction: Languages | None, parts: list[_Part], _: object
) -> list[Translation]:
    if not direction:
        return [_copied(order, part, detail) for part in parts]
    keywords, nbest = order.keywords(direction), 1 + detail.alternatives
    keywords["beam"] = max(order.beam, nbest)
    return order.directions.router.translate(
        [_LINE_BREAK.sub(" ", part.text) for part in parts],
        nbest=nbest,
        split_sentences=detail.unit != "text",
        alignment=detail.alignment,
        **keywords,
    )


def _cut(
    order: Order, units: list[re.Match[str]], detail: Detail
) -> tuple[Detection | None, list[_Part]]:
    """Return a text's language if it is to be detected, and the text's parts."""
    check_wanted(order.cancel)
    whole, each = order.detect([unit[0] for unit in units])
    parts = [
        _Part(unit.start(), unit[0], order.direction(detected), detected)
        for unit, detected in zip(units, each, strict=True)
    ]
    # Through several models, the memory answers only whole lines, so each sentence becomes one.
    has_memory = any(order.memory(part.direction) for part in parts if part.direction)
    if detail.by_sentence or (has_memory and detail.unit != "text"):
        parts = [sentence for part in parts for sentence in _sentences(order, part)]
    return whole, parts


def _sentences(order: Order, line: _Part) -> Iterator[_Part]:
    """Cut a line into sentences, unless it is copied, or the memory has it as a whole."""
    pieces, start = markup.read(line.text, "none"), line.start
    if not line.direction or order.memory(line.direction).exact(pieces):
        yield line
        return
    for own in map(written, split_sentences(pieces, line.direction.source)):
        yield line._replace(start=start + len(own) - len(own.lstrip()), text=own.strip())
        start += len(own)


def _copied(order: Order, part: _Part, detail: Detail) -> Translation:
    flags = order.flags_if_unchanged(part.detected)
    return without_model(part.text, part.text, flags, "source", detail.alignment)


def _assembled(
    text: str,
    detected: Detection | None,
    parts: list[_Part],
    results: list[Translation],
    detail: Detail,
) -> Translated:
    """Join the parts. Alternative n has each part's nth hypothesis, or its best if it has fewer."""
    versions = [list[str]() for _ in range(1 + detail.alternatives)]
    sentences = []
    length = done = 0
    for part, result in zip(parts, results, strict=True):
        choices = _choices(result)
        best, *others = choices
        gap = text[done : part.start]
        if done and not gap.strip(" "):  # The target's script may have no spaces, as Chinese.
            needs_space = gap_after(versions[0][-1])
            gap = (gap or " ") if needs_space else ""
        for n, version in enumerate(versions):
            version += gap, (choices[n] if n < len(choices) else best).text
        done = part.start + len(part.text)
        length += len(gap) + len(best.text)
        if detail.by_sentence:
            sentence = Sentence(
                source=(part.start, done),
                target=(length - len(best.text), length),
                flags=result.flags,
                alternatives=[other.text for other in others],
                origin=result.origin,
                hypotheses=choices,
                alignment=best.alignment,
                language=part.detected.language if part.detected else None,
            )
            sentences.append(sentence)
    whole, *rest = dict.fromkeys("".join(version) + text[done:] for version in versions)
    return Translated(whole, detected, rest, sentences)


def _choices(result: Translation) -> list[Choice]:
    """Return the hypotheses, without any that only repeats a better one's text."""
    choices: dict[str, Choice] = {}
    for each in result.hypotheses:
        choices.setdefault(each.text, Choice(each.text, each.flags, each.alignment))
    return list(choices.values())
