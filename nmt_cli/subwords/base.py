"""The interface, and what the kinds that we learn share: reserved ids, bytes and a word cache."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, takewhile
from pathlib import Path
from typing import ClassVar, NotRequired, Self, TypedDict

from nmt_cli.subwords.directions import Direction, Directions, DirectionsRecord, only_direction
from nmt_cli.text.languages import Languages
from nmt_cli.text.normalization import check_unicode, normalize

SPACE = "▁"  # sentencepiece writes a space like this.
CONTROLS = ("<pad>", "<unk>", "<s>", "</s>")
RESERVED = (*CONTROLS, *(f"<0x{byte:02X}>" for byte in range(256)))
SYNTHETIC = "<synthetic>"  # It ends a source that a model has written.
LANGUAGE_TAG = ">>{target}<<"  # It starts a source, as in Marian.

# No learned piece mixes letters and punctuation, so no text can become a tag.
_TAG = re.compile(rf">>\w[\w-]*<<|{SYNTHETIC}")
_BYTES = {piece: byte for byte, piece in enumerate(RESERVED[len(CONTROLS) :])}
_CACHED_WORDS = 1 << 19
_LEARNED_CHARACTERS = 3_000_000  # This limit on distinct words bounds a learner's time and memory.


class SubwordsRecord(TypedDict):
    """What a manifest stores, to load the files again and to tell vocabularies apart."""

    kind: str
    size: int
    checksum: str
    directions: NotRequired[DirectionsRecord]


class Subwords(ABC):
    """Text to ids and back. Unless a name says source, ids are the target's."""

    kind: ClassVar[str]
    file_names: ClassVar[tuple[str, ...]]

    pieces: list[str]
    source_pieces: list[str]
    pad: int
    unk: int
    bos: int  # The decoder starts from it.
    eos: int
    source_unk: int
    source_eos: int
    banned: tuple[int, ...]  # The search never generates these.
    masked: tuple[int, ...] = ()  # These are never generated, and have no share in the softmax.
    byte_ids: frozenset[int] = frozenset()  # They spell the characters that have no token.
    language_codes: tuple[str, ...] = ()  # At the start of a source, they choose the target.

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        self.directions = Directions()  # `describe` stores them with the subwords.
        self._prefixes: dict[tuple[tuple[str, ...], str], tuple[int, ...]] = {}

    @abstractmethod
    def _encode(self, text: str, side: str) -> list[int]:
        """Return the ids of normalised text, followed by end-of-sentence."""

    @abstractmethod
    def decode(self, ids: Iterable[int]) -> str:
        """Return one valid line, even if the ids spell a line end or half a character."""

    def encode(
        self, text: str, side: str = "source", direction: Direction | None = None
    ) -> list[int]:
        """Return the ids of the direction's prefix and of `text`, then end-of-sentence."""
        check_unicode(text)
        return self.encode_clean(normalize(text), side, direction)

    def encode_clean(
        self, text: str, side: str = "source", direction: Direction | None = None
    ) -> list[int]:
        """Do as `encode` does, for text that is normalised already."""
        ids = self._encode(text, side)
        if direction := direction or self.directions.default:
            prefix = direction.source_prefix if side == "source" else direction.target_prefix
            return [*self.ids_of(prefix, side), *ids]
        return ids

    def encode_text(self, text: str, side: str) -> tuple[int, ...]:
        """Return the ids of normalised text, with no prefix and no end."""
        return tuple(self._encode(text, side)[:-1])

    def letters(self, piece: str) -> str:
        """Return what a piece spells, without spaces. A character's first byte gives a "?"."""
        if piece in _BYTES:
            return "" if _BYTES[piece] & 0xC0 == 0x80 else "?"
        return piece.replace(SPACE, "")

    @cached_property
    def all_letters(self) -> list[str]:
        return list(map(self.letters, self.pieces))

    @property
    def steering(self) -> list[int]:
        """List the ids that spell no text, but start or end it, or say what kind it is."""
        tags = [i for i, piece in enumerate(self.source_pieces) if _TAG.fullmatch(piece)]
        return [self.pad, self.bos, self.eos, *self.banned, *tags]

    @cached_property
    def word_starts(self) -> frozenset[int]:
        """Return the tokens that begin a new word when they follow a whole one."""
        return frozenset(i for i, piece in enumerate(self.pieces) if piece.startswith(SPACE))

    def is_ending(self, token: int) -> bool:
        """Tell whether the token can follow a stem from `spellings`, to end that word."""
        return token not in self.word_starts

    def spellings(self, text: str, glued: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return its target ids as a whole word and as a stem. With `glued`, no space leads."""
        ids = self.encode_text(text, "target")
        if glued:  # Spell it as after an opening bracket.
            bracket, both = (self.encode_text(each, "target") for each in ("(", f"({text}"))
            if both[: len(bracket)] == bracket and both != bracket:
                ids = both[len(bracket) :]
        return ids, ids

    def direction(self, wanted: Languages | None, named: Languages) -> Direction:
        """Return the direction `wanted`, or the default. `named` are the folder's languages."""
        if self.directions.groups:
            return self.directions.pick(wanted)
        return only_direction(wanted, named)

    def ids_of(self, prefix: tuple[str, ...], side: str) -> tuple[int, ...]:
        if (prefix, side) not in self._prefixes:
            pieces = self.source_pieces if side == "source" else self.pieces
            self._prefixes[prefix, side] = tuple(map(pieces.index, prefix))
        return self._prefixes[prefix, side]

    def split_code(self, text: str) -> tuple[str, str]:
        """Split a normalised source into its language code, which may be empty, and the rest."""
        return "", text

    @property
    def separate(self) -> bool:
        """Tell whether an id means one piece in a source, and another in a target."""
        return self.source_pieces != self.pieces

    def __len__(self) -> int:
        """Return the size of the larger vocabulary, if the two sides have their own."""
        return max(len(self.pieces), len(self.source_pieces))

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, bytes]], dict[str, Directions]]:
        return type(self), (self.files,), {"directions": self.directions}

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)

    def describe(self) -> SubwordsRecord:
        description = SubwordsRecord(kind=self.kind, size=len(self), checksum=checksum(self.files))
        # A Marian model's directions follow from its codes, unless it has been given a default.
        if self.directions.default or (self.directions.groups and not self.language_codes):
            description["directions"] = self.directions.to_json()
        return description


