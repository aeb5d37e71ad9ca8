"""Our subwords as a tokenizer.json, with which transformers gives the same ids for any text.

Normalised text has no white space but single spaces, so the other kinds are free to be marks.
"""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import regex

from nmt_cli.errors import NmtError, option
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.base import RESERVED, SPACE, SYNTHETIC, byte_ids
from nmt_cli.subwords.bpe import END, GLUE, JOINER, LETTER, LONGEST_RUN, Bpe
from nmt_cli.subwords.wordpiece import Wordpiece

_MARK = "\t"

Rules = list[tuple[str, str]]  # Each has a pattern, and the text that replaces it.


class _Scheme(NamedTuple):
    names: list[str]  # They are in id order.
    model: dict[str, Any]
    cutting: Rules  # They cut text into the model's units, with spaces between them.
    spelling: Rules  # They turn a name into its text.
    joining: Rules


def tokenizer_json(subwords: Subwords) -> tuple[dict[str, Any], list[str]]:
    """Return the file's content, and its names for our ids."""
    assert isinstance(subwords, Bpe | Wordpiece)
    scheme = _bpe(subwords) if isinstance(subwords, Bpe) else _wordpiece(subwords)
    clean = [(_one_of(filter(str.isspace, _characters())) + "+", " "), (r" \z", "")]
    normalizers = [{"type": "NFC"}, {"type": "Prepend", "prepend": " "}]
    normalizers += replacing(clean + scheme.cutting)
    decoders = [
        *replacing(scheme.spelling),
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        *replacing([*scheme.joining, (r"\s+", " "), (r"\A | \z", "")]),
    ]
    split = {"type": "Split", "pattern": {"String": " "}, "behavior": "Removed", "invert": False}
    # The user writes a language's tag before a source. Marked as special, it would be cut up.
    tags = [tag for tag in subwords.tags if tag != SYNTHETIC]
    content = {
        "version": "1.0",
        "added_tokens": [added_token(tag, scheme.names.index(tag), special=False) for tag in tags],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": split,
        "model": scheme.model | {"byte_fallback": True},
        "post_processor": appending(scheme.names[subwords.eos], subwords.eos),
        "decoder": {"type": "Sequence", "decoders": decoders},
    }
    return content, scheme.names


def added_token(name: str, index: int, special: bool) -> dict[str, Any]:
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": index, "content": name, "special": special, **flags}


def _bpe(subwords: Bpe) -> _Scheme:
    """A piece is named as it is spelled, so the user's own joiner matches none.

    A space is then the suffix of a unit's last character, and a lone END is the mark with it.
    """
    names = [*RESERVED, *map(subwords.spell, subwords.pieces[len(RESERVED) :])]
    names[subwords.pieces.index(END)] = f"{_MARK} "
    ids = {name: index for index, name in enumerate(names)}
    learned = sorted(subwords.merges, key=subwords.merges.__getitem__)
    merges = [(subwords.spell(left), subwords.spell(right)) for left, right in learned]
    if lost := [part for merge in merges for part in merge if part not in ids]:
        raise NmtError(
            f"A tokenizer.json cannot express this model's subwords: they merge {lost[0]!r}, "
            f"which has no token of its own. A larger {option('vocab_size')} avoids that."
        )
    letter = _one_of(regex.findall(LETTER, _characters()))
    other = f"(?!{letter})[^ {GLUE}]"
    never_last = f"(?!{_one_of(name[0] for name in names if name[1:] == ' ')})[^ ]"
    return _Scheme(
        names,
        {"type": "BPE", "vocab": ids, "merges": merges, "end_of_word_suffix": " "},
        cutting=[
            (rf"{letter}{{{LONGEST_RUN}}}\K(?={letter})", f" {GLUE}"),
            (rf"{other}\K(?={letter})", f"{GLUE} "),
            (f"(?<=[^ {GLUE}])(?={other})", f" {GLUE}"),
            (rf"(?:{never_last}|{JOINER}{GLUE})\K(?![^ ])", _MARK),
        ],
        spelling=[(_MARK, "")],
        joining=[(f" ?{GLUE} ?", "")],
    )


def _wordpiece(subwords: Wordpiece) -> _Scheme:
    """The Unigram model would find the names of bytes and control tokens in the user's text.

    So those that the user wrote are cut where the script changes, which no learned piece reaches
    across, and the user's own ▁ is put as the names of its bytes.
    """
    scores = [(piece, subwords.model.get_score(i)) for i, piece in enumerate(subwords.pieces)]
    in_bytes = "".join(RESERVED[index] for index in byte_ids(SPACE))
    return _Scheme(
        subwords.pieces,
        {"type": "Unigram", "vocab": scores, "unk_id": subwords.unk},
        cutting=[
            ("(?:(?<=<)|(?<=</)|(?<=<0))(?=[a-z])", _MARK),
            (SPACE, f"{_MARK}{in_bytes}{_MARK}"),
            (" ", f" {SPACE}"),
            (_MARK, " "),
        ],
        spelling=[(SPACE, " ")],
        joining=[],
    )


def replacing(rules: Rules) -> list[dict[str, Any]]:
    return [{"type": "Replace", "pattern": {"Regex": old}, "content": new} for old, new in rules]


def appending(name: str, index: int) -> dict[str, Any]:
    first, second = ({"Sequence": {"id": text, "type_id": 0}} for text in "AB")
    end = {"SpecialToken": {"id": name, "type_id": 0}}
    return {
        "type": "TemplateProcessing",
        "single": [first, end],
        "pair": [first, second, end],
        "special_tokens": {name: {"id": name, "ids": [index], "tokens": [name]}},
    }


def _characters() -> str:
    return "".join(map(chr, range(sys.maxunicode + 1)))


def _one_of(characters: Iterable[str]) -> str:
    """Build a class from ranges of code points, so that no engine's Unicode version matters."""
    points = set(map(ord, characters))
    firsts = sorted(point for point in points if point - 1 not in points)
    lasts = sorted(point for point in points if point + 1 not in points)
    ranges = "".join(rf"\x{{{a:X}}}-\x{{{b:X}}}" for a, b in zip(firsts, lasts, strict=True))
    return f"[{ranges}]"
