"""One corpus for every system: our data folder, and the same tokens as text for the peers."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from sacrebleu.metrics.bleu import BLEU

from benchmarks.train.process import Command, options
from nmt_cli.store.data_folder import SIDES, DataFolder
from nmt_cli.subwords.base import CONTROLS

NMT = [sys.executable, "-m", "nmt_cli"]


class Corpus:
    """A peer's word is the number of one of our subwords, so it has nothing to split or escape."""

    def __init__(self, folder: Path, train: Path, preprocess: Mapping[str, object]) -> None:
        self.folder, self.data = folder, folder / "data"
        words = [*NMT, "preprocess", train, "--data", self.data, "--force", *options(preprocess)]
        Command(words, folder / "preprocess.log").run()

        data = DataFolder(self.data)
        self.info, self.subwords = data.info, data.subwords()
        self.words = [str(number) for number in range(len(CONTROLS), len(self.subwords))]
        self.valid, self.test = data.text("valid"), data.text("test")
        self.held_out = self.valid[0] + self.test[0]  # They are translated in one go.
        self.source_per_target = self.info.tokens["source"] / self.info.tokens["target"]

        # eole reads in file order, so the pairs are shuffled here.
        order = np.random.default_rng(0).permutation(self.info.pairs["train"])
        self.lengths: dict[str, list[int]] = {}  # They include end-of-sentence.
        for side, valid in zip(SIDES, self.valid, strict=True):
            sentences = data.sentences(side)
            rows = np.split(sentences.tokens, np.cumsum(sentences.lengths[:-1], dtype=np.int64))
            self._write("train", side, (rows[index].tolist() for index in order))
            self._write("valid", side, map(self.subwords.encode, valid))
            self.lengths[side] = sentences.lengths[order].tolist()
        self._write("held-out", "source", map(self.subwords.encode, self.held_out))
        self.longest = max(map(max, self.lengths.values()))

    def segmented(self, split: str, side: str) -> Path:
        return self.folder / f"{split}.{side}"

    def decode(self, line: str) -> str:
        return self.subwords.decode(int(word) for word in line.split() if word.isdecimal())

    def bleu(self, translations: Sequence[str]) -> tuple[float, float]:
        """Return cased sacreBLEU on the validation and test sets, from `held_out` translated."""
        metric, cut = BLEU(trg_lang=self.info.languages.target), len(self.valid[0])
        valid = metric.corpus_score(translations[:cut], [self.valid[1]])
        test = metric.corpus_score(translations[cut:], [self.test[1]])
        return valid.score, test.score

    def _write(self, split: str, side: str, rows: Iterable[list[int]]) -> None:
        # Every peer adds its own end-of-sentence.
        write_lines(self.segmented(split, side), (" ".join(map(str, row[:-1])) for row in rows))


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def read_lines(path: Path) -> list[str]:
    """Return the whole lines so far of a file that may still be growing, or not be there yet."""
    return path.read_bytes().decode(errors="replace").split("\n")[:-1] if path.exists() else []
