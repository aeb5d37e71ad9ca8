"""What a model can read and write, judged by its subwords and by the text it was trained on."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain, count

from nmt_cli.store.checkpoint import ModelConfig
from nmt_cli.store.training_record import SourceShares
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.base import Lossless, alphabet_size
from nmt_cli.text.words import capitalized, has_letters, lower
from nmt_cli.translation.source.tracked import Tracked

LIKE_A_WORD = 4  # A stand-in with fewer letters, such as `in` for `ìn`, could be any other word.

_TRAINED_SHARE = 0.02  # A model has not learned a kind of source that is rarer than this.
_CACHED = 256  # This many texts are cached, since several checks in a row encode the same line.
_CACHED_CHARACTERS = 1 << 14
_STAND_INS = "XYZQWKJHGFDB"  # These leave out letters that are often words, such as A, I and V.


def source_shares(subwords: Subwords, sources: Sequence[Sequence[int]]) -> SourceShares:
    """Measure a sample of the training sources, given without their prefixes and ends."""
    pieces, in_bytes = subwords.source_pieces, subwords.byte_ids
    with_bytes = [not in_bytes.isdisjoint(source) for source in sources]
    letterless = [
        not (uses_bytes or any(has_letters(subwords.letters(pieces[i])) for i in source))
        for source, uses_bytes in zip(sources, with_bytes, strict=True)
    ]
    return SourceShares(sum(letterless) / len(sources), sum(with_bytes) / len(sources))


def _estimated_shares(subwords: Subwords) -> SourceShares:
    """Judge from the vocabulary what a model was trained on, if it has no record of that."""
    if not isinstance(subwords, Lossless):  # A published model has read prose.
        return SourceShares(letterless=0, bytes=1)
    learned = [subwords.all_letters[index] for index in subwords.learned]
    numbers = sum(map(str.isdigit, learned))
    symbols = sum(len(letters) == 1 for letters in learned)
    alphabet_is_full = symbols >= alphabet_size(len(subwords)) and symbols > 200
    return SourceShares(letterless=numbers > len(learned) / 10, bytes=alphabet_is_full)


class Repertoire:
    """The text that one model can read and write."""

    def __init__(self, subwords: Subwords, config: ModelConfig) -> None:
        self._subwords = subwords
        self._recorded = config.training.sources
        self.ids = lru_cache(_CACHED)(partial(subwords.encode_text, side="source"))
        self._alters = lru_cache(_CACHED_CHARACTERS)(self._alters_character)

    @cached_property
    def reads_letterless(self) -> bool:
        """Tell whether the model has learned sources with no letters, as to spell out numbers."""
        return self._shares.letterless >= _TRAINED_SHARE

    def reads(self, text: str) -> bool:
        return self._unknown.isdisjoint(self.ids(text))

    def keeps(self, text: str) -> bool:
        """Tell whether the model reads the text as it is, and not normalised, as m2 for m²."""
        is_plain = text.isascii() and text.isprintable()  # No normalising changes such text.
        return self.reads(text) and (is_plain or not any(map(self._alters, set(text))))

    def writes(self, text: str) -> bool:
        """Tell whether target tokens spell the text exactly. Bytes count: a search forces them."""
        return self._subwords.decode(self._subwords.encode_text(text, "target")) == text

    def stand_ins(self, words: str, is_count: bool) -> Iterator[str]:
        """Yield what the model could read and write in place of a span, the closest first."""
        decomposed = unicodedata.normalize("NFKD", words)
        readable = "".join(c for c in decomposed if not unicodedata.combining(c) and self.reads(c))
        unaccented = " ".join(readable.split())
        letters = sum(map(str.isalpha, unaccented))
        if 2 * letters > len(words) and letters >= LIKE_A_WORD and self.writes(unaccented):
            yield unaccented
        if is_count or not self.writes("X"):
            yield from map(str, count(17, 2))
        else:
            yield from chain(_STAND_INS, (f"X{number}" for number in count(1)))

    def truecased(self, text: Tracked, language: str) -> Tracked:
        """Give each word of a text in capitals the case that the vocabulary knows best."""

        def usual(word: str) -> str:
            small = lower(word, language)
            return min(small, word[0] + small[1:], word, key=lambda w: len(self.ids(w)))

        cased = text.sub(r"\p{Lu}[\p{Lu}\p{M}]*(?:['’]\p{Lu}{1,2}\b)?", usual)
        if len(self.ids(cased.text)) >= len(self.ids(text.text)):
            return text
        return cased.sub(r"(?<=(?:^|[.!?] )[^\w\ufffc]{0,9})\p{Ll}", capitalized)

    def _alters_character(self, character: str) -> bool:
        subwords = self._subwords
        is_spacing = character == " " or unicodedata.category(character) == "Cf"
        if isinstance(subwords, Lossless) or is_spacing:
            return False
        ids = subwords.encode_text(character, "source")
        spelled = "".join(subwords.letters(subwords.source_pieces[i]) for i in ids)
        return subwords.byte_ids.isdisjoint(ids) and spelled.casefold() != character.casefold()

    @cached_property
    def _unknown(self) -> frozenset[int]:
        unk = self._subwords.source_unk
        reads_bytes = self._shares.bytes >= _TRAINED_SHARE
        return frozenset([unk] if reads_bytes else [unk, *self._subwords.byte_ids])

    @cached_property
    def _shares(self) -> SourceShares:
        return self._recorded or _estimated_shares(self._subwords)
