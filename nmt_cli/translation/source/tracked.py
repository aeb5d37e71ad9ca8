"""Text that knows where each of its characters stood in the line as it was given."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from nmt_cli.text.normalization import normalize
from nmt_cli.text.words import Edit, Range, pattern


class Tracked(NamedTuple):
    text: str
    starts: Sequence[int]  # Each character started here in the line. The positions never decrease.
    ends: Sequence[int]

    @classmethod
    def of(cls, line: str) -> "Tracked":
        return cls(line, range(len(line)), range(1, len(line) + 1))

    def origin(self, start: int, end: int) -> Range:
        return self.starts[start], self.ends[end - 1]

    def at(self, position: int) -> int:
        """Return the index of the first character that stood at or after `position` in the line."""
        return bisect_left(self.starts, position)

    def cut(self, start: int, end: int | None = None) -> "Tracked":
        """Return a range of the text, without spaces at its edges."""
        inner = self.text[start:end]
        start += len(inner) - len(inner.lstrip(" "))
        inner = inner.strip(" ")
        end = start + len(inner)
        return Tracked(inner, self.starts[start:end], self.ends[start:end])

    def edited(self, edits: Iterable[Edit]) -> "Tracked":
        """Apply edits, which must be in order and replace at least one character each."""
        texts, starts, ends, at = [], list[int](), list[int](), 0
        for start, end, new in edits:
            texts += [self.text[at:start], new]
            if len(new) == end - start:  # As in a change of case: each keeps its own origin.
                starts += self.starts[at:end]
                ends += self.ends[at:end]
            else:
                starts += [*self.starts[at:start], *[self.starts[start]] * len(new)]
                ends += [*self.ends[at:start], *[self.ends[end - 1]] * len(new)]
            at = end
        if not texts:
            return self
        text = "".join(texts) + self.text[at:]
        return Tracked(text, [*starts, *self.starts[at:]], [*ends, *self.ends[at:]])

    def inserted(self, new: str, positions: Iterable[int]) -> "Tracked":
        """Put a text at each of these positions of the line, where no character now stands."""
        added = [(at, at + 1, character) for at in positions for character in new]
        if not added:
            return self
        own = zip(self.starts, self.ends, self.text, strict=True)
        starts, ends, text = zip(*sorted([*own, *added], key=lambda row: row[0]), strict=True)
        return Tracked("".join(text), starts, ends)

    def sub(self, source: str, replace: Callable[[str], str]) -> "Tracked":
        matches = pattern(source).finditer(self.text)
        return self.edited((*m.span(), new) for m in matches if (new := replace(m[0])) != m[0])

    def normalized(self) -> "Tracked":
        if (normal := normalize(self.text)) == self.text:
            return self
        spaced = self.edited((*m.span(), " ") for m in re.finditer(r"\s\s+|[^\S ]", self.text))
        spaced = spaced.cut(0, None if normal else 0)  # A line of invisible characters is empty.
        if spaced.text == normal:
            return spaced
        return spaced.sub(r"(?! )\X", lambda cluster: normalize(cluster) or cluster)
