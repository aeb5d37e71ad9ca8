"""Finding where sentences end, and where else a text that is too long can be cut."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from nmt_cli.text.languages import base_code
from nmt_cli.text.light_markup import find_pairs
from nmt_cli.text.pieces import Piece, bare, partners
from nmt_cli.text.spans import find_spans, merged
from nmt_cli.text.words import Range, pattern

_BOUNDARIES = (  # Each matches where a clause may start. The strongest comes first.
    r"(?<=[;:]) |(?<=[；：])",
    r"(?<=,) (?=(?:and|but|or|so|yet|while|whereas|because|although)\b)",
    r"(?<=[,،]| [-–—]) |(?<=[，、])",
)


def find_sentences(text: str, language: str) -> list[Range]:
    """Return each sentence's range. A language that sentencex lacks gets its rules for English."""
    import sentencex

    ranges, end = list[Range](), 0
    for sentence in filter(None, map(str.strip, sentencex.segment(base_code(language), text))):
        start = max(end, text.find(sentence, end))
        end = start + len(sentence)
        ranges.append((start, end))
    return ranges


def split_sentences(pieces: Sequence[Piece], language: str) -> list[list[Piece]]:
    """Cut pieces after each sentence, except inside a pair of codes, light markup or a span."""
    texts = [bare(piece, "X") for piece in pieces]
    text, closers = "".join(texts), partners(pieces)
    pairs = [(opening[0], closing[1]) for opening, closing in find_pairs(text)]
    unbroken = merged([*find_spans(text, ()), *pairs])
    in_spans = {at for start, end in unbroken for at in range(start + 1, end)}
    ends = [end for _, end in find_sentences(text, language)[:-1] if end not in in_spans]
    sentences, start, last_closer = [list[Piece]()], 0, 0
    for index, piece in enumerate(pieces):
        last_closer = max(last_closer, closers.get(index, 0))
        if isinstance(piece, str) and index >= last_closer:
            inside = ends[bisect_left(ends, start) : bisect_left(ends, start + len(piece))]
            cuts = [0, *(end - start for end in inside), len(piece)]
            first, *others = (piece[a:b] for a, b in pairwise(cuts))
            sentences[-1].append(first)
            sentences += ([other] for other in others)
        else:
            sentences[-1].append(piece)
        start += len(texts[index])
    return sentences


def find_fitting_parts(text: str, fits: Callable[[str], bool], language: str) -> list[Range]:
    """Cut at sentence ends, then at clause ends, between words, and at last inside a word."""

    def halve(start: int, end: int) -> Iterator[Range]:
        if end - start == 1 or fits(text[start:end]):
            yield start, end
            return
        cut = _best_cut(text, start, end)
        yield from halve(start, cut)
        yield from halve(cut + (text[cut] == " "), end)

    return [part for sentence in find_sentences(text, language) for part in halve(*sentence)]


def _best_cut(text: str, start: int, end: int) -> int:
    """Find the strongest boundary that is not near an edge, and of those the most central one."""
    middle, margin = (start + end) // 2, (end - start) // 5
    for boundary in _BOUNDARIES:
        cuts = [match.start() for match in pattern(boundary).finditer(text, start + 1, end)]
        if cuts := [at for at in cuts if start + margin < at < end - margin]:
            return min(cuts, key=lambda at: abs(at - middle))
    spaces = text.rfind(" ", start, middle), text.find(" ", middle, end)
    return min((at for at in spaces if at > start), key=lambda at: abs(at - middle), default=middle)


def gap_after(translation: str) -> str:
    """Return what goes before the next sentence. Chinese and Japanese put no space there."""
    return "" if translation.rstrip("」』”’）").endswith(tuple("。！？")) else " "
