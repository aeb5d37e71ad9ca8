"""What to check in a translation."""

import re
import unicodedata
from collections import Counter
from itertools import groupby

from nmt_cli.translation.target.drafts import Draft

FLAGS = (
    "length_cap",
    "repetition",
    "omission",
    "number",
    "protected",
    "term",
    "markup",
    "low_confidence",
)

_LEAST_MEAN_LOGPROB = -1.0
_DROPPED_WORDS = 5
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"\d+(?:(?:[.,:٫٬'’]|(?<!\d{4}) (?=\d{3}\b))\d+)*")
_THOUSANDS = re.compile(r"(?<=\d)[.,٬'’ ](?=\d{3}(?!\d))")
_LOOP = re.compile(r"(\D{1,3}?)\1{5}|(\D{4,40}?)\2{2}")
_SENTENCE_END = re.compile(r"""\w\w[.!?]["”’)]? ["“„(]?[^\W\d_a-z]|[。！？](?=\w)""")
_CLAUSE_END = re.compile(r"[,;:–—] |[，；：、]")


def flags_of(draft: Draft) -> set[str]:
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
    if (
        draft.logprob < _LEAST_MEAN_LOGPROB * len(draft.tokens)
        or draft.subwords.unk in draft.tokens
    ):
        flags.add("low_confidence")
    return flags


def may_omit(draft: Draft) -> bool:
    """Whether it is short enough for its attention to be worth a look."""
    source, text = draft.part.source.text, draft.text
    if len(text) > 1.05 * len(source) or len(source) < 20:
        return False
    words = (text.count(" ") + 1) / (source.count(" ") + 1)
    if max(len(text) / len(source), words) < 0.85:
        return True
    fewer = (len(p.findall(text)) < len(p.findall(source)) for p in (_SENTENCE_END, _CLAUSE_END))
    return words < 0.9 and any(fewer)


def _omits(draft: Draft) -> bool:
    """Whether a run of the source's words has no word that translates any of them."""
    if not may_omit(draft):
        return False
    source, text = draft.part.source.text, draft.text
    lost_sentence = len(_SENTENCE_END.findall(text)) < len(_SENTENCE_END.findall(source))
    words = zip(draft.source_words, (draft.weights.max(0) < 0.3).tolist(), strict=True)
    dropped = [unlinked for (start, _), unlinked in words if source[start].isalnum()]
    longest = max((len(list(run)) for unlinked, run in groupby(dropped) if unlinked), default=0)
    return longest >= (2 if lost_sentence else _DROPPED_WORDS)


def _repeats(text: str) -> bool:
    """Three words three times, or a loop of letters."""
    words = text.split()
    repeated = len(words) - len(set(words))
    if repeated >= 6 and max(Counter(zip(words, words[1:], words[2:], strict=False)).values()) > 2:
        return True
    suspect = repeated >= 2 or max(map(len, words), default=0) > 17
    return suspect and bool(_LOOP.search(text + " "))


def _changes_a_number(source: str, text: str) -> bool:
    """A small one may be spelled out on either side, and a repeated one given once."""
    given, written = _numbers(source), _numbers(text)
    lost, new = given - written, written - given
    return bool(lost and new) or any(len(number) > 2 or int(number) > 20 for number in lost)


def _numbers(text: str) -> set[str]:
    """In one spelling: 3,400.5 and 3.400,5 are the same. A date is its parts."""
    found = set[str]()
    for number in _NUMBER.findall(text):
        digits = "".join(str(unicodedata.digit(c, c)) for c in _THOUSANDS.sub("", number))
        parts = re.split(r"\D", digits)
        if len(parts) == 2:
            parts = [f"{parts[0]}.{parts[1].rstrip('0')}".rstrip(".")]
        found.update(part.lstrip("0") or "0" for part in parts)
    return found
