"""Putting tags around the words that translate their content, and writing the line."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from nmt_cli.engines.interface import Floats
from nmt_cli.text.words import Range, is_unspaced
from nmt_cli.translation.source.markup import Tag
from nmt_cli.translation.target.drafts import best_boundary
from nmt_cli.translation.target.restoring import Word

_GUESS = 0.25  # A pair of tags whose words have less weight than this is flagged.
_SHORT = 3  # Letters.

Placed = tuple[int, str, Tag]  # Before which word, whether it opens, closes or is alone, and it.


class Writer:
    """Pairs are placed from the outside in, so they nest as they did. Siblings may swap."""

    def __init__(self, words: Sequence[Word], tags: Sequence[Tag]) -> None:
        self._words, self.flags = words, set[str]()
        self._placed = list[Placed]()
        if tags:
            links = [
                (n, *at, weight) for n, word in enumerate(words) for at, weight in word.weights
            ]
            table = np.array(sorted(links, key=lambda link: link[1])).reshape(-1, 4).T
            self._owners, self._starts, self._ends, self._weights = table[0].astype(int), *table[1:]
            self._totals = np.bincount(self._owners, self._weights, len(words))
            self._placed = list(self._place(tags, 0, len(words)))

    def write(self) -> tuple[str, list[list[int]]]:
        """The text, and its alignment."""
        groups = {at: list(group) for at, group in groupby(self._placed, lambda tag: tag[0])}
        texts, length, alignment = [], 0, []
        for index, word in enumerate(self._words):
            before = _between(groups[index], word.gap, not index) if index in groups else word.gap
            start, length = length + len(before), length + len(before) + len(word.text)
            texts += [before, word.text]
            if word.verbatim or word.text[:1].isalnum():
                alignment += [[*link, start, length] for link in word.links]
        last = _between(groups.get(len(self._words), []), "", not self._words)
        return "".join(texts) + last.rstrip(" "), sorted(alignment)

    def _place(self, siblings: Sequence[Tag], first: int, end: int) -> Iterator[Placed]:
        """Among the words from `first` to `end`."""
        siblings = sorted(siblings, key=lambda tag: tag.start)
        ranges: dict[int, Range] = {}
        free = np.ones(len(self._words), bool)
        pairs = [n for n, tag in enumerate(siblings) if tag.closing]
        for n in sorted(pairs, key=lambda n: siblings[n].end - siblings[n].start):
            if found := self._around(siblings[n], first, end, free):
                ranges[n], free[slice(*found)] = found, False
        open_cuts = np.ones(len(self._words) + 1, bool)
        for start, stop in ranges.values():
            open_cuts[start + 1 : stop] = False
        earliest = first  # Those that stand alone keep their order, as one may close another.
        for n, tag in enumerate(siblings):
            if n not in ranges:
                earliest = self._cut(tag, earliest, end, open_cuts)
                ranges[n] = earliest, earliest
        for n, (start, stop) in sorted(ranges.items(), key=lambda item: (item[1], item[0])):
            yield start, "opens" if siblings[n].closing else "alone", siblings[n]
            if siblings[n].closing:
                yield from self._place(siblings[n].children, start, stop)
                yield stop, "closes", siblings[n]

    def _around(self, tag: Tag, first: int, end: int, free: np.ndarray) -> Range | None:
        """The run of free words with the most weight inside the pair, and the least outside it."""
        links = (self._starts < tag.end) & (self._ends > tag.start)
        inside, free = self._weight(links)[first:end], free[first:end]
        if not (inside * free).any():
            self.flags.update([] if tag.children else [tag.flag])
            return None
        if inside.sum() < _GUESS:
            self.flags.add(tag.flag)
        gains = np.where(free, 2 * inside - self._totals[first:end], -np.inf)
        if (gains >= 0).all():
            return first, end
        # An article attends to its noun as much as the noun does, so a longer word counts more.
        lengths = np.array([min(len(word.text), _SHORT + 1) for word in self._words[first:end]])
        start = last = core = int(np.where(free, inside * lengths, -1).argmax())
        start -= int(np.cumsum([0, *gains[:start][::-1]]).argmax())
        last += int(np.cumsum([0, *gains[last + 1 :]]).argmax())
        if len(set(self._starts[links].tolist())) == 1:  # A word does not take its article along.
            while start < core and lengths[start] <= _SHORT and self._is_spaced(first + start):
                start += 1
            while last > core and lengths[last] <= _SHORT and self._is_spaced(first + last):
                last -= 1
        return first + start, first + last + 1

    def _is_spaced(self, word: int) -> bool:
        return not is_unspaced(self._words[word].text)

    def _cut(self, tag: Tag, first: int, end: int, open_cuts: np.ndarray) -> int:
        left = self._weight(self._starts < tag.start)[first:end]
        right = self._totals[first:end] - left
        at = first + (end - first if not right.any() else best_boundary(left, right))
        cuts = first + np.flatnonzero(open_cuts[first : end + 1])
        return int(cuts[abs(cuts - at).argmin()])

    def _weight(self, links: np.ndarray) -> Floats:
        """Each word's, over these links."""
        sums = np.bincount(self._owners[links], self._weights[links], len(self._words))
        return sums.astype(np.float32)


def _between(tags: Sequence[Placed], gap: str, starts_line: bool) -> str:
    """The space goes after closing tags and before opening ones. Others have their own spaces."""
    spaced = any(tag.separates or any(tag.spaces) for _, _, tag in tags)
    text, gap = "", "" if spaced else gap
    for _, role, tag in tags:
        if role == "opens":
            text, gap = text + gap + tag.text, ""
        elif role == "closes":
            text += tag.closing
        else:
            before = tag.spaces[0] and not text.endswith(" ") and bool(text or not starts_line)
            text += " " * before + tag.text + " " * tag.spaces[1]
    return text + gap
