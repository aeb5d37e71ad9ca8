"""Putting tags around the words that translate their content."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

import numpy as np

from nmt_cli.engines.interface import Floats
from nmt_cli.text.pieces import Code, Piece
from nmt_cli.text.words import Range, is_unspaced
from nmt_cli.translation.source.tags import Tag
from nmt_cli.translation.target.drafts import best_boundary
from nmt_cli.translation.target.restoring import Word

_LEAST_WEIGHT = 0.25  # A pair of tags whose words have less weight than this is flagged.
_SHORT_WORD = 3  # A word with no more letters than this may be an article.

Placed = tuple[int, Literal["opens", "closes", "alone"], Tag]  # The index is the next word's.
Link = tuple[Range, Range]  # A source word's characters, and a target word's pieces.


class TagPlacer:
    """Pairs are placed from the outside in, so they nest as they did. Siblings may swap."""

    def __init__(self, words: Sequence[Word], tags: Sequence[Tag]) -> None:
        self._words, self.flags = words, set[str]()
        self._placed = list[Placed]()
        self._empty = list[
            tuple[int, Tag]
        ]()  # Each pair here got no words, and stands at this gap.
        if tags:
            self._place_all(tags)
        if self._empty:
            self._words = _with_words_for(self._empty, words)
            self._place_all(tags)

    def pieces(self) -> tuple[list[Piece], list[Link]]:
        """Return the words with the tags among them, and the words' alignment."""
        groups = {at: list(group) for at, group in groupby(self._placed, lambda tag: tag[0])}
        pieces, links = list[Piece](), list[Link]()
        for index, word in enumerate(self._words):
            pieces += _between(groups[index], word.gap, not index) if index in groups else word.gap
            start = len(pieces)
            pieces += word.span or [word.text]
            if word.span or word.text[:1].isalnum():
                links += ((source, (start, len(pieces))) for source in word.links)
        last = _between(groups.get(len(self._words), []), "", not self._words)
        return pieces + (last[:-1] if last[-1:] == [" "] else last), links

    def _place_all(self, tags: Sequence[Tag]) -> None:
        # A row for each link: its word's index, its source's start and end, and its weight.
        links = [(n, *at, w) for n, word in enumerate(self._words) for at, w in word.weights]
        self._links = np.array(links).reshape(-1, 4)
        self._owners, starts, ends, _ = np.ascontiguousarray(self._links.T)
        self._last_ends = np.maximum.accumulate(ends)
        self._next_starts = np.minimum.accumulate(starts[::-1])[::-1].copy()
        self._placed = list(self._place(tags, 0, len(self._words)))

    def _place(self, siblings: Sequence[Tag], first: int, end: int) -> Iterator[Placed]:
        """Place tags and their children among the words from `first` to `end`."""
        if not siblings:
            return
        ranges = self._place_pairs(siblings, first, end)
        is_outside = np.ones(end + 1 - first, bool)
        for start, stop in ranges.values():
            is_outside[start + 1 - first : stop - first] = False
        cuts = first + np.flatnonzero(is_outside)  # These gaps between words lie inside no pair.
        earliest = first  # Tags that stand alone keep their order, as one may close another.
        for n, tag in enumerate(siblings):
            if n not in ranges:
                offset, window = self._window(tag, earliest, end)
                at = offset + window.gap_for(tag)
                after = cuts.searchsorted(at)
                nearby = cuts[max(0, after - 1) : after + 1]
                earliest = int(nearby[abs(nearby - at).argmin()])
                ranges[n] = earliest, earliest
                if tag.fallback:
                    self._empty.append((earliest, tag))
        for n, (start, stop) in sorted(ranges.items(), key=lambda item: (item[1], item[0])):
            yield from self._with_children(siblings[n], start, stop)

    def _with_children(self, tag: Tag, start: int, stop: int) -> list[Placed]:
        if not tag.closing:
            return [(start, "alone", tag)]
        inner = list(self._place(tag.children, start, stop))
        if tag.fallback and start == stop:  # Even the second placing has found it no words.
            inner.append((start, "alone", Tag([tag.fallback], tag.start, tag.end)))
        elif inner and tag.size == sum(child.end - child.start for child in tag.children):
            start, stop = inner[0][0], inner[-1][0]  # It has no words of its own.
        return [(start, "opens", tag), *inner, (stop, "closes", tag)]

    def _place_pairs(self, siblings: Sequence[Tag], first: int, end: int) -> dict[int, Range]:
        """Map each pair's index to its words, if it finds any. The shortest pair chooses first."""
        ranges, free = dict[int, Range](), np.ones(end - first, bool)
        pairs = [n for n, tag in enumerate(siblings) if tag.closing]
        for n in sorted(pairs, key=lambda n: siblings[n].size):
            offset, window = self._window(siblings[n], first, end)
            own = free[offset - first :]
            if found := window.around(siblings[n], own):
                ranges[n] = offset + found[0], offset + found[1]
                own[slice(*found)] = False
        return ranges

    def _window(self, tag: Tag, first: int, end: int) -> "tuple[int, _Window]":
        """Return the words among which a tag may stand, and the first one's index.

        Those before them translate only what precedes the tag, and those after what follows it.
        A long line with many tags would take quadratic time if each looked at every word.
        """
        low = self._last_ends.searchsorted(float(tag.start), "right")
        high = self._next_starts.searchsorted(float(tag.end))
        start = min(max(int(self._owners[low - 1]) - 1, first), end) if low else first
        stop = int(self._owners[high]) + 2 if high < len(self._owners) else end
        stop = min(max(stop, start), end)
        links = self._links[slice(*self._owners.searchsorted([float(start), float(stop)]))]
        return start, _Window(self._words[start:stop], links - (start, 0, 0, 0), self.flags)


