"""The data folder: what `preprocess` writes and `train` reads."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from nmt_cli.errors import NmtError, option
from nmt_cli.store import manifest, migration, writer
from nmt_cli.subwords import FILE_NAMES, Subwords, SubwordsRecord, load_subwords
from nmt_cli.text.languages import Languages

MANIFEST = "data.json"
DROPPED = "dropped.jsonl"
SIDES = ("source", "target")
LENGTH_TYPE = np.dtype("<u2")
ARRAYS = tuple(f"train.{side}.{part}" for side in SIDES for part in ("tokens", "lengths"))
FILES = {
    MANIFEST,
    DROPPED,
    *ARRAYS,
    *(f"{split}.{side}.txt" for side in SIDES for split in ("valid", "test")),
    *FILE_NAMES,
}
_REMEDY = "Make the folder again with nmt preprocess --force."

Pair = tuple[str, ...]


@dataclass(frozen=True)
class Section:
    """Consecutive pairs of a split, all in one direction."""

    languages: Languages
    pairs: int
    synthetic: bool = False


@dataclass(frozen=True)
class DataInfo:
    languages: Languages  # They are unnamed if there are several directions.
    subwords: SubwordsRecord
    max_length: int
    pairs: dict[str, int]  # The keys are the splits.
    tokens: dict[str, int]  # It counts each training side, end-of-sentence included.
    dropped: dict[str, int]  # The keys are the reasons.
    checksum: str  # It covers the training tokens, so that a run resumes only on the same data.
    sections: dict[str, list[Section]]  # The keys are the splits.

    def __post_init__(self) -> None:
        for split, pairs in self.pairs.items():
            if sum(section.pairs for section in self.sections[split]) != pairs:
                raise ValueError(f"the sections of {split} do not add up to its pairs")

    @property
    def directions(self) -> list[Languages]:
        return list(dict.fromkeys(section.languages for section in self.sections["train"]))

    @property
    def multilingual(self) -> bool:
        return len(self.directions) > 1

    def save(self, folder: Path) -> None:
        """Call it last: it records the checksum of each token file in `folder`."""
        checksums = {name: _checksum(folder / name) for name in ARRAYS}
        fields = {"format_version": migration.DATA_VERSION, **asdict(self), "xxh3": checksums}
        manifest.write_json(folder / MANIFEST, fields)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


def is_data_folder(folder: Path) -> bool:
    """A folder whose manifest is damaged counts too, since the remedy is to replace it."""
    if manifest.has_keys(folder / MANIFEST, "pairs", "checksum"):
        return True
    return all((folder / name).is_file() for name in ARRAYS)


def owns(path: Path) -> bool:
    """Tell whether `path` is one of the files of a data folder."""
    return path.name in FILES and is_data_folder(path.parent)


def staged(
    destination: Path, force: bool, inputs: Iterable[Path] = ()
) -> AbstractContextManager[Path]:
    """Stage a data folder. `force` lets it replace another data folder, and nothing else."""
    return writer.staged(destination, lambda _: _check_replaceable(destination, force, inputs))


def _check_replaceable(folder: Path, force: bool, inputs: Iterable[Path]) -> None:
    if not folder.exists():
        return
    elsewhere = f"Name another folder with {option('data')}."
    if not folder.is_dir():
        raise NmtError(f"{folder} is a file. Name a folder with {option('data')}.")
    names = {path.name for path in folder.iterdir()} - {".DS_Store"}
    if foreign := sorted(names - FILES if is_data_folder(folder) else names):
        raise NmtError(
            f"{folder} holds {foreign[0]}, which is not part of a data folder, so it is never "
            f"replaced. {elsewhere}"
        )
    for path in inputs:
        if path.resolve().parent == folder.resolve():
            raise NmtError(f"{folder} holds the input {path.name}. {elsewhere}")
    if names and not force:
        raise NmtError(
            f"{folder} already exists. Replace it with {option('force', True)}, "
            f"or name another with {option('data')}."
        )


def token_type(vocab_size: int) -> np.dtype[Any]:
    return np.dtype("<u2" if vocab_size <= 1 << 16 else "<u4")


def save_text(folder: Path, split: str, pairs: Sequence[Pair]) -> None:
    for column, side in enumerate(SIDES):
        text = "".join(f"{pair[column]}\n" for pair in pairs)
        (folder / f"{split}.{side}.txt").write_bytes(text.encode())


TokensAndLengths = tuple[NDArray[np.int64], NDArray[np.int64]]


class Sentences:
    """One side of the training set: every sentence's tokens end to end, memory-mapped."""

    def __init__(self, tokens: NDArray[Any], lengths: NDArray[Any]) -> None:
        self.tokens = tokens
        self.lengths = lengths
        self._ends = np.cumsum(lengths, dtype=np.int64)

    def take(self, rows: NDArray[np.int64]) -> TokensAndLengths:
        """Return the tokens of the sentences in `rows`, end to end, and their lengths."""
        lengths = self.lengths[rows].astype(np.int64)
        shifts = np.repeat(self._ends[rows] - lengths.cumsum(), lengths)
        return self.tokens[shifts + np.arange(len(shifts))].astype(np.int64), lengths


