"""Finding which items of a new list were which items of an old one.

Each result maps indices of the new list to indices of the old, and no old item is taken twice.
"""

from collections import defaultdict, deque
from collections.abc import Container, Hashable, Iterator, Sequence
from itertools import pairwise
from math import inf

from rapidfuzz.distance import Indel, Levenshtein
from rapidfuzz.process import extract

_ALIKE = 0.6  # Texts with this share of their characters in common may be versions of one text.
_SAME_PLACE = 0.25  # A text elsewhere must be this much more alike than the one in the same place.
_REJOINED = 0.75  # Two texts in a row that are this much like one text may be its two parts.
_WINDOW = 300  # A text is compared with this many others on each side of where it would be.

Matches = dict[int, int]


def equal(old: Sequence[Hashable], new: Sequence[Hashable]) -> Matches:
    """Match equal items. An item that is there several times is told apart by its neighbours."""
    matches = {
        block.b + n: block.a + n
        for block in Levenshtein.opcodes(*numbered(old, new)).as_matching_blocks()
        for n in range(block.size)
    }
    return with_moved(matches, old, new)


def with_moved(matches: Matches, old: Sequence[Hashable], new: Sequence[Hashable]) -> Matches:
    """Add the items that are equal and not matched yet, wherever they are."""
    free, matches = defaultdict[Hashable, deque[int]](deque), dict(matches)
    for index in _unmatched(range(len(old)), set(matches.values())):
        free[old[index]].append(index)
    for index, item in enumerate(new):
        if index not in matches and free[item]:
            matches[index] = free[item].popleft()
    return matches


def with_changed(
    matches: Matches, old: Sequence[str], new: Sequence[str], by_place: bool
) -> Matches:
    """Add the texts that are alike. `by_place` adds those that lie between the same neighbours."""
    matches, taken = dict(matches), set(matches.values())
    olds, news = _unmatched(range(len(old)), taken), _unmatched(range(len(new)), set(matches))
    candidates = list[tuple[float, int, int, int]]()
    for rank, index in enumerate(news):
        middle = rank * len(olds) // len(news)
        near = {n: old[n] for n in olds[max(0, middle - _WINDOW) : middle + _WINDOW]}
        found = extract(new[index], near, scorer=Indel.normalized_similarity, score_cutoff=_ALIKE)
        candidates += ((-score, abs(index - n), index, n) for _, score, n in found)
    for index, n in _in_same_places(matches, len(old), len(new)) if by_place else ():
        score = max(_ALIKE, Indel.normalized_similarity(old[n], new[index])) + _SAME_PLACE
        is_alone = (index == 0 or index - 1 in matches) and (
            index + 1 == len(new) or index + 1 in matches
        )
        candidates.append((-inf if is_alone else -score, 0, index, n))
    for _, _, index, n in sorted(candidates):
        if index not in matches and n not in taken:
            matches[index] = n
            taken.add(n)
    # The new matches may have left more texts alone between the same neighbours.
    for index, n in _in_same_places(matches, len(old), len(new)) if by_place else ():
        if n not in taken:
            matches[index] = n
            taken.add(n)
    return matches


def without_parts(matches: Matches, old: Sequence[str], new: Sequence[str]) -> Matches:
    """Drop the matches of which one side is only a part of the other, as it was split or joined."""
    taken = set(matches.values())
    return {
        index: n
        for index, n in matches.items()
        if not (_is_part(old[n], new, index, matches) or _is_part(new[index], old, n, taken))
    }


def numbered(old: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[list[int], list[int]]:
    """Give equal items one number. rapidfuzz would compare other items by their hashes alone."""
    numbers = dict[Hashable, int]()
    ours, theirs = ([numbers.setdefault(x, len(numbers)) for x in items] for items in (old, new))
    return ours, theirs


def _is_part(whole: str, texts: Sequence[str], index: int, matched: Container[int]) -> bool:
    """Tell whether a text is more like `whole` together with an unmatched neighbour than alone."""
    for other in (index - 1, index + 1):
        if 0 <= other < len(texts) and other not in matched:
            both = " ".join(texts[min(index, other) : max(index, other) + 1])
            alone = Indel.normalized_similarity(whole, texts[index])
            if Indel.normalized_similarity(whole, both) > max(alone, _REJOINED):
                return True
    return False


def _in_same_places(matches: Matches, olds: int, news: int) -> Iterator[tuple[int, int]]:
    """Pair the items between two matches, where both lists have equally many."""
    anchors = [(-1, -1), *sorted(matches.items()), (news, olds)]
    for (new_start, old_start), (new_end, old_end) in pairwise(anchors):
        if new_end - new_start == old_end - old_start:
            yield from zip(
                range(new_start + 1, new_end), range(old_start + 1, old_end), strict=True
            )


def _unmatched(indices: range, matched: set[int]) -> list[int]:
    return [index for index in indices if index not in matched]
