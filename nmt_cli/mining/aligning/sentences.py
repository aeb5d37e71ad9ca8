"""Holds what the aligner is given: sentences, and what kind of boundary comes before each."""

from collections.abc import Sequence
from typing import NamedTuple

from nmt_cli.mining.aligning.path import Group

# Each of these is a boundary. So is any other name, which stands for a kind of paragraph.
SENTENCE, CLAUSE, PARAGRAPH = "sentence", "clause", "paragraph"
_STOPS = (".", "!", "?", "…", "。", "！", "？", "؟", "।")


class Sentence(NamedTuple):
    text: str
    boundary: str  # It says what starts here: a heading, say, or only a clause.
    number: int = 0  # This is its line or sentence number.
    gloss: str = ""  # This is a model's rough translation of it.

    @property
    def words(self) -> str:
        """A gloss adds words that the other text is likely to have as they are."""
        return f"{self.text} {self.gloss}"


class Texts(NamedTuple):
    source: Sequence[Sentence]
    target: Sequence[Sentence]

    def of_group(self, group: Group) -> "Texts":
        return Texts(
            [self.source[n] for n in group.sources], [self.target[n] for n in group.targets]
        )


def boundary_after(before: str, text: str) -> str:
    """Tell whether a text in the middle of a paragraph starts a sentence, or only a clause."""
    has_stop = before.rstrip(" \"'»«”“’)]」』").endswith(_STOPS)
    return SENTENCE if has_stop and not text[:1].islower() else CLAUSE


def length_of(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.text) + 1 for sentence in sentences)
