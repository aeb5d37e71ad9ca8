"""Checks whether BLEU's tokenizer suits the script of the references."""

from collections.abc import Sequence
from typing import NamedTuple

import regex
from sacrebleu.metrics.bleu import BLEU

from nmt_cli.errors import NmtError, option
from nmt_cli.evaluation.metrics import bleu_metric

_SAMPLE_LINES = 1000
_SAMPLE_WIDTH = 200
_MIN_SHARE = 0.3  # The share of letters is low, as one Latin name can outweigh a Chinese sentence.
_MIN_KANA = 0.1  # In Japanese, kana are at least this share of the kana and Han characters.
_MAX_WORD = 6  # Text that is split into words has at most this mean word length.


class _Language(NamedTuple):
    name: str
    letters: str  # A character class.
    tokenizers: tuple[str, ...]  # These suit it. The usual one is first.


_KANA = r"\p{Hiragana}\p{Katakana}"
_CHINESE = _Language("Chinese", rf"\p{{Han}}{_KANA}", ("zh", "char"))
_JAPANESE = _Language("Japanese", _CHINESE.letters, ("ja-mecab", "char"))
# In these, spaces mark phrases or nothing at all, so BLEU finds few n-grams to match.
_LANGUAGES = (
    _CHINESE,
    _Language("Korean", r"\p{Hangul}", ("ko-mecab", "char")),
    _Language("Thai", r"\p{Thai}", ("char",)),
    _Language("Khmer", r"\p{Khmer}", ("char",)),
    _Language("Lao", r"\p{Lao}", ("char",)),
    _Language("Burmese", r"\p{Myanmar}", ("char",)),
    _Language("Tibetan", r"\p{Tibetan}", ("char", "intl")),  # intl splits at the syllable mark.
)


def tokenizer_warning(references: Sequence[str], metric: BLEU) -> str | None:
    """Say why `metric` gives a misleading figure for these references, with the remedy."""
    if not (language := _unsuited_language(references, metric)):
        return None
    remedy = option("tokenize", language.tokenizers[0])
    if metric.tokenizer_signature.startswith("moses"):
        remedy += f" in place of {option('paper')}"
    elif metric.tokenizer_signature == "13a" and language.tokenizers[0] != "char":
        remedy += f", name the language with {option('langs')}"
    return (
        f"The reference looks {language.name}, which the {metric.tokenizer_signature} tokenizer "
        f"cannot split into words, so BLEU is misleading. Use {remedy}, or go by chrF."
    )


def validation_metric(references: Sequence[str], language: str | None) -> tuple[BLEU, str | None]:
    """Return a BLEU that can rank models on these references, with a note if it is unusual."""
    try:
        metric = bleu_metric(language)
    except NmtError:
        cause = "sacrebleu has no tokenizer installed for the target"
    else:
        if not (found := _unsuited_language(references, metric)):
            return metric, None
        cause = f"The target looks {found.name}"
    return bleu_metric(None, "char"), f"{cause}: BLEU counts characters."


def _unsuited_language(references: Sequence[str], metric: BLEU) -> _Language | None:
    sample = references[:: len(references) // _SAMPLE_LINES + 1]
    text = " ".join(line[:_SAMPLE_WIDTH] for line in sample)
    language = _language_of(text)
    if not language or metric.tokenizer_signature.startswith(language.tokenizers):
        return None
    is_split = len(text) / len(text.split()) <= _MAX_WORD + 1
    return None if is_split and metric.tokenizer_signature == "none" else language


def _language_of(text: str) -> _Language | None:
    def count(letters: str) -> int:
        return sum(map(len, regex.findall(f"[{letters}]+", text)))

    counts = {language: count(language.letters) for language in _LANGUAGES}
    language = max(counts, key=counts.__getitem__)
    if counts[language] <= _MIN_SHARE * count(r"\p{L}\p{M}"):
        return None
    is_japanese = language == _CHINESE and count(_KANA) > _MIN_KANA * counts[language]
    return _JAPANESE if is_japanese else language
