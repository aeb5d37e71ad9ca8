"""A model's subwords, extended with what a corpus for fine-tuning needs and they lack.

New tokens follow the old ones, so every id keeps its meaning.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from nmt_cli.reporting import Reporter
from nmt_cli.subwords import model_proto
from nmt_cli.subwords.base import LANGUAGE_TAG, Lossless, Subwords
from nmt_cli.subwords.directions import Direction, Directions, Group, spelling_among
from nmt_cli.subwords.marian import Marian, check_codes
from nmt_cli.subwords.published import MODEL, Published, Segmenter, Vocabulary
from nmt_cli.text.languages import UNNAMED, Languages, identify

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
    characters: list[list[str]] = [[], []]
    uncoded = "any"
    if isinstance(subwords, Marian | Published):  # The kinds that nmt learns can spell any text.
        remaining = iter(pairs)
        sample = list(islice(remaining, _SAMPLE))
        _check_coverage(subwords, sample, reporter)
        characters, uncoded = _survey(subwords, chain(sample, remaining))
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
    characters[0] = sorted(letters.union(characters[0]))
    controls = [piece for piece in prefixes if piece not in letters]
    extended = _with_tokens(subwords, characters, [*controls, *tags])
    extended.directions = directions if len(wanted) == 1 else replace(directions, default=None)
    if new := sorted({*characters[0], *characters[1]}):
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


def _segmenter(subwords: Subwords, side: str) -> Segmenter:
    assert isinstance(subwords, Marian | Published)
    return subwords.segmenters[side] if isinstance(subwords, Marian) else subwords.segmenter


def _check_coverage(
    subwords: Marian | Published, pairs: list[Sequence[str]], reporter: Reporter
) -> None:
    for column, side in enumerate(_SIDES):
        segmenter = _segmenter(subwords, side)
        texts = (pair[1] if column else subwords.split_code(pair[0])[1] for pair in pairs)
        ids = [token for text in texts for token in segmenter.encode(text)]
        if (share := ids.count(segmenter.vocabulary.unk) / max(1, len(ids))) > _MOST_UNKNOWN:
            reporter.warn(
                f"{share:.0%} of the {side}'s tokens are unknown to the model, so it has much to "
                "learn. Is it a model of these languages, in this direction?"
            )


def _survey(
    subwords: Marian | Published, pairs: Iterable[Sequence[str]]
) -> tuple[list[list[str]], str]:
    """Return each side's unknown characters, and a source with no language code, if any."""
    seen: list[set[str]] = [set(), set()]
    unknown: list[set[str]] = [set(), set()]
    uncoded = ""
    for pair in pairs:
        code, source = subwords.split_code(pair[0])
        uncoded = uncoded if code else source
        for column, text in enumerate((source, pair[1])):
            if not seen[column].issuperset(text):  # Few lines bring a new character.
                seen[column].update(text)
                unknown[column].update(_segmenter(subwords, _SIDES[column]).unknown(text))
    return [sorted(side) for side in unknown], uncoded


def _with_default(
    subwords: Subwords, directions: Directions, wanted: Languages, reporter: Reporter
) -> Directions:
    if subwords.language_codes and not _names_one_language(wanted.target):
        return directions
    if wanted == UNNAMED:
        return replace(directions, default=directions.pick(None))
    if found := directions.find(wanted):
        return replace(directions, default=found)
    new = _new_direction(subwords, directions.groups, wanted)
    reporter.note(f"Adding the direction {wanted}, which the model lacks.")
    group = Group(new.languages[:1], new.languages[1:], new.source_prefix, new.target_prefix)
    return Directions((*directions.groups, group), new)


def _names_one_language(code: str) -> bool:
    return code not in (*UNNAMED, "mul") and identify(code) is not None


def _new_direction(subwords: Subwords, groups: Sequence[Group], wanted: Languages) -> Direction:
    """Make a direction whose prefixes have the form of those that the model has."""
    if not any("{target}" in piece for piece in (*groups[0][2], *groups[0][3])):
        names = [(language.display_name() if (language := identify(c)) else c) for c in wanted]
        names = [c if n.startswith("Unknown") else n for c, n in zip(wanted, names, strict=True)]
        task = "translate {} to {}:".format(*names)
        cut = _segmenter(subwords, "source").model.encode_as_pieces(task)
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


def _with_tokens(subwords: Subwords, characters: list[list[str]], tags: list[str]) -> Subwords:
    both = [*characters[0], *characters[1]]
    if not both and set(subwords.source_pieces).issuperset(tags):
        return copy.copy(subwords)
    if isinstance(subwords, Lossless):
        return subwords.with_tags([tag for tag in dict.fromkeys(tags) if tag not in subwords.tags])
    if isinstance(subwords, Published):
        old = subwords.vocabulary
        controls = [*subwords.controls, *range(len(old.pieces), len(_longer(old, tags).pieces))]
        model = _with_characters(subwords.files[MODEL], both)
        return Published.of(model, _longer(old, tags + both), subwords.pad, subwords.bos, controls)
    assert isinstance(subwords, Marian)
    models = {
        f"{side}.spm": _with_characters(subwords.files[f"{side}.spm"], new)
        for side, new in zip(_SIDES, characters, strict=True)
    }
    source, target = _longer(subwords.source, tags + both), _longer(subwords.target, tags + both)
    return Marian.of(models, source, target, subwords.pad, subwords.bos)


def _longer(vocabulary: Vocabulary, pieces: list[str]) -> Vocabulary:
    known = set(vocabulary.pieces)
    new = [piece for piece in dict.fromkeys(pieces) if piece not in known]
    return replace(vocabulary, pieces=[*vocabulary.pieces, *new])


def _with_characters(model: bytes, characters: list[str]) -> bytes:
    """Add the characters as pieces. No longer piece has them, so other text is cut as before."""
    proto = model_proto.parse(model)
    lowest, known = min(p.score for p in proto.pieces), {p.piece for p in proto.pieces}
    for character in dict.fromkeys(characters):
        if character not in known:
            proto.pieces.add(piece=character, score=lowest)
    return bytes(proto.SerializeToString())
