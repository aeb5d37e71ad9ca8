"""Wordpieces: sentencepiece's unigram model (Kudo 2018), made lossless."""

import io
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Self

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from nmt_cli.subwords.base import Subwords, alphabet, byte_ids, frequent_words

SPACE = "▁"
_MAX_WORD = 256  # Characters. The trainer skips long words, and in Chinese a word is a line.


class Wordpiece(Subwords):
    kind = "wordpiece"
    default_size = 32_000
    file_names = ("wordpiece.model",)

    @classmethod
    def learn(
        cls, counts: Mapping[str, int], size: int, on_progress: Callable[[int], None]
    ) -> Self:
        # The trainer wants an entry for every character that it sees, so rare ones are cut out.
        letters = re.escape("".join(alphabet(counts.items(), size)))
        runs = re.compile(f"[{letters}]{{1,{_MAX_WORD}}}")
        parts: Counter[str] = Counter()
        for word, count in counts.items():
            for part in runs.findall(word):
                parts[part] += count
        words = frequent_words(parts)
        words.setdefault(".", 1)  # The trainer fails if it has skipped every word.
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{count}" for word, count in words.items()),
            input_format="tsv",
            model_writer=model,
            model_type="unigram",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            normalization_rule_name="identity",  # The default, NFKC, would turn m² into m2.
            pad_id=cls.pad,
            unk_id=cls.unk,
            bos_id=cls.bos,
            eos_id=cls.eos,
            minloglevel=2,
        )
        return cls({"wordpiece.model": model.getvalue()})

    def _load(self) -> list[str]:
        self._model = SentencePieceProcessor(model_proto=self.files["wordpiece.model"])
        return list(self._model.id_to_piece(list(range(self._model.get_piece_size()))))

    def _encode_word(self, word: str) -> list[int]:
        # sentencepiece would take the user's own ▁ for a space.
        head, mark, tail = word.partition(SPACE)
        return (self._model.encode(head) if head else byte_ids(" ")) + byte_ids(mark + tail)

    def _spell(self, piece: str) -> str:
        return piece.replace(SPACE, " ")
