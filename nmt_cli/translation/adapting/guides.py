"""Turning a close match into a guide for the search: which of its words hold, and how firmly.

The model is forced through the approved translation on its own source. A token's head start
cancels the negative log-probability that it has there. So the match's wording wins where the source
is the same, and loses where the new source makes it less probable than it was.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Indel

from nmt_cli.engines.interface import Floats
from nmt_cli.memory.comparing import folded
from nmt_cli.search.processors.following import Guide, GuideToken
from nmt_cli.text.words import word_ranges
from nmt_cli.translation.source.parts import Part
from nmt_cli.translation.target.drafts import Draft

# These were tuned on validation sets of software help and of support chat.
_MOVED = 0.3  # A source word that has only moved counts as this much of a change.
_DISTRUST = 0.8  # A word that attends only to changed words loses this share of its trust.
_FAINT, _FIRM = 0.35, 0.7  # Between these similarities, a head start grows to its full size.
_FAINT_STRENGTH = 0.4  # A faint match's head starts have this share of their full size.
_MARGIN = 1.0  # A firm match's head starts are larger by this much.
_LEAVING, _MID_WORD, _SKIPPING = 1.5, 1.0, 0.5  # A guide has these costs for an equal source.
_TOLERATED = 1.5  # A token that loses this much log-probability keeps 1/e of its trust.
_DISTINCTIVE_LETTERS = 4  # A token with this many letters seldom occurs by chance.


@dataclass(eq=False)
class Precedent:
    """A close match as the model reads it, with stand-ins, beside the part that it is to steer."""

    approved: Draft
    new: Part

    @cached_property
    def old_words(self) -> list[str]:
        return _words(self.approved.part.source.text, self.approved.source_words)

    @cached_property
    def new_words(self) -> list[str]:
        return _words(self.new.source.text, word_ranges(self.new.source.text))

    @cached_property
    def similarity(self) -> float:
        return Indel.normalized_similarity(self.old_words, self.new_words)

    @property
    def differs_in_words(self) -> bool:
        """Tell whether the sources differ in more than case and punctuation."""
        old, new = (list(filter(str.isalnum, side)) for side in (self.old_words, self.new_words))
        return old != new

    @property
    def expected_length(self) -> float:
        """Estimate the new translation's tokens from the approved one's."""
        return len(self.approved.tokens) + len(self.new.ids) - len(self.approved.part.ids)

    def guide(self, share: float, new_logprobs: Floats | None) -> Guide:
        """With `new_logprobs`, a token that the new source makes less probable loses its trust."""
        logprobs = self.approved.token_logprobs  # These are on its own source.
        assert logprobs is not None
        firmness = float(np.clip((self.similarity - _FAINT) / (_FIRM - _FAINT), 0, 1))
        closeness = max(0.0, 2 * self.similarity - 1)
        strength = _FAINT_STRENGTH + (1 - _FAINT_STRENGTH) * firmness
        draft, members = self.approved, self.approved.membership
        trust = np.append(np.where(members, self._trust(), 1).min(1), 1)
        if new_logprobs is not None:
            trust *= np.exp(-((np.maximum(logprobs - new_logprobs, 0) / _TOLERATED) ** 2))
        head_starts = trust * strength * (_MARGIN * firmness - logprobs)
        continues_word = (members[1:] & members[:-1]).any(1)
        letters = draft.subwords.all_letters
        tokens = map(
            GuideToken,
            draft.tokens,
            trust.tolist(),
            head_starts.tolist(),
            np.concatenate([[True], ~continues_word, [True]]).tolist(),
            [len(letters[token]) >= _DISTINCTIVE_LETTERS for token in draft.tokens],
        )
        costs = _LEAVING * closeness, _MID_WORD * firmness, _SKIPPING * closeness
        return Guide(list(tokens), share, *costs)

    def _trust(self) -> Floats:
        """Say of each approved word how surely it still holds, from 0 to 1."""
        draft, weights = self.approved, self.approved.weights
        changed_share = weights @ self._changes() / np.maximum(weights.sum(1), 1e-6)
        trust: Floats = 1 - _DISTRUST * changed_share
        gone = set(filter(str.isalnum, self.old_words)) - set(self.new_words)
        for index, word in enumerate(_words(draft.text, draft.words)):
            is_name_or_number = not draft.text[slice(*draft.words[index])].islower()
            if word in gone and is_name_or_number:
                trust[index] = 0
        return trust

    def _changes(self) -> Floats:
        """Say of each old source word how much it has changed, from 0 to 1."""
        old, new, draft = self.old_words, self.new_words, self.approved
        changes = np.zeros(len(old), np.float32)
        for edit in Indel.editops(old, new):
            if edit.tag == "delete":
                word = old[edit.src_pos]
                changes[edit.src_pos] = _MOVED if new.count(word) >= old.count(word) else 1
        # A glossary wins, so a term that the match translates otherwise counts as changed.
        for term in (kept for kept in draft.missing if kept.flag == "term"):
            changes[[term.start <= start < term.end for start, _ in draft.source_words]] = 1
        return changes


def _words(text: str, ranges: list[tuple[int, int]]) -> list[str]:
    return [folded(text[start:end]).lower() for start, end in ranges]
