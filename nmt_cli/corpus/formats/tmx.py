"""Translation memories in TMX, a unit at a time."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from xml.parsers import expat

from nmt_cli.corpus.formats.labels import OneFile, Request
from nmt_cli.corpus.formats.records import Record, open_records
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import likeness, short_code
from nmt_cli.text.lines import MAX_LINE_BYTES, name_of

SUFFIXES = (".tmx",)

_CODES = {"bpt", "ept", "it", "ph", "ut"}  # These hold the original document's markup, not text.


def open_tmx(path: Path, blocks: Iterator[bytes], request: Request) -> OneFile:
    memory = _Memory(path)
    return open_records(path, memory.read(blocks), request, memory.direction)


class _Memory:
    """expat itself, as ElementTree gives no line numbers. It takes the encoding from the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.EntityDeclHandler = self._parser.SkippedEntityHandler = self._entity
        self._units: list[Record] = []
        self._unit: Record = 0, {}
        self._source_language = self._language = ""
        self._segment: list[str] | None = None
        self._open_codes = 0
        self._last_end = 0  # In bytes: of the last <seg>, or of any element outside one.

    def read(self, blocks: Iterator[bytes]) -> Iterator[Record]:
        size = 0
        for block in chain(blocks, [b""]):
            try:
                self._parser.Parse(block, not block)
            except expat.ExpatError as error:
                cause = expat.ErrorString(error.code)
                raise self._fault(
                    f"this is not well-formed XML ({cause}). Mend it, or export the memory again."
                ) from error
            except (LookupError, ValueError) as error:
                raise self._fault(f"{error}. Export the memory as UTF-8 or UTF-16.") from error
            size += len(block)
            if size - self._last_end > 3 * MAX_LINE_BYTES:  # Stop early. UTF-16 doubles a size.
                raise self._too_long()
            yield from self._units
            self._units.clear()

    def direction(self, tags: list[str]) -> list[str]:
        """From the header's `srclang` to the only other language."""
        codes = list(dict.fromkeys(short_code(tag) or tag for tag in tags))
        codes = codes if len(codes) > 1 else tags  # From en-US to en-GB.
        sources = [code for code in codes if likeness(code, self._source_language)]
        return sources + [c for c in codes if c not in sources] if len(sources) == 1 else []

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._segment is not None:
            self._open_codes += tag in _CODES
        elif tag == "seg":
            self._segment = []
        elif tag == "tuv":
            self._language = attributes.get("xml:lang") or attributes.get("lang", "")  # TMX 1.1.
        elif tag == "tu":
            self._unit = self._parser.CurrentLineNumber, {}
        elif tag == "header":
            self._source_language = attributes.get("srclang", "")

    def _text(self, text: str) -> None:
        if self._segment is not None and not self._open_codes:
            self._segment.append(text)

    def _end(self, tag: str) -> None:
        if self._segment is not None:
            if tag != "seg":
                self._open_codes -= tag in _CODES
                return
            text, self._segment = "".join(self._segment), None
            if len(text.encode()) > MAX_LINE_BYTES:
                raise self._too_long()
            self._unit[1].setdefault(self._language, text)
        elif tag == "tu":
            self._units.append(self._unit)
        self._last_end = self._parser.CurrentByteIndex

    def _entity(self, name: str, *_: object) -> None:
        raise self._fault(
            f"TMX allows no entities of a file's own, and &{name}; is not expanded. "
            "Put its text in its place."
        )

    def _too_long(self) -> NmtError:
        return self._fault(f"longer than the limit of {MAX_LINE_BYTES:,} bytes. Split the segment.")

    def _fault(self, cause: str) -> NmtError:
        return NmtError(f"{name_of(self._path)}, line {self._parser.CurrentLineNumber}: {cause}")
