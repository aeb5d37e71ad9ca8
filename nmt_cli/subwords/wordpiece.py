"""Wordpieces: sentencepiece's unigram model (Kudo 2018), made lossless."""

import io
from collections.abc import Callable, Mapping
from typing import Self

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from nmt_cli.subwords.base import Subwords, byte_ids, learnable

SPACE = "▁"
_MAX_WORD = 256  # Characters. The trainer skips what is much longer.


class Wordpiece(Subwords):
    kind = "wordpiece"
    default_size = 32_000
    file_names = ("wordpiece.model",)

    @classmethod
    def learn(
        cls, counts: Mapping[str, int], size: int, on_progress: Callable[[int], None]
    ) -> Self:
        parts: dict[str, int] = {}
        for word, count in counts.items():  # In Chinese, a word is a whole sentence.
            for start in range(0, len(word), _MAX_WORD):
                part = word[start : start + _MAX_WORD]
                parts[part] = parts.get(part, 0) + count
        words, _ = learnable(parts, size, list)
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
