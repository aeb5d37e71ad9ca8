"""Wordpieces: sentencepiece's unigram model (Kudo 2018), made lossless."""

import io
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Self

from nmt_cli.subwords.base import SPACE, Lossless, alphabet, byte_ids, frequent_words
from nmt_cli.subwords.model_proto import parse

_SCORE_STEPS = 1024
_MAX_WORD = 256  # The trainer skips words of many characters, and in Chinese a word is a line.


class Wordpiece(Lossless):
    kind = "wordpiece"
    default_size = 32_000
    file_names = ("wordpiece.model",)

    @classmethod
    def learn(
        cls, counts: Mapping[str, int], size: int, on_progress: Callable[[int], None]
    ) -> Self:
        from sentencepiece import SentencePieceTrainer

        # The trainer wants a token for every character that it sees, so rare ones are cut out.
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

    def with_tags(self, tags: Sequence[str]) -> Self:
        proto = parse(self.files["wordpiece.model"])
        for tag in tags:
            proto.pieces.add(piece=tag, type=proto.SentencePiece.CONTROL)
        return type(self)({"wordpiece.model": bytes(proto.SerializeToString())})

    def _load(self) -> list[str]:
        from sentencepiece import SentencePieceProcessor

        model = self.files["wordpiece.model"]
        self.model = SentencePieceProcessor(model_proto=model)
        ids = list(range(len(self.model)))
        # The files' checksum identifies a vocabulary, so unrounded scores cannot be mended there.
        if any(score * _SCORE_STEPS % 1 for score in self.model.get_score(ids)):
            self.model = SentencePieceProcessor(model_proto=_with_round_scores(model))
        return list(self.model.id_to_piece(ids))

    def _encode_word(self, word: str) -> list[int]:
        # sentencepiece would take the user's own ▁ for a space. No piece and no word holds a tab.
        (tab,), ids = byte_ids("\t"), self.model.encode(word.replace(SPACE, "\t"))
        return [each for one in ids for each in (byte_ids(SPACE) if one == tab else [one])]

    def spell(self, piece: str) -> str:
        return piece.replace(SPACE, " ")


def _with_round_scores(model: bytes) -> bytes:
    """Round the scores so that their sums are exact in fp32, and every library cuts alike.

    Otherwise rounding errors decide between equal cuts, such as 0 00 and 00 0.
    """
    proto = parse(model)
    for piece in proto.pieces:
        piece.score = round(piece.score * _SCORE_STEPS) / _SCORE_STEPS
    return bytes(proto.SerializeToString())
