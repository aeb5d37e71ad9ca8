"""Wordpieces: sentencepiece's unigram model (Kudo 2018), made lossless."""

import io
import re
import struct
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Self

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from nmt_cli.subwords.base import Lossless, alphabet, byte_ids, frequent_words

SPACE = "▁"
_MAX_WORD = 256  # Characters. The trainer skips long words, and in Chinese a word is a line.


class Wordpiece(Lossless):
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
        return cls({"wordpiece.model": _with_round_scores(model.getvalue())})

    def _load(self) -> list[str]:
        self.model = SentencePieceProcessor(
            model_proto=_with_round_scores(self.files["wordpiece.model"])
        )
        return list(self.model.id_to_piece(list(range(self.model.get_piece_size()))))

    def _encode_word(self, word: str) -> list[int]:
        # sentencepiece would take the user's own ▁ for a space. No piece and no word holds a tab.
        (tab,), ids = byte_ids("\t"), self.model.encode(word.replace(SPACE, "\t"))
        return [each for one in ids for each in (byte_ids(SPACE) if one == tab else [one])]

    def spell(self, piece: str) -> str:
        return piece.replace(SPACE, " ")


def _with_round_scores(model: bytes) -> bytes:
    """Scores whose sums are exact in fp32, so that every library cuts a word in the same way.

    Otherwise rounding errors decide between equal cuts, such as 0 00 and 00 0.
    """
    processor, edited, at = SentencePieceProcessor(model_proto=model), bytearray(model), 0
    ids = list(range(len(processor)))
    for piece, score in zip(processor.id_to_piece(ids), processor.get_score(ids), strict=True):
        if (rounded := round(score * 1024) / 1024) != score:
            fields = piece.encode() + struct.pack("<Bf", 0x15, score)  # As protobuf lays them out.
            at = edited.index(fields, at) + len(fields)
            struct.pack_into("<f", edited, at - 4, rounded)
    return bytes(edited)
