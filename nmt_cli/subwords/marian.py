"""The subwords of an imported Marian model: sentencepiece cuts, and a vocabulary numbers."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Self

from sentencepiece import SentencePieceProcessor

from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.subwords.base import Subwords
from nmt_cli.subwords.wordpiece import SPACE
from nmt_cli.text.normalization import normalize

VOCABULARY = "marian.json"
LANGUAGE_CODE = re.compile(r">>[^\s<>]+<<")


@dataclass(frozen=True)
class Vocabulary:
    """One side's. The ids that sentencepiece itself has mean nothing to the model."""

    pieces: list[str | None]  # By id. None is a row of the embedding that has no piece.
    unk: int
    eos: int


class Marian(Subwords):
    """Lossy, as the model was trained: sentencepiece normalises, and unseen pieces are unknown."""

    kind = "marian"
    file_names = ("source.spm", "target.spm", VOCABULARY)

    @classmethod
    def of(
        cls, models: Mapping[str, bytes], source: Vocabulary, target: Vocabulary, pad: int, bos: int
    ) -> Self:
        content = {"pad": pad, "bos": bos, "source": asdict(source), "target": asdict(target)}
        return cls({**models, VOCABULARY: json.dumps(content, ensure_ascii=False).encode()})

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        content = json.loads(files[VOCABULARY])
        self.pad, self.bos = content["pad"], content["bos"]
        self.source, self.target = Vocabulary(**content["source"]), Vocabulary(**content["target"])
        self.unk, self.eos = self.target.unk, self.target.eos
        self.source_pieces, self.pieces = _named(self.source), _named(self.target)
        self.masked = (self.pad,)
        self.banned = tuple(i for i, piece in enumerate(self.target.pieces) if piece is None)
        self._codes = {p: i for i, p in enumerate(self.source_pieces) if LANGUAGE_CODE.fullmatch(p)}
        self.language_codes = tuple(self._codes)
        self._sides = {
            side: _Side(files[f"{side}.spm"], vocabulary, self.pieces[self.pad])
            for side, vocabulary in (("source", self.source), ("target", self.target))
        }

    def split_code(self, text: str) -> tuple[str, str]:
        if not self._codes or not (match := LANGUAGE_CODE.match(text)):
            return "", text
        if match[0] not in self._codes:
            raise NmtError(
                f"{match[0][:40]} is not a language code of this model. nmt info lists them."
            )
        return match[0], text[match.end() :].lstrip(" ")

    def encode_clean(self, text: str, side: str = "source") -> list[int]:
        code, text = self.split_code(text) if side == "source" else ("", text)
        return ([self._codes[code]] if code else []) + self._sides[side].encode(text)

    def decode(self, ids: Iterable[int]) -> str:
        silent = (self.pad, self.unk, self.eos)
        pieces = [self.pieces[i] for i in ids if i not in silent]
        # sentencepiece joins bytes, and leaves the pieces that it does not know as they are.
        return normalize(self._sides["target"].model.decode_pieces(pieces).replace(SPACE, " "))


class _Side:
    def __init__(self, model: bytes, vocabulary: Vocabulary, pad: str) -> None:
        """`pad` is a piece, because its id is the target's alone."""
        self.model = SentencePieceProcessor(model_proto=model)
        self.unk, self.eos = vocabulary.unk, vocabulary.eos
        # A run of unknown characters comes back as one piece, which may spell a control token.
        self.ids = {
            piece: index
            for index, piece in enumerate(vocabulary.pieces)
            if piece and piece != pad and index != self.eos and not LANGUAGE_CODE.fullmatch(piece)
        }

    def encode(self, text: str) -> list[int]:
        pieces = self.model.encode(text, out_type=str)
        return [*(self.ids.get(piece, self.unk) for piece in pieces), self.eos]


def check_codes(codes: tuple[str, ...], sources: list[str], name: str, reporter: Reporter) -> None:
    if len(codes) > 1 and any(source and not source.startswith(codes) for source in sources):
        reporter.warn(
            f"{name} has lines with no language code, so the model will choose one of its "
            f"{len(codes)}. Start each source with a code, such as {codes[0]}. nmt info lists them."
        )


def _named(vocabulary: Vocabulary) -> list[str]:
    return [f"<unused-{i}>" if p is None else p for i, p in enumerate(vocabulary.pieces)]
