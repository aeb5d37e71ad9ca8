"""What a format makes of a file: units to translate, and the gaps that lie between them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, TypeVar

from xxhash import xxh3_64_hexdigest

from nmt_cli.documents.segments import Translate
from nmt_cli.errors import NmtError
from nmt_cli.text.words import Edit

if TYPE_CHECKING:
    from nmt_cli.documents.text import Text, Xml

Item = TypeVar("Item")

END_OF_PART = "\0"  # A catalogue's gap may list parts, such as comments, which each end so.
ROW_SEPARATOR = "\x1f"  # The key of a table's cell ends with this and its row's id.


class LostEditError(NmtError):
    """A person's edit cannot be carried into the new translation. The message says which."""


class Unit(NamedTuple):
    """A part of a file that is kept or translated as a whole, such as a paragraph or a message.

    A translated file is read in the same way as its source, so `text` can be taken from one file
    and written into the other.
    """

    place: str  # It tells a reviewer where to look, as "line 12" does.
    key: str  # A catalogue's key. In running text, it is the kind of place, such as a heading.
    source: str  # If these words change, the unit needs a new translation.
    text: str  # The file spells the unit this way.
    wording: str  # In a translated file, these words are the translation.
    translate: Callable[[Translate], str]  # It returns the unit's text in the target language.
    state: str = ""  # A change to this is a person's work too, as clearing a fuzzy mark is.
    pending: bool = True  # False if the file holds the unit's translation beside its source.
    fuzzy_source: str | None = None  # A translation marked as doubtful was made for this source.
    retranslate: Callable[[Translate], str] | None = None  # It replaces such a translation.
    continues: bool = False  # It shares its sentence with the unit before it, as cues may.
    anchor: str = ""  # Links reach a heading by this name.
    context: str = ""  # A memory knows the unit by this name, if not by its key.

    @property
    def is_fuzzy(self) -> bool:
        """A PO message's state starts with its fuzzy mark, whoever has set that."""
        return self.state.partition("\n")[0] == "fuzzy"

    def translated(self, translate: Translate) -> str:
        """Call the unit's `translate`, so that each of its segments has its context."""
        context = self.context or self.key.partition(ROW_SEPARATOR)[0]
        return self.translate(partial(translate, context=context))


class Document(ABC):
    is_catalogue: ClassVar[bool] = False  # Its units are found by key, and not by their order.
    is_bilingual: ClassVar[bool] = False  # A translated file still has its sources.
    takes_new_gaps: ClassVar[bool] = True  # What a person put between units can be written.

    units: list[Unit]
    gaps: list[str]  # One lies before each unit, and one after the last.

    @property
    @abstractmethod
    def encoding(self) -> str:
        """The encoding in which the file was read, or last written."""

    @property
    def text(self) -> str:
        return "".join(interleaved(self.gaps, [unit.text for unit in self.units]))

    @property
    def has_own_parts(self) -> bool:
        """Whether a translated catalogue has more outside its units than its source gave it."""
        return False

    @abstractmethod
    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        """Return the file with these texts for its units. A catalogue keeps its own gaps."""

    def follow(self, earlier: Self, added: Sequence[Unit], gone: Sequence[Unit]) -> None:  # noqa: B027
        """Take over what else a catalogue's earlier translation holds, such as its header.

        Of that translation's units, the source never had those `added`, and has lost those `gone`.
        """

    def translated(self, translate: Translate) -> bytes:
        return self.write([unit.translated(translate) for unit in self.units], self.gaps)


class SplicedDocument(Document):
    """A document whose units are ranges of one text."""

    def __init__(self, file: "Text | Xml") -> None:
        self.file, self.units = file, []
        self._bounds = [0]

    @property
    def encoding(self) -> str:
        return self.file.encoding

    @cached_property
    def gaps(self) -> list[str]:  # type: ignore[override]
        bounds = [*self._bounds, self.file.size]
        return list(map(self.file.cut, bounds[::2], bounds[1::2]))

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        return self.file.write(self._edits(texts, gaps))

    def _add(self, start: int, end: int, unit: Unit) -> None:
        self._bounds += start, end
        self.units.append(unit)

    def _edits(self, texts: Sequence[str], gaps: Sequence[str]) -> Iterator[Edit]:
        bounds = [*self._bounds, self.file.size]
        old = interleaved(self.gaps, [unit.text for unit in self.units])
        for index, new in enumerate(interleaved(gaps, texts)):
            if new != old[index]:
                yield bounds[index], bounds[index + 1], new


def running_text(
    place: str, text: str, translate: Callable[[Translate], str], key: str = ""
) -> Unit:
    """Make the unit of a paragraph or the like. Wrapping its source anew changes nothing."""
    wording = " ".join(text.split())
    return Unit(place, key, wording, text, wording, translate, state=text)


def digest(content: str | bytes) -> str:
    return xxh3_64_hexdigest(
        content.encode(errors="replace") if isinstance(content, str) else content
    )


def part_digest(part: str) -> str:
    """Another layout gives the same digest."""
    return digest("".join(part.split()))[:8]


def interleaved(gaps: Sequence[Item], texts: Sequence[Item]) -> list[Item]:
    return [*(each for pair in zip(gaps, texts, strict=False) for each in pair), gaps[-1]]
