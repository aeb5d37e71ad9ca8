"""Finding the letter that a model means by its unknown token. T5 writes that for Ä, Ö and œ.

Each letter that would fit is tried in a spelling that the vocabulary has: Ä as ä, and œ as oe. The
model's score for these spellings picks one.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import regex

from nmt_cli.engines.interface import Pair
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.base import SPACE
from nmt_cli.text.normalization import normalize
from nmt_cli.text.words import pattern
from nmt_cli.translation.target.drafts import HOLE, Draft

# Each pattern matches at a hole where such a character may stand.
_INITIAL = r"(?<!\p{Ll}).\p{L}"
_STARTS_SENTENCE = r"(?<=(?:^|[.!?] )\W{0,3})"
# Scores hardly tell Ö from Ä, but few stems start with it: Öffnung, Ökologie, Öl, Österreich.
_AFTER_O = r"(?i:f(?!f[ci])|k|l(?!te(?:r|st))|d(?!er)|st(?:er|[lr])|s[eo]|r[et]|[vz])"
_CHARACTERS = {  # Only those that a model has no token for are tried. T5 lacks them all.
    "de": {"Ä": rf"(?!.{_AFTER_O}){_INITIAL}", "Ö": rf"(?=.{_AFTER_O}){_INITIAL}", "§": r". \d"},
    "fr": {
        "ë": r"(?<=[aou]).l|(?<=o|gu).",
        "ï": r"(?<=[aeéu]).|(?<=o).(?!l)",
        "œ": rf"(?!{_STARTS_SENTENCE}).[ui]",
        "Œ": rf"{_STARTS_SENTENCE}.[ui]|.[UI]",
        "ÂÇÈÊÔ": _INITIAL,
        "À": r"(?<!\w). ",
    },
    "ro": {"ĂȘȚŞŢ": _INITIAL},
}
_NEAR = {"ë": "e", "ï": "i", "œ": "oe", "Œ": "oe", "§": "Artikel"}  # Others become small.
_UNKNOWN = "\ue000"  # This private character is encoded as the unknown token.
_MOST_HOLES = 8  # A text with more is no misspelled translation.
# A spelling loses some log-probability against the unknown token. These three are such losses.
_MOST_LOSS = 25
_LEAST_LEAD = 1  # A letter must beat the others by this much.
_ASCII_HANDICAP = 3  # An ASCII letter has a token, so the model has more likely meant another.


def decoded(subwords: Subwords, tokens: Sequence[int]) -> str:
    """Decode, with a HOLE for each unknown token."""
    if subwords.unk not in tokens:
        return subwords.decode(tokens)
    pieces = {subwords.unk: HOLE, subwords.eos: ""}
    text = "".join(pieces.get(token, subwords.pieces[token]) for token in tokens)
    return normalize(text.replace(SPACE, " "))


@dataclass
class Respeller:
    subwords: Subwords
    language: str
    logprobs: Callable[[list[Pair]], list[float]]  # It scores each target as a whole.

    def __call__(self, drafts: Sequence[Draft]) -> None:
        """Put the letters into the drafts' texts. A hole that no letter fits stays."""
        holes = [
            (draft, hole.start(), list(self._fitting(draft, hole.start())))
            for draft in drafts
            if draft.has_hole and draft.text.count(HOLE) <= _MOST_HOLES
            for hole in re.finditer(HOLE, draft.text)
        ]
        pairs = [self._pair(draft, at, c) for draft, at, letters in holes for c in letters]
        logprobs = iter(self.logprobs(pairs) if pairs else ())
        for draft, at, letters in holes:
            losses = {letter: draft.logprob - next(logprobs) for letter in letters}
            draft.text = draft.text[:at] + _clear_winner(losses) + draft.text[at + 1 :]

    def _fitting(self, draft: Draft, at: int) -> Iterator[str]:
        """Yield the language's letters that have no token, and then those of the source's names."""
        for letters, place in _CHARACTERS.get(self.language, {}).items():
            if pattern(place).match(draft.text, at):
                yield from (c for c in letters if self.subwords.unk in self._encode(c))
        word = pattern(r"(?<=(\p{L}*)).(\p{L}*)").match(draft.text, at)
        assert word
        # A model that reads Sao Paulo may mean São Paulo.
        name = rf"\b(?=\p{{Lu}}\p{{L}}{{2}}){word[1]}(\p{{L}}){word[2]}\b"
        yield from set(regex.findall(name, draft.part.source.text))

    def _pair(self, draft: Draft, at: int, letter: str) -> Pair:
        near = letter if letter.isascii() else _NEAR.get(letter, letter.lower())
        text = draft.text[:at] + near + draft.text[at + 1 :]
        target = self._encode(text.replace(HOLE, _UNKNOWN))
        return Pair(draft.part.ids, (*target, self.subwords.eos))

    def _encode(self, text: str) -> tuple[int, ...]:
        return self.subwords.encode_text(text, "target")


def _clear_winner(losses: dict[str, float]) -> str:
    """Return the letter that loses the least, or HOLE if that is in doubt."""
    costs = {c: loss + _ASCII_HANDICAP if c.isascii() else loss for c, loss in losses.items()}
    best = min(costs, key=costs.__getitem__, default=HOLE)
    runner_up = min([_MOST_LOSS, *(cost for letter, cost in costs.items() if letter != best)])
    return best if costs and costs[best] < runner_up - _LEAST_LEAD else HOLE
