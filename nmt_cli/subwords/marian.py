"""The subwords of a Marian model: one sentencepiece model for each side, and codes like >>fra<<."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Self

from nmt_cli.errors import NmtError, option
from nmt_cli.reporting import Reporter
from nmt_cli.subwords import model_proto
from nmt_cli.subwords.base import LANGUAGE_TAG, SYNTHETIC
from nmt_cli.subwords.directions import (
    Direction,
    Directions,
    Group,
    NoDirectionError,
    only_direction,
)
from nmt_cli.subwords.published import Imported, Segmenter, Vocabulary
from nmt_cli.text.languages import UNNAMED, Languages, is_group, likeness

VOCABULARY = "marian.json"
LANGUAGE_CODE = re.compile(r">>[^\W\d_][^\s<>]*<<")  # A piece such as >>...<< is text.


class Marian(Imported):
    kind = "marian"
    file_names = ("source.spm", "target.spm", VOCABULARY)

    @classmethod
    def of(
        cls, models: Mapping[str, bytes], source: Vocabulary, target: Vocabulary, pad: int, bos: int
    ) -> Self:
        content = {"pad": pad, "bos": bos, "source": asdict(source), "target": asdict(target)}
        return cls({**models, VOCABULARY: json.dumps(content, ensure_ascii=False).encode()})

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        content = json.loads(files[VOCABULARY])
        self.pad, self.bos = content["pad"], content["bos"]
        self.source, self.target = Vocabulary(**content["source"]), Vocabulary(**content["target"])
        self.unk, self.eos = self.target.unk, self.target.eos
        self.source_unk, self.source_eos = self.source.unk, self.source.eos
        self.source_pieces, self.pieces = self.source.names(), self.target.names()
        mark = [index for index, piece in enumerate(self.pieces) if piece == SYNTHETIC]
        self.masked, self.banned = (self.pad,), (*self.target.unused(), *mark)
        self._silent = self.pad, self.unk, self.eos
        self.language_codes = _codes(self.source_pieces)
        if targets := tuple(code[2:-2] for code in self.language_codes):
            self.directions = Directions((Group((), targets, (LANGUAGE_TAG,)),))
        # The pad id is the target's alone, so the source knows that token by its name.
        controls = {self.pieces[self.pad], SYNTHETIC, *self.language_codes, *_codes(self.pieces)}
        self.segmenters = {
            side: Segmenter(files[f"{side}.spm"], vocabulary, controls)
            for side, vocabulary in (("source", self.source), ("target", self.target))
        }

    def direction(self, wanted: Languages | None, named: Languages) -> Direction:
        if not wanted:  # With no default, each source brings its own code.
            return self.directions.default or Direction(named)
        source, target = (  # A group, such as mul or ROMANCE, takes any language.
            ours if theirs in UNNAMED or is_group(theirs) else theirs
            for ours, theirs in zip(wanted, named, strict=True)
        )
        if not self.language_codes:
            return only_direction(wanted, Languages(source, target))
        if not likeness(wanted.source, source):
            raise NoDirectionError(wanted, f"Its sources are in {source}.")
        return self.directions.pick(wanted)

    def split_code(self, text: str) -> tuple[str, str]:
        if not self.language_codes or not (match := LANGUAGE_CODE.match(text)):
            return "", text
        if match[0] not in self.language_codes:
            raise NmtError(
                f"{match[0][:40]} is not a language code of this model. nmt info lists them."
            )
        return match[0], text[match.end() :].lstrip(" ")

    def encode_clean(
        self, text: str, side: str = "source", direction: Direction | None = None
    ) -> list[int]:
        code, text = self.split_code(text) if side == "source" else ("", text)
        if code:  # A code in the text overrides the direction.
            return [*self.ids_of((code,), side), *self._encode(text, side)]
        return super().encode_clean(text, side, direction)

    def with_tokens(self, characters: Mapping[str, list[str]], tags: list[str]) -> Self:
        models = {
            f"{side}.spm": model_proto.with_characters(self.files[f"{side}.spm"], own)
            for side, own in characters.items()
        }
        new = tags + characters["source"] + characters["target"]
        source, target = self.source.extended(new), self.target.extended(new)
        return self.of(models, source, target, self.pad, self.bos)


def check_codes(codes: tuple[str, ...], sources: list[str], name: str, reporter: Reporter) -> None:
    if len(codes) > 1 and any(source and not source.startswith(codes) for source in sources):
        reporter.warn(
            f"{name} has lines with no language code, so the model will choose one of its "
            f"{len(codes)}. Start each source with a code, such as {codes[0]}, or choose a "
            f"direction with {option('langs')}. nmt info lists them."
        )


def _codes(pieces: list[str]) -> tuple[str, ...]:
    return tuple(p for p in pieces if p.startswith(">>") and LANGUAGE_CODE.fullmatch(p))
