"""A translation memory: any corpus, for exact and close matches."""

import os
import re
from functools import cached_property

from nmt_cli.corpus.locate import locate
from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.documents.passages import Passage, is_balanced
from nmt_cli.documents.segments import Code, Match, Piece, joined, shown
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import UNNAMED, Languages
from nmt_cli.text.normalization import normalize
from nmt_cli.translation.source.spans import find_spans

CLOSE = 0.75  # The least share of characters that a close match has in common with its segment.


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

    def exact(self, passage: Passage) -> list[Piece] | None:
        """A passage with codes matches only if the memory spells them out on both sides."""
        if not (target := self._targets.get(normalize(shown(passage.pieces)))):
            return None
        # A translation has line breaks of its own, if any.
        codes = [p for p in passage.pieces if isinstance(p, Code) and not p.shown.isspace()]
        if not codes:
            return [target]
        spellings = sorted({code.shown for code in codes}, key=len, reverse=True)
        if not all(spellings):
            return None
        pieces: list[Piece] = [*re.split(f"({'|'.join(map(re.escape, spellings))})", target)]
        for index in range(1, len(pieces), 2):
            if not (code := next((code for code in codes if code.shown == pieces[index]), None)):
                return None
            pieces[index] = codes.pop(codes.index(code))
        is_broken = codes or is_balanced(pieces) < is_balanced(passage.pieces)
        return None if is_broken else list(joined(pieces))

    def message(self, source: str) -> str | None:
        """A program's message, if it keeps its placeholders. They may have got numbers."""
        target = self._targets.get(normalize(source))
        if not target or _placeholders(target) != _placeholders(source):
            return None
        before, _, after = source.partition(source.strip())
        return before + target + after

    def closest(self, passage: Passage) -> Match | None:
        """As in translators' tools, one that differs only in its formatting counts as 99%."""
        from rapidfuzz.distance.Levenshtein import normalized_similarity
        from rapidfuzz.process import extractOne

        text = normalize(passage.text())
        found = extractOne(text, self._sources, scorer=normalized_similarity, score_cutoff=CLOSE)
        return found and Match(min(int(100 * found[1]), 99), found[0], self._targets[found[0]])

    @cached_property
    def _sources(self) -> list[str]:
        return list(self._targets)


def _placeholders(message: str) -> list[str]:
    """Of an ICU plural or select, only its argument's name."""
    message = re.sub(r"%\d+\$", "%", message)
    return sorted(
        message[a:b].partition(",")[0] for a, b in find_spans(message, ()) if message[a] in "%{$"
    )