class _Window:
    """A window holds neighbouring words of a translation, and their links to the source."""

    def __init__(self, words: Sequence[Word], links: np.ndarray, flags: set[str]) -> None:
        self._words, self.flags = words, flags
        self._owners = links[:, 0].astype(int)
        _, self._starts, self._ends, self._weights = links.T
        self._totals = np.bincount(self._owners, self._weights, len(words))

    def around(self, tag: Tag, free: np.ndarray) -> Range | None:
        """Find the run of free words that attends most inside the pair, and least outside it."""
        links = (self._starts < tag.end) & (self._ends > tag.start)
        inside, free = self._weight(links), free[: len(self._words)]
        is_one_word = len(set(self._starts[links].tolist())) == 1
        lengths = np.array(list(map(_length, self._words)))
        # If a sibling has taken the compound that translates both, `_with_words_for` splits it.
        in_compound = (inside >= _LEAST_WEIGHT) & (lengths > _SHORT_WORD)
        is_taken = is_one_word and in_compound.any() and (inside * free).max() < _LEAST_WEIGHT
        if is_taken or not (inside * free).any():
            if not tag.children:
                self.flags.add(tag.flag)
            return None
        if inside.sum() < _LEAST_WEIGHT:
            self.flags.add(tag.flag)
        gains = np.where(free, 2 * inside - self._totals, -np.inf)
        if (gains >= 0).all():
            return 0, len(self._words)
        # An article attends to its noun as much as the noun does, so a longer word counts more.
        start = last = core = int(np.where(free, inside * lengths, -1).argmax())
        start -= int(np.cumsum([0, *gains[:start][::-1]]).argmax())
        last += int(np.cumsum([0, *gains[last + 1 :]]).argmax())
        if is_one_word:  # A word does not take its article along.
            while start < core and lengths[start] <= _SHORT_WORD and self._is_spaced(start):
                start += 1
            while last > core and lengths[last] <= _SHORT_WORD and self._is_spaced(last):
                last -= 1
        return start, last + 1

    def _is_spaced(self, word: int) -> bool:
        return not is_unspaced(self._words[word].text)

    def gap_for(self, tag: Tag) -> int:
        """Find the word before which a tag that stands alone belongs."""
        left = self._weight(self._starts < tag.start)
        right = self._weight(self._starts >= tag.start)
        return best_boundary(left, right) if right.any() else len(self._words)

    def _weight(self, links: np.ndarray) -> Floats:
        """Add up each word's weight over these links."""
        sums = np.bincount(self._owners[links], self._weights[links], len(self._words))
        return sums.astype(np.float32)


def _with_words_for(empty: Sequence[tuple[int, Tag]], words: Sequence[Word]) -> list[Word]:
    """Give each empty pair half of the compound that translates it, or else its source text."""
    words = list(words)
    for at, tag in sorted(empty, key=lambda each: (each[0], each[1].start), reverse=True):
        own = Word(" " if at else "", tag.fallback, [((tag.start, tag.end), 1.0)])
        nearby = range(max(at - 1, 0), min(at + 1, len(words)))
        if compounds := [n for n in nearby if _translates(words[n], tag)]:
            compound = words[compounds[0]]
            starts = (start for (start, _), weight in compound.weights if weight >= _LEAST_WEIGHT)
            is_first = all(start >= tag.start for start in starts)
            halves = (own, compound) if is_first else (compound, own)
            text, gap = compound.text, compound.gap
            middle = len(text) // 2
            halves[0].gap, halves[0].text = gap, text[:middle]
            halves[1].gap, halves[1].text = "", text[middle:]
            words[compounds[0] : compounds[0] + 1] = halves
        else:
            if not at and words:
                words[0].gap = " "
            words.insert(at, own)
    return words


def _translates(word: Word, tag: Tag) -> bool:
    """Tell whether a word that can be cut in two translates a pair's content."""
    inside = sum(w for (start, end), w in word.weights if start < tag.end and end > tag.start)
    is_plain = len(word.text) > 1 and word.text.isalpha() and not word.span
    return is_plain and inside >= _LEAST_WEIGHT and not tag.follows


def _length(word: Word) -> int:
    """Count letters, as far as it takes to tell a short word. A code is never a short word."""
    has_code = any(isinstance(piece, Code) for piece in word.span)
    return _SHORT_WORD + 1 if has_code else min(len(word.text), _SHORT_WORD + 1)


def _between(tags: Sequence[Placed], gap: str, starts_line: bool) -> list[Piece]:
    """Write the tags between two words, with the gap after closing tags and before opening ones."""
    if any(tag.separates or any(tag.spaces) for _, _, tag in tags):
        gap = ""  # The tags bring the spaces that they had in the source.
    pieces = list[Piece]()
    closed = {tag for _, role, tag in tags if role == "closes"}
    if any(role == "opens" and tag.follows in closed for _, role, tag in tags):
        gap = ""
    for _, role, tag in tags:
        if role == "opens":
            pieces += *gap, *tag.pieces
            gap = ""
        elif role == "closes":
            pieces += tag.closing
        else:
            if tag.spaces[0] and pieces[-1:] != [" "] and (pieces or not starts_line):
                pieces.append(" ")
            pieces += [*tag.pieces, " "] if tag.spaces[1] else tag.pieces
    return [*pieces, *gap]
