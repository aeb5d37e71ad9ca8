"""What a route has in common with a `Translator`, whether its source is known or detected."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any, NamedTuple, TypeVar

from nmt_cli.errors import LineError, NmtError
from nmt_cli.search.options import check_whole
from nmt_cli.subwords.directions import Direction, NoDirectionError
from nmt_cli.text import markup
from nmt_cli.text.languages import Languages, likeness
from nmt_cli.text.pieces import Code, Piece, Role, bare
from nmt_cli.translation.inputs import each_line, iterate
from nmt_cli.translation.options import TextOptions
from nmt_cli.translation.pipeline import TranslatedPieces
from nmt_cli.translation.results import Hypothesis, Translation
from nmt_cli.translation.translator import Langs, parse_langs

Progress = Callable[[float], None] | None
Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")


class NoRouteError(NmtError):
    """The models cannot translate in the direction that was asked for."""


class Input(NamedTuple):
    """A line, and the arguments of `translate` that belong to it alone."""

    text: str
    prefix: str | None
    number: int


class Route(ABC):
    """Translates in one direction, with `Translator`'s keywords. Threads may share a route."""

    languages: Languages  # These are the caller's codes. The source may be "auto".

    @property
    @abstractmethod
    def identity(self) -> str | None:
        """A document's record stores this, to tell which models translated it."""

    def direction(self, langs: Langs = None) -> Direction:
        """Return the direction, in the models' own codes. Any but the route's is an error."""
        wanted = parse_langs(langs)
        if wanted and not all(map(likeness, wanted, self.languages)):
            raise NoDirectionError(wanted, f"This route translates {self.languages} only.")
        return Direction(self.languages)

    @abstractmethod
    def load(self) -> None:
        """Load the models that are sure to be needed, so that a damaged one is refused at once."""

    @abstractmethod
    def _translate(
        self, inputs: list[Input], on_progress: Progress, keywords: dict[str, Any]
    ) -> list[Translation]: ...

    @abstractmethod
    def _translate_pieces(
        self, passages: list[Sequence[Piece]], on_progress: Progress, keywords: dict[str, Any]
    ) -> list[TranslatedPieces]: ...

    def translate(
        self,
        lines: Iterable[str],
        beam: int = 5,
        *,
        langs: Langs = None,
        prefixes: Iterable[str | None] | None = None,
        line_numbers: Iterable[int] | None = None,
        on_progress: Progress = None,
        **keywords: Any,
    ) -> list[Translation]:
        """Return a result for each line, in order, as `Translator.translate` does."""
        self.direction(langs)
        texts = each_line(str, lines)
        given_prefixes = [None] * len(texts) if prefixes is None else list(iterate(prefixes))
        if len(given_prefixes) != len(texts):
            raise NmtError(f"There are {len(texts)} lines but {len(given_prefixes)} prefixes.")
        numbers = count(1) if line_numbers is None else line_numbers
        inputs = list(map(Input, texts, given_prefixes, numbers))
        if len(inputs) != len(texts):
            raise NmtError("line_numbers must have a whole number, from 0 up, for each line.")
        return self._translate(inputs, on_progress, keywords | {"beam": beam})

    def translate_pieces(
        self,
        passages: Iterable[Sequence[Piece]],
        beam: int = 5,
        *,
        langs: Langs = None,
        on_progress: Progress = None,
        **keywords: Any,
    ) -> list[TranslatedPieces]:
        """Translate texts with inline codes, for documents. This is not part of the public API."""
        self.direction(langs)
        return self._translate_pieces(list(passages), on_progress, keywords | {"beam": beam})

    def stream(
        self,
        lines: Iterable[str],
        beam: int = 5,
        *,
        prefixes: Iterable[str | None] | None = None,
        read_ahead: int = 1000,
        **keywords: Any,
    ) -> Iterator[Translation]:
        """Translate lazily: take `read_ahead` lines, yield their results, and go on."""
        check_whole(read_ahead=read_ahead)
        if read_ahead < 1:
            raise NmtError("read_ahead must be at least 1.")
        remaining, done = iterate(lines), 0
        given_prefixes = None if prefixes is None else iterate(prefixes)
        while block := list(islice(remaining, read_ahead)):
            own = None if given_prefixes is None else islice(given_prefixes, len(block))
            try:
                yield from self.translate(
                    block, beam, prefixes=own, line_numbers=count(done + 1), **keywords
                )
            except LineError as error:
                raise LineError(done + error.index, error.cause) from error
            done += len(block)


def in_groups(
    items: Sequence[Item],
    keys: Sequence[Key],
    work: Callable[[Key, list[Item], Progress], list[Result]],
    on_progress: Progress,
) -> list[Result]:
    """Call `work` once for each key, with that key's items. Return the results in their order."""
    groups: dict[Key, list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(key, []).append(index)
    results: dict[int, Result] = {}
    for key, indices in groups.items():
        advance = part_of(on_progress, len(results), len(indices), len(items))
        try:
            found = work(key, [items[index] for index in indices], advance)
        except LineError as error:
            raise LineError(indices[error.index], error.cause) from error
        results.update(zip(indices, found, strict=True))
    return [results[index] for index in range(len(items))]


def part_of(on_progress: Progress, done: int, size: int, total: int) -> Progress:
    """Scale the progress of `size` items, which follow `done` others, to that of `total`."""
    if not on_progress:
        return None
    return lambda share: on_progress((done + share * size) / total)


def prose_of(pieces: Iterable[Piece]) -> str:
    """Return the words that a model would translate, without tags and placeholders."""
    return "".join(
        piece.shown
        if isinstance(piece, Code) and piece.role is Role.CHARACTER
        else bare(piece, " ")
        for piece in pieces
    )


def prose_of_line(line: str, keywords: dict[str, Any]) -> str:
    return prose_of(markup.read(line, markup_of(keywords)))


def markup_of(keywords: dict[str, Any]) -> str:
    return TextOptions(markup=keywords.get("markup", "none")).markup  # This checks the value.


def without_model(
    source: str, text: str, flags: list[str], origin: str, alignment: bool
) -> Translation:
    """Make the result for a text that is copied, or that comes from the memory."""
    hypothesis = Hypothesis(text, 0.0, 0, 0.0, [] if alignment else None, flags)
    return Translation(source, [hypothesis], flags=flags, origin=origin)