class Lossless(Subwords):
    """A joint vocabulary. `decode(encode(text)) == normalize(text)` for any text."""

    default_size: ClassVar[int]
    pad, unk, bos, eos = range(len(CONTROLS))
    source_unk, source_eos = unk, eos
    byte_ids = frozenset(range(len(CONTROLS), len(RESERVED)))

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        self.source_pieces = self.pieces = self._load()
        self.tags = [*takewhile(_TAG.fullmatch, reversed(self.pieces))][::-1]
        self.learned = range(len(RESERVED), len(self.pieces) - len(self.tags))
        self.banned = (self.pad, self.unk, self.bos, *range(self.learned.stop, len(self.pieces)))
        self._bytes = [
            *(b"" for _ in CONTROLS),
            *(bytes([byte]) for byte in range(256)),
            *(self.spell(self.pieces[index]).encode() for index in self.learned),
            *(b"" for _ in self.tags),
        ]
        self._cached_word = lru_cache(_CACHED_WORDS)(self._encode_word)

    @classmethod
    @abstractmethod
    def learn(
        cls, counts: Mapping[str, int], size: int, on_progress: Callable[[int], None]
    ) -> Self:
        """Learn at most `size` tokens from the counts of space-separated words."""

    @abstractmethod
    def with_tags(self, tags: Sequence[str]) -> Self:
        """Return a copy that has `tags` as further tokens at the end."""

    @abstractmethod
    def _load(self) -> list[str]:
        """Set up from `self.files` and return the pieces by id, starting with RESERVED."""

    @abstractmethod
    def _encode_word(self, word: str) -> list[int]: ...

    @abstractmethod
    def spell(self, piece: str) -> str:
        """Return the text that a piece stands for."""

    def _encode(self, text: str, side: str) -> list[int]:
        return [*chain.from_iterable(map(self._cached_word, text.split())), self.eos]

    def decode(self, ids: Iterable[int]) -> str:
        spelled = b"".join([self._bytes[i] for i in ids]).decode(errors="ignore")
        return normalize(self._join(spelled))

    def _join(self, spelled: str) -> str:
        return spelled


def checksum(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(files[name] for name in sorted(files))).hexdigest()


def byte_ids(text: str) -> list[int]:
    return [len(CONTROLS) + byte for byte in text.encode()]


def frequent_words(counts: Mapping[str, int]) -> dict[str, int]:
    words, characters = {}, 0
    for word, count in Counter(counts).most_common():
        if (characters := characters + len(word)) > _LEARNED_CHARACTERS:
            break
        words[word] = count
    return words


def alphabet(words: Iterable[tuple[Iterable[str], int]], size: int) -> list[str]:
    """Return the commonest symbols, leaving a quarter of the vocabulary for longer pieces.

    Rarer symbols are spelled in bytes.
    """
    symbols: Counter[str] = Counter()
    for word, count in words:
        for symbol in word:
            symbols[symbol] += count
    return [symbol for symbol, _ in symbols.most_common(alphabet_size(size))]


def alphabet_size(size: int) -> int:
    return (size - len(RESERVED)) * 3 // 4
