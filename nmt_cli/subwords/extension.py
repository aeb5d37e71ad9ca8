"""A model's subwords, extended with what a corpus for fine-tuning needs and they lack.

New tokens follow the old ones, so every id keeps its meaning.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from nmt_cli.reporting import Reporter
from nmt_cli.subwords.base import LANGUAGE_TAG, Lossless, Subwords
from nmt_cli.subwords.directions import Direction, Directions, Group
from nmt_cli.subwords.marian import check_codes
from nmt_cli.subwords.published import Imported
from nmt_cli.text.languages import UNNAMED, Languages, identify, is_group, spelling_among

_SIDES = ("source", "target")
_SAMPLE, _MOST_UNKNOWN = 1000, 0.01  # Warn if, in this many pairs, a larger share is unknown.
_SHOWN = 40  # A note lists at most this many new characters.


def extend(
    subwords: Subwords,
    wanted: Sequence[Languages],
    tags: Sequence[str],
    pairs: Iterable[Sequence[str]],
    reporter: Reporter,
) -> Subwords:
    """Add the `wanted` directions, and tokens for `tags` and for every character of `pairs`.

    A single direction becomes the default.
    """
    unknown: dict[str, set[str]] = {side: set() for side in _SIDES}
    uncoded = "any"
    if isinstance(subwords, Imported):  # The kinds that nmt learns can spell any text.
        remaining = iter(pairs)
        sample = list(islice(remaining, _SAMPLE))
        _check_coverage(subwords, sample, reporter)
        unknown, uncoded = _survey(subwords, chain(sample, remaining))
    directions, used = subwords.directions, list[Direction]()
    if not directions.groups and len(wanted) > 1:
        directions = Directions.tagged(wanted, LANGUAGE_TAG)
    if directions.groups and uncoded:
        for languages in wanted:
            directions = _with_default(subwords, directions, languages, reporter)
            used += [directions.default] if directions.default else []
        if not used:
            check_codes(subwords.language_codes, [uncoded], "The corpus", reporter)
    prefixes = [piece for each in used for piece in (*each.source_prefix, *each.target_prefix)]
    # A task prefix may bring a character, which is text and no control token.
    letters = {piece for piece in prefixes if len(piece) == 1} - set(subwords.source_pieces)
    unknown["source"] |= letters
    controls = [piece for piece in prefixes if piece not in letters]
    extended = _with_tokens(subwords, unknown, [*controls, *tags])
    extended.directions = directions if len(wanted) == 1 else replace(directions, default=None)
    if new := sorted(unknown["source"] | unknown["target"]):
        shown = " ".join(new[:_SHOWN]) + (" ..." if len(new) > _SHOWN else "")
        reporter.note(f"Adding {len(new):,} tokens for characters that the model lacks: {shown}")
    return extended


def extends(subwords: Subwords, base: Subwords) -> bool:
    """Tell whether every id of `base` means the same in `subwords`."""
    if isinstance(base, Lossless):
        added = subwords.pieces[len(base.pieces) :]
        return subwords.files == (base.with_tags(added) if added else base).files
    sides = (subwords.source_pieces, base.source_pieces), (subwords.pieces, base.pieces)
    return subwords.kind == base.kind and all(new[: len(old)] == old for new, old in sides)


def tag_ids(subwords: Subwords, side: str) -> list[int]:
    """Return the ids of the tokens that name a language."""
    tags = {
        piece
        for group in subwords.directions.groups
        for code in {*group.sources, *group.targets}
        for prefix in group.direction(code, code)[1:]
        for piece in prefix
        if code in piece
    }
    pieces = subwords.source_pieces if side == "source" else subwords.pieces
    return [index for index, piece in enumerate(pieces) if piece in tags]


def _check_coverage(subwords: Imported, pairs: list[Sequence[str]], reporter: Reporter) -> None:
    for column, side in enumerate(_SIDES):
        segmenter = subwords.segmenters[side]
        texts = (pair[1] if column else subwords.split_code(pair[0])[1] for pair in pairs)
        ids = [token for text in texts for token in segmenter.encode(text)]
        if (share := ids.count(segmenter.vocabulary.unk) / max(1, len(ids))) > _MOST_UNKNOWN:
            reporter.warn(
                f"{share:.0%} of the {side}'s tokens are unknown to the model, so it has much to "
                "learn. Is it a model of these languages, in this direction?"
            )


def _survey(subwords: Imported, pairs: Iterable[Sequence[str]]) -> tuple[dict[str, set[str]], str]:
    """Return each side's unknown characters, and a source with no language code, if any."""
    seen: dict[str, set[str]] = {side: set() for side in _SIDES}
    unknown: dict[str, set[str]] = {side: set() for side in _SIDES}
    uncoded = ""
    for pair in pairs:
        code, source = subwords.split_code(pair[0])
        uncoded = uncoded if code else source
        for side, text in ("source", source), ("target", pair[1]):
            if not seen[side].issuperset(text):  # Few lines bring a new character.
                seen[side].update(text)
                unknown[side] |= subwords.segmenters[side].unknown(text)
    return unknown, uncoded


def _with_default(
    subwords: Subwords, directions: Directions, wanted: Languages, reporter: Reporter
) -> Directions:
    if subwords.language_codes and (wanted.target in UNNAMED or is_group(wanted.target)):
        return directions
    if wanted == UNNAMED:
        return replace(directions, default=directions.pick(None))
    if found := directions.find(wanted):
        return replace(directions, default=found)
    new = _new_direction(subwords, directions.groups, wanted)
    reporter.note(f"Adding the direction {wanted}, which the model lacks.")
    group = Group(new.languages[:1], new.languages[1:], new.source_prefix, new.target_prefix)
    return Directions((*directions.groups, group), new)


def _new_direction(subwords: Subwords, groups: Sequence[Group], wanted: Languages) -> Direction:
    """Make a direction whose prefixes have the form of those that the model has."""
    if "{target}" not in "".join(groups[0].source_prefix + groups[0].target_prefix):
        assert isinstance(subwords, Imported)  # Only T5 has task prefixes.
        names = [(language.display_name() if (language := identify(c)) else c) for c in wanted]
        names = [c if n.startswith("Unknown") else n for c, n in zip(wanted, names, strict=True)]
        task = "translate {} to {}:".format(*names)
        cut = subwords.segmenters["source"].model.encode_as_pieces(task)
        pieces = set(subwords.source_pieces)  # A run of unknown characters comes as one piece.
        return Direction(wanted, tuple(chain(*([p] if p in pieces else p for p in cut))))

    known = [code for group in groups for code in (*group.sources, *group.targets)]
    bare = "{target}" in groups[0].target_prefix  # NLLB's tags are bare codes.

    def spell(code: str) -> str:
        if not bare:
            return code
        language = identify(code)  # With its script, the tag cannot be a piece of ordinary text.
        script = (language and language.maximize().script) or "Latn"
        return code if code.endswith(f"_{script}") else f"{code}_{script}"

    codes = [spelling_among(code, known) or spell(code) for code in wanted]
    return groups[0].direction(*codes)


def _with_tokens(subwords: Subwords, characters: dict[str, set[str]], tags: list[str]) -> Subwords:
    if not any(characters.values()) and set(subwords.source_pieces).issuperset(tags):
        return copy.copy(subwords)
    if isinstance(subwords, Imported):
        return subwords.with_tokens({side: sorted(characters[side]) for side in _SIDES}, tags)
    assert isinstance(subwords, Lossless)
    return subwords.with_tags([tag for tag in dict.fromkeys(tags) if tag not in subwords.tags])
