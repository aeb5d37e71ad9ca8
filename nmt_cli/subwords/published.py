"""The subwords of a published model: sentencepiece cuts the text, and a vocabulary numbers it."""

import json
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Self

from nmt_cli.subwords import model_proto
from nmt_cli.subwords.base import SPACE, Subwords
from nmt_cli.text.normalization import normalize

MODEL, VOCABULARY = "sentencepiece.model", "vocabulary.json"


@dataclass(frozen=True)
class Vocabulary:
    """The model's ids for the pieces. They differ from sentencepiece's own."""

    pieces: list[str | None]  # They are in id order. None is an embedding row that has no piece.
    unk: int
    eos: int

    def names(self) -> list[str]:
        return [f"<unused-{i}>" if p is None else p for i, p in enumerate(self.pieces)]

    def unused(self) -> list[int]:
        return [index for index, piece in enumerate(self.pieces) if piece is None]

    def extended(self, pieces: list[str]) -> Self:
        known = set(self.pieces)
        new = [piece for piece in dict.fromkeys(pieces) if piece not in known]
        return replace(self, pieces=[*self.pieces, *new])


class Segmenter:
    """It turns one side's text into ids. Text never becomes one of the pieces in `controls`."""

    def __init__(self, model: bytes, vocabulary: Vocabulary, controls: Collection[str]) -> None:
        from sentencepiece import SentencePieceProcessor

        self.model, self.vocabulary = SentencePieceProcessor(model_proto=model), vocabulary
        self._controls = controls
        self._ids = dict(zip(vocabulary.pieces, range(len(vocabulary.pieces)), strict=True))
        for piece in (*controls, vocabulary.pieces[vocabulary.eos]):
            self._ids.pop(piece, None)

    def encode(self, text: str) -> list[int]:
        ids, unk = [], self.vocabulary.unk
        for piece in self.model.encode(text, out_type=str):
            if piece in self._controls:  # sentencepiece keeps text such as <2de> in one piece.
                ids += [self._ids.get(character, unk) for character in piece]
            else:
                ids.append(self._ids.get(piece, unk))
        return [*ids, self.vocabulary.eos]

    def unknown(self, text: str) -> set[str]:
        """Return the pieces to add so that `text` would have no unknown token."""
        found: set[str] = set()
        for piece in self.model.encode(text, out_type=str):
            if piece in self._controls:
                continue
            # sentencepiece gives a run of unknown characters as one piece.
            if self.model.is_unknown(self.model.piece_to_id(piece)):
                found.update(() if piece in self._ids else piece)
            elif piece not in self._ids:
                found.add(piece)
        return found


class Imported(Subwords):
    """These lose text, as in training: sentencepiece normalises, and unseen pieces are unknown."""

    segmenters: dict[str, Segmenter]  # The keys are the sides.
    _silent: Collection[int]  # These spell no text.

    @abstractmethod
    def with_tokens(self, characters: Mapping[str, list[str]], tags: list[str]) -> Self:
        """Return a copy with further tokens at the end: `tags`, then each side's `characters`."""

    def _encode(self, text: str, side: str) -> list[int]:
        return self.segmenters[side].encode(text)

    def decode(self, ids: Iterable[int]) -> str:
        pieces = [self.pieces[i] for i in ids if i not in self._silent]
        # sentencepiece joins bytes, and leaves the pieces that it does not know as they are.
        return normalize(self.segmenters["target"].model.decode_pieces(pieces).replace(SPACE, " "))


class Published(Imported):
    """One vocabulary for both sides, as T5 and M2M-100 have."""

    kind = "sentencepiece"
    file_names = (MODEL, VOCABULARY)

    @classmethod
    def of(
        cls, model: bytes, vocabulary: Vocabulary, pad: int, bos: int, controls: Iterable[int]
    ) -> Self:
        """`controls` are the language tags and other special tokens, which spell no text."""
        content = {"pad": pad, "bos": bos, "controls": sorted(controls), **asdict(vocabulary)}
        return cls({MODEL: model, VOCABULARY: json.dumps(content, ensure_ascii=False).encode()})

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        content = json.loads(files[VOCABULARY])
        self.pad, self.bos, self.controls = (content.pop(k) for k in ("pad", "bos", "controls"))
        self.vocabulary = Vocabulary(**content)
        self.source_unk = self.unk = self.vocabulary.unk
        self.source_eos = self.eos = self.vocabulary.eos
        self.source_pieces = self.pieces = self.vocabulary.names()
        self._silent = {self.pad, self.unk, self.eos, *self.controls, *self.vocabulary.unused()}
        # The unknown token stays: the model has learned to emit it for a character that it lacks.
        self.banned = tuple(sorted(self._silent - {self.unk, self.eos}))
        controls = {self.pieces[i] for i in (self.pad, self.unk, self.eos, *self.controls)}
        segmenter = Segmenter(files[MODEL], self.vocabulary, controls)
        self.segmenters = {"source": segmenter, "target": segmenter}

    def with_tokens(self, characters: Mapping[str, list[str]], tags: list[str]) -> Self:
        tagged, both = self.vocabulary.extended(tags), characters["source"] + characters["target"]
        controls = [*self.controls, *range(len(self.pieces), len(tagged.pieces))]
        model = model_proto.with_characters(self.files[MODEL], both)
        return self.of(model, tagged.extended(both), self.pad, self.bos, controls)
