"""Finding the faults of a draft, for which its line gets flags."""

import re
import unicodedata
from collections import Counter
from itertools import groupby

from nmt_cli.translation.target.drafts import Draft

_DROPPED_WORDS = 5
_LONG_WORD = 15
_DENSE = re.compile("[\u3040-\u9fff]")
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"\d+(?:(?:[.,:٫٬'’]|(?<!\d{4}) (?=\d{3}\b))\d+)*")
_THOUSANDS = re.compile(r"(?<=\d)[.,٬'’ ](?=\d{3}(?!\d))")
_LOOP = re.compile(r"(\D{1,3}?)\1{5}|(\D{4,40}?)\2{2}")
_SENTENCE_END = re.compile(r"""\w\w[.!?]["”’)]? ["“„(]?[^\W\d_a-z]|[。！？](?=\w)""")
_CLAUSE_END = re.compile(r"[,;:–—] |[，；：、]")


def least_logprob(label_smoothing: float) -> float:
    """Return the mean log-probability of a token below which a model counts as unsure."""
    return -0.55 - 4.5 * label_smoothing


def flags_of(draft: Draft, least_logprob: float) -> set[str]:
    source, text = draft.part.source.text, draft.text
    flags = {*draft.forced, *(kept.flag for kept in draft.missing)}
    if draft.capped:
        flags.add("length_cap")
    if _repeats(text) and not _repeats(source):
        flags.add("repetition")
    if not text or (draft.attention is not None and _omits(draft)):
        flags.add("omission")
    if _DIGIT.search(source + text) and _changes_a_number(source, text):
        flags.add("number")
    # The unknown token is not written, so a letter is missing: T5 has no Ä.
    if draft.logprob < least_logprob * len(draft.tokens) or draft.subwords.unk in draft.tokens:
        flags.add("low_confidence")
    return flags


def may_omit(draft: Draft) -> bool:
    """Tell whether a draft is so short that its attention should be checked for a gap."""
    source, text = draft.part.source.text, draft.text
    (letters, words), (given_letters, given_words) = _size(text), _size(source)
    if letters > 1.05 * given_letters or words >= given_words:
        return False
    if _has_fewer(_SENTENCE_END, text, source):
        return True
    if given_words - words < _DROPPED_WORDS - 1 or letters > 0.95 * given_letters:
        return False
    return letters < 0.8 * given_letters or _has_fewer(_CLAUSE_END, text, source)


def _size(text: str) -> tuple[float, float]:
    """Count letters and words. A Chinese or Japanese character counts as three letters."""
    dense = 0 if text.isascii() else len(_DENSE.findall(text))
    return len(text) + 2 * dense, text.count(" ") + 1 + dense / 1.6


def _has_fewer(ends: re.Pattern[str], text: str, source: str) -> bool:
    return len(ends.findall(text)) < len(ends.findall(source))


def _omits(draft: Draft) -> bool:
    """Tell whether several source words in a row have no counterpart in the translation."""
    if not may_omit(draft):
        return False
    source, text = draft.part.source.text, draft.text
    lost_sentence = _has_fewer(_SENTENCE_END, text, source)
    words = zip(draft.source_words, (draft.weights.max(0) < 0.3).tolist(), strict=True)
    dropped = [unlinked for (start, _), unlinked in words if source[start].isalnum()]
    longest = max((len(list(run)) for unlinked, run in groupby(dropped) if unlinked), default=0)
    return longest >= (2 if lost_sentence else _DROPPED_WORDS)


def _repeats(text: str) -> bool:
    """Tell whether the same three words come again and again, or a long word has a loop."""
    words = text.split()
    if len(set(words)) + 3 <= len(words):
        triples = Counter(zip(words, words[1:], words[2:], strict=False))
        if max(triples.values()) > 2 or sum(triples.values()) - len(triples) > len(words) / 5:
            return True
    return any(_LOOP.search(word) for word in words if len(word) > _LONG_WORD)


def _changes_a_number(source: str, text: str) -> bool:
    """A small number may be spelled out on either side, and a repeated one given once."""
    given, written = _numbers(source), _numbers(text)
    lost, new = given - written, written - given
    return bool(lost and new) or any(
        len(number) > 2 or "." in number or int(number) > 20 for number in lost
    )


def _numbers(text: str) -> set[str]:
    """Find the numbers, spelled so that 3,400.5 and 3.400,5 are equal. A date gives its parts."""
    found = set[str]()
    for number in _NUMBER.findall(text):
        bare = _THOUSANDS.sub("", number)
        # One mark cannot both group thousands and start a fraction, as in 3.400.5.
        if bare.isdigit() or len(set(re.findall(r"\D", number))) > 1:
            number = bare
        digits = "".join(str(unicodedata.digit(c, c)) for c in number)
        parts = re.split(r"\D", digits)
        if len(parts) == 2:
            parts = [f"{parts[0]}.{parts[1].rstrip('0')}".rstrip(".")]
        found.update(part.lstrip("0") or "0" for part in parts)
    return found