class DataFolder:
    def __init__(self, path: Path) -> None:
        if not (path / MANIFEST).is_file():
            raise NmtError(
                f"{path} is not a data folder: it has no {MANIFEST}. "
                f"Run nmt preprocess first, or name the folder with {option('data')}."
            )
        self.path = path
        with manifest.reading(path / MANIFEST, _REMEDY):
            fields = manifest.parse((path / MANIFEST).read_bytes())
            manifest.check_version(path / MANIFEST, fields, migration.DATA_VERSION)
            migration.upgrade_data(fields)
            self._checksums: dict[str, str] = dict(fields["xxh3"])
            self.info = msgspec.convert(fields, DataInfo)

    def check(self) -> None:
        """Raise if any file is missing or damaged."""
        self.subwords()
        for side in SIDES:
            self.sentences(side)
        for split in ("valid", "test"):
            self.text(split)

    def subwords(self) -> Subwords:
        with manifest.reading(self.path, _REMEDY):
            return load_subwords(self.path, self.info.subwords)

    def sentences(self, side: str) -> Sentences:
        """Map the side's files, after reading them through once to verify them."""
        with manifest.reading(self.path, _REMEDY):
            dtype = token_type(self.info.subwords["size"])
            tokens = self._map(f"train.{side}.tokens", dtype, self.info.tokens[side])
            lengths = self._map(f"train.{side}.lengths", LENGTH_TYPE, self.info.pairs["train"])
            if not self._checksums:
                migration.check_tokens_without_checksums(side, tokens, lengths)
            return Sentences(tokens, lengths)

    def text(self, split: str) -> tuple[list[str], list[str]]:
        """Return the sources and the targets of `valid` or `test`."""
        sides = []
        for side in SIDES:
            path = self.path / f"{split}.{side}.txt"
            with manifest.reading(path, _REMEDY):
                sides.append(path.read_bytes().decode().split("\n")[:-1])
                if len(sides[-1]) != self.info.pairs[split]:
                    raise ValueError(f"it should have {self.info.pairs[split]} lines")
        return sides[0], sides[1]

    def by_direction(self, split: str) -> dict[Languages, list[Pair]]:
        """Return the pairs of `valid` or `test`."""
        pairs = zip(*self.text(split), strict=True)
        return {s.languages: list(islice(pairs, s.pairs)) for s in self.info.sections[split]}

    def _map(self, name: str, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
        if (self.path / name).stat().st_size != count * dtype.itemsize:
            raise ValueError(f"{name} should have {count * dtype.itemsize} bytes")
        if self._checksums and _checksum(self.path / name) != self._checksums[name]:
            raise ValueError(f"{name} does not match its checksum")
        return np.asarray(np.memmap(self.path / name, dtype, "r"))
