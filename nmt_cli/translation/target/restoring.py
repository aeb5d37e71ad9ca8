"""Joining the drafts of a line's parts, with its spans, capitals and tags put back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from nmt_cli.text.pieces import Piece, written
from nmt_cli.text.words import Range, is_unspaced, upper
from nmt_cli.translation.source.parts import FragmentStart, Kept
from nmt_cli.translation.source.repertoire import LIKE_A_WORD
from nmt_cli.translation.source.sentences import gap_after
from nmt_cli.translation.target.alignment import links
from nmt_cli.translation.target.drafts import Draft

_SOURCES = 4  # A word keeps this many of its largest weights. The others are nearly zero.


@dataclass
class Word:
    """A word of a translation. Source words are given as ranges of the line."""

    gap: str  # A space, or nothing, goes before it.
    text: str
    weights: list[tuple[Range, float]] = field(default_factory=list)  # It attends to these words.
    links: list[Range] = field(default_factory=list)  # It is aligned with these.
    span: tuple[Piece, ...] = ()  # If it is a protected span, these are written for it.


def restore(drafts: Sequence[Draft], language: str) -> list[Word]:
    """Return the words of a line, from a draft for each of its parts."""
    words, after_copy = list[Word](), False
    for draft in drafts:
        own = list(chain.from_iterable(map(_cut_at_tags, _without_separators(_words_of(draft)))))
        copied = not draft.tokens
        for word in own if draft.part.capitals else ():
            word.text = upper(word.text, language)
        if own and words:
            as_given = " " if draft.part.spaced else ""
            ending = "".join(word.text for word in words[-3:])
            own[0].gap = as_given if copied or after_copy else gap_after(ending)
        words += own
        after_copy = copied
    return words


def _without_separators(words: list[Word]) -> Iterator[Word]:
    """Leave out the empty spans, which only kept items apart for the model."""
    follows_separator = False
    for word in words:
        word.gap = " " if follows_separator else word.gap
        follows_separator = word.span == ("",)
        if not follows_separator:
            yield word


def _cut_at_tags(word: Word) -> list[Word]:
    """Make a word of each fragment of a span, so that tags can go between them."""
    if not (word.span and isinstance(word.span[0], FragmentStart)):
        return [word]
    parts = list[Word]()
    for piece in word.span:
        if isinstance(piece, FragmentStart):
            gap = "" if parts else word.gap
            parts.append(Word(gap, word.text, [(piece.origin, 1.0)], [piece.origin]))
        else:
            parts[-1].span += (piece,)
    return parts


def _space_before(text: str, at: int) -> str:
    """An approved text may have a no-break space there."""
    return text[at - 1] if text[at - 1 : at].isspace() else ""


def _aligned_words(draft: Draft) -> list[Word]:
    source, text = draft.part.source, draft.text
    words = [Word(_space_before(text, a), text[a:b]) for a, b in draft.words]
    origins = [source.origin(*word) for word in draft.source_words]
    if not draft.tokens:
        for word, origin in zip(words, origins, strict=True):
            word.weights, word.links = [(origin, 1.0)], [origin]
    elif draft.attention is not None and words:
        is_word = np.array([source.text[a].isalnum() for a, _ in draft.source_words])
        for word, row, linked in zip(words, draft.weights, links(draft.weights), strict=True):
            word.weights = [(origins[i], row.item(i)) for i in row.argsort()[-_SOURCES:]]
            word.links = [origins[i] for i in np.flatnonzero(linked & is_word)]
    return words


def _words_of(draft: Draft) -> list[Word]:
    """Return a draft's words, with spans for their stand-ins and with what is missing put in."""
    words = _aligned_words(draft)
    # This many words are the user's prefix, whose spaces stay as they were typed.
    typed = sum(start <= len(draft.prefix.text) for start, _ in draft.words)
    places = {at: index for index, at in enumerate(draft.words)}
    dropped = set[int]()  # The words at these indices are left out.
    for kept, at in zip(draft.part.kept, draft.found, strict=True):
        if at and kept.span:
            words[places[at]].text, words[places[at]].span = written(kept.span), kept.span
            dropped.update(places[copy] for copy in _copies(draft, kept) if copy in places)
            for index, touches in enumerate(_touches(draft, kept, at), places[at]):
                if touches and typed <= index < len(words):
                    words[index].gap = ""  # Only its stand-in needed the space.
    pasted: dict[int, list[Word]] = {}
    for kept in draft.missing:  # Even a constrained search has left these out.
        rivals = draft.rivals(kept)
        dropped.update(rivals if kept.flag != "protected" else ())
        origin = kept.origin or draft.part.source.origin(kept.start, kept.end)
        word = Word(" ", written(kept.span) or kept.forms[0], [(origin, 1.0)], [origin], kept.span)
        pasted.setdefault(rivals.start, []).append(word)
    dropped -= {index for index, word in enumerate(words) if word.span}
    return _spliced(words, pasted, dropped) if pasted or dropped else words


def _touches(draft: Draft, kept: Kept, at: Range) -> tuple[bool, bool]:
    """Tell whether a span touches the word before, and after.

    As with the px of %dpx, it does if it touched that word in the source and the model copied it.
    """
    source = draft.part.source
    own = source.starts[kept.start]
    first, end = source.at(own), source.at(own + 1)  # These take in the stand-in's added spaces.
    before = source.text[:first].rpartition(" ")[2] if first < kept.start else ""
    after = source.text[end:].partition(" ")[0] if end > kept.end else ""
    return (
        kept.touches[0] or bool(before and draft.text[: at[0]].endswith(f"{before} ")),
        kept.touches[1] or bool(after and draft.text[at[1] :].startswith(f" {after}")),
    )


def _copies(draft: Draft, kept: Kept) -> list[Range]:
    """Find each place of a stand-in that is no word, such as X, as a model may repeat one."""
    is_word = sum(map(str.isalpha, kept.forms[0])) >= LIKE_A_WORD
    if is_word or kept.flag == "markup" or not draft.tokens:
        return []
    return [at for at in draft.matches(kept) if at[0] >= draft.prefix.length]


def _spliced(words: list[Word], pasted: dict[int, list[Word]], dropped: set[int]) -> list[Word]:
    """Put `pasted` before the words of those indices, and leave out the `dropped` words."""
    spliced, gap = list[Word](), ""
    for index in range(len(words) + 1):
        spliced += pasted.get(index, [])
        if index in dropped:
            gap = gap or words[index].gap
        elif index < len(words):
            word = words[index]
            apart = (gap or index in pasted) and word.text[:1] not in tuple(".,;:!?")
            if apart and not is_unspaced(word.text):
                word.gap = " "
            gap = ""
            spliced.append(word)
    if spliced:
        spliced[0].gap = ""
    return spliced
