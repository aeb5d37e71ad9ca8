"""Finds a text's exact and close matches in the indices of a memory, and chooses among them."""

import copy
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from nmt_cli.corpus.formats.po import MANY
from nmt_cli.corpus.locate import locate
from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.errors import NmtError
from nmt_cli.memory.cache import cached_index
from nmt_cli.memory.comparing import key_of, similarity
from nmt_cli.memory.fitting import ExactMatch, Query, exact_key
from nmt_cli.memory.formatting import takes_same_arguments
from nmt_cli.memory.index import Entry, GrowingIndex, Index
from nmt_cli.memory.inline import bare_text, unescaped
from nmt_cli.memory.reading import entries_of, read_entries
from nmt_cli.text.languages import UNNAMED, Languages
from nmt_cli.text.normalization import check_unicode
from nmt_cli.text.pieces import Piece, shown

_Name = str | os.PathLike[str]


class Match(NamedTuple):
    source: str  # Both sides are normalised, and have no tags.
    target: str
    similarity: float  # The share of words that the two sources have in common, from 0 to 1.


class _Candidate(NamedTuple):
    layer: int  # This is the position of its index in the memory. The lowest wins.
    entry: Entry
    match: ExactMatch


class Memory:
    """Approved translations. An added pair wins over the files, and an earlier file over a later.

    Any number of threads may use a memory at once.
    """

    def __init__(self) -> None:
        self.paths: list[Path] = []  # The pairs were read from these files.
        self._languages = UNNAMED
        self._added = GrowingIndex()
        self._indices: list[Index] = [self._added]

    @classmethod
    def load(
        cls,
        paths: _Name | Iterable[_Name],
        langs: str | tuple[str, str] | None = None,
        encoding: str = "utf-8",
    ) -> Self:
        """Read one corpus or several, each of any kind that `nmt preprocess` takes."""
        memory = cls()
        if langs:
            memory._languages = (
                Languages.parse(langs) if isinstance(langs, str) else Languages(*langs)
            )
        named = memory._languages if memory._languages != UNNAMED else None
        options = ReadOptions(named, encoding=encoding, for_memory=True)
        for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
            corpora = locate([os.fspath(path)], [], [], options)
            index = cached_index(corpora.paths(), options, read_entries(corpora.train, encoding))
            if not index:
                raise NmtError(f"{path} has no pair with text on both sides.")
            memory._indices.append(index)
            memory.paths += corpora.paths()
        return memory

    def __bool__(self) -> bool:
        """Tell whether the memory has any pair."""
        return any(self._indices)

    def extended(self) -> Self:
        """Return a memory that sees all of this one's pairs, and keeps its additions to itself."""
        memory = copy.copy(self)
        memory._added = GrowingIndex()
        memory._indices = [memory._added, *self._indices]
        return memory

    def followed_by(self, other: "Memory") -> Self:
        """Return a memory that has the pairs of both, and in which this one's win."""
        memory = copy.copy(self)
        memory._indices = [*self._indices, *other._indices]
        return memory

    def add(self, source: str, target: str, context: str = "", *, exact: bool = True) -> None:
        """Add a pair, which takes the place of any that was added for this source and context.

        Without `exact`, it is only ever a close match.
        """
        for text in (source, target, context):
            check_unicode(text)
        pair = Entry(source, target, context, is_exact=exact)
        self._added.replace(list(entries_of(pair, self._languages)))

    def exact(
        self, pieces: Sequence[Piece], context: str = "", count: int | None = None
    ) -> ExactMatch | None:
        """Return the approved translation of the same source, with the codes of `pieces` in it.

        `context` is a message's key or the like, and `count` asks for a plural form. The result
        has line breaks only if `pieces` has some.
        """
        return self._best(Query(pieces), context, count) if self else None

    def message(
        self, source: str, context: str = "", count: int | None = None
    ) -> ExactMatch | None:
        """Look up a program's message with all its syntax. It must take the same arguments."""
        match = self._best(Query([source], keeps_lines=True), context, count) if self else None
        return match if match and takes_same_arguments(source, shown(match.pieces)) else None

    def close(self, text: str, limit: int, least: float) -> list[Match]:
        """Return the best matches with a similarity of `least` or more, for a text without tags."""
        text = unescaped(text)  # The memory's own texts are compared without entities.
        if not (self and (key := exact_key(text))):
            return []
        found = dict[str, tuple[float, Index]]()
        for index in filter(None, self._indices):
            for other in index.similar_keys(key):
                if other not in found and (share := similarity(key, other)) >= least:
                    found[other] = share, index
        best = sorted(found, key=lambda other: -found[other][0])[:limit]
        matches = (_match(text, found[other][1].entries(other)) for other in best)
        return sorted((m for m in matches if m.similarity >= least), key=lambda m: -m.similarity)

    def _best(self, query: Query, context: str, count: int | None) -> ExactMatch | None:
        keys = query.keys()
        found = [
            _Candidate(number, entry, match)
            for number, index in enumerate(self._indices)
            for key in keys
            for entry in index.entries(key)
            if entry.is_exact and _suits_count(entry, count)
            if (match := query.fit(entry.source, entry.target))
        ]
        if context and any(each.entry.context == context for each in found):
            found = [each for each in found if each.entry.context in ("", context)]
        if not found:
            return None

        def rank(candidate: _Candidate) -> tuple[int, ...]:
            layer, entry, match = candidate
            is_other_form = count is not None and not entry.counts
            is_respelled = not query.is_spelled_as(entry.source)
            by_context = entry.context != context, bool(entry.context)
            return layer, *by_context, is_other_form, len(match.flags), is_respelled

        best = min(map(rank, found))
        *others, chosen = (each.match for each in found if rank(each) == best)
        if any(shown(other.pieces).split() != shown(chosen.pieces).split() for other in others):
            chosen.flags.append("ambiguous")
        return chosen


def _suits_count(entry: Entry, count: int | None) -> bool:
    """Tell whether an entry has the right plural form. With no count, one or many will do."""
    if not entry.counts:
        return True
    if count is None:
        return 1 in entry.counts or MANY in entry.counts
    return (abs(count) if abs(count) < 200 else 100 + abs(count) % 100) in entry.counts


def _match(text: str, entries: list[Entry]) -> Match:
    """Make a match of the last entry, preferring a whole pair. A changed URL counts as a change."""
    usual = (entry for entry in reversed(entries) if _suits_count(entry, None) and entry.is_exact)
    entry = next(usual, entries[-1])
    source = bare_text(entry.source)
    return Match(source, bare_text(entry.target), similarity(key_of(text), key_of(source)))
