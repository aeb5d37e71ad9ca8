"""A translation memory: any corpus, for exact and close matches."""

import os
from functools import cached_property
from typing import NamedTuple

from nmt_cli.corpus.locate import locate
from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.documents.passages import Passage
from nmt_cli.documents.segments import CloseMatch
from nmt_cli.errors import NmtError
from nmt_cli.memory.formatting import (
    has_each_once,
    spelled_out,
    takes_same_arguments,
    with_formatting,
)
from nmt_cli.text.languages import UNNAMED, Languages
from nmt_cli.text.normalization import normalize
from nmt_cli.text.pieces import Code, Piece, Role, is_balanced, shown

CLOSE = 0.75  # The least share of characters that a close match has in common with its segment.


class ExactMatch(NamedTuple):
    pieces: list[Piece]
    flags: list[str]


class Memory:
    """Of two translations of one source, the later one counts."""

    def __init__(self, corpus: str | os.PathLike[str], languages: Languages, encoding: str) -> None:
        options = ReadOptions(languages if languages != UNNAMED else None, encoding=encoding)
        corpora = locate([os.fspath(corpus)], [], [], options)
        pairs = (pair for each in corpora.train for pair in read_pairs(each.corpus, encoding))
        self._targets = {source: target for _, source, target in pairs if source and target}
        self.paths = corpora.paths()
        if not self._targets:
            raise NmtError(f"{corpus} has no pair with text on both sides.")

    def exact(self, passage: Passage) -> ExactMatch | None:
        """The memory must have the passage's placeholders, but may lack its formatting."""
        # A translation has line breaks of its own, if any.
        codes = [p for p in passage.pieces if isinstance(p, Code) and not p.shown.isspace()]
        target = self._with_codes(shown(passage.pieces), codes)
        if target and (is_balanced(target) or not is_balanced(passage.pieces)):
            return ExactMatch(target, [])
        placeholders = [code for code in codes if code.role is Role.WORD]
        if placeholders != codes and (target := self._with_codes(passage.text(), placeholders)):
            return ExactMatch(with_formatting(target, passage.pieces), ["markup"])
        return None

    def message(self, source: str) -> str | None:
        """A program's message with all its syntax, if it takes the same arguments."""
        target = self._targets.get(normalize(source))
        if not target or not takes_same_arguments(source, target):
            return None
        before, _, after = source.partition(source.strip())
        return before + target + after

    def closest(self, passage: Passage) -> CloseMatch | None:
        """The same text counts as 99% here: its translation lacks a placeholder."""
        from rapidfuzz.distance.Levenshtein import normalized_similarity
        from rapidfuzz.process import extractOne

        text = normalize(passage.text())
        found = extractOne(text, self._sources, scorer=normalized_similarity, score_cutoff=CLOSE)
        if not found:
            return None
        source, similarity, _ = found
        return CloseMatch(min(int(100 * similarity), 99), source, self._targets[source])

    @cached_property
    def _sources(self) -> list[str]:
        return list(self._targets)

    def _with_codes(self, source: str, codes: list[Code]) -> list[Piece] | None:
        """Its translation, if that spells out each of the codes once."""
        if not (target := self._targets.get(normalize(source))):
            return None
        pieces = spelled_out(target, codes)
        return pieces if has_each_once(pieces, codes) else None
