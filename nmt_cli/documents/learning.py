"""People's corrections as a memory, so that their wording carries over to similar segments.

A correction that arrives makes the machine's similar segments stale. One that goes, as when its
source changes, makes nothing stale. So the run that has taken a correction leaves nothing to do.
"""

import re
from collections.abc import Iterable

from nmt_cli.documents.segments import Lesson, Segment
from nmt_cli.documents.units import digest
from nmt_cli.memory import Memory
from nmt_cli.text.languages import Languages

_SIMILAR = 0.75  # A segment is translated again only for a correction that is this similar.
_NOTED = 8  # A segment's entry notes this many corrections at most.
_SYNTAX = re.compile(r"[\\&<\[`*_~]")  # A file's own markup may be wrong in another place.


class Corrections:
    def __init__(self, lessons: Iterable[Lesson], languages: Languages) -> None:
        self._current = Memory.load([], languages)
        self._former = Memory.load([], languages)
        for source, target, is_current in lessons:
            memory = self._current if is_current else self._former
            exact = is_current and not _SYNTAX.search(target)
            # With a context of its own, no correction replaces another. Two that differ get a flag.
            memory.add(source, target, context=target, exact=exact)

    def with_memory(self, approved: Memory | None) -> Memory:
        """A correction wins over the memory's files, unless its source has changed or gone."""
        return self._current.followed_by(approved or Memory()).followed_by(self._former)

    def note(self, segment: Segment, texts: Iterable[str]) -> None:
        """Give a segment the digests of the corrections that are similar to its texts."""
        for text in texts:
            current = _similar(self._current, text)
            segment.lessons += [*current, *_similar(self._former, text)]
            segment.closest_lessons += current[:1]


def _similar(memory: Memory, text: str) -> list[str]:
    matches = memory.close(text, _NOTED, _SIMILAR)
    return [digest(f"{match.source}\0{match.target}")[:8] for match in matches]
