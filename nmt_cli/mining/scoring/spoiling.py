"""Spoils pairs in the ways that crawling and aligning do, to show what such faults look like."""

from collections.abc import Sequence
from itertools import pairwise
from random import Random

from nmt_cli.mining.pairs import Pair


def mismatch(pairs: Sequence[Pair], random: Random) -> list[Pair]:
    """Give each source the next pair's target, or the target whose length is nearest to its own."""
    by_length = sorted(pairs[::2], key=lambda pair: len(pair[1]))
    return [
        (source, next_target)
        for ordered in (pairs[1::2], by_length)
        for (source, target), (next_source, next_target) in pairwise(ordered)
        if source != next_source and target != next_target
    ]


def foreign_source(pairs: Sequence[Pair], random: Random) -> list[Pair]:
    return [(_foreign(other), target) for (_, target), (other, _) in pairwise(pairs)]


def foreign_target(pairs: Sequence[Pair], random: Random) -> list[Pair]:
    return [(source, _foreign(other)) for (source, _), (_, other) in pairwise(pairs)]


def _foreign(text: str) -> str:
    """Replace each letter with the next, which gives words that no text of the corpus has."""
    return "".join(chr(ord(each) + 1) if each.isalpha() else each for each in text)


def cut_target(pairs: Sequence[Pair], random: Random) -> list[Pair]:
    return [(source, short) for source, target in pairs if (short := _cut(target, random))]


def cut_source(pairs: Sequence[Pair], random: Random) -> list[Pair]:
    return [(short, target) for source, target in pairs if (short := _cut(source, random))]


def _cut(text: str, random: Random) -> str:
    """Keep the start of a text, at times with its last mark, as if a sentence were missing."""
    kept = text[: round(len(text) * random.uniform(0.25, 0.7))]
    if text.count(" ") * 15 > len(text):  # Its script puts spaces between words.
        kept = kept.rpartition(" ")[0]
    keeps_mark = kept and not text[-1].isalnum() and random.random() < 0.25
    return kept + text[-1] if keeps_mark else kept
