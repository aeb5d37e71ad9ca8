"""Excel's strings, which are plain or made of runs. Their XML is held without a prefix."""

import html
import re
from collections.abc import Iterator
from functools import partial

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.elements import descendants
from nmt_cli.documents.formats.archives.excel.layout import canonical
from nmt_cli.documents.formats.archives.runs import (
    formatted_lines,
    without_usual_format,
    written_runs,
)
from nmt_cli.documents.formats.templates import defused
from nmt_cli.documents.segments import Translate
from nmt_cli.documents.text import Xml
from nmt_cli.documents.units import Unit, digest
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Piece

# Excel writes a character that XML lacks in this way. A surrogate's escape is left as text.
_ESCAPE = re.compile(r"_x((?![dD][89a-fA-F])[0-9a-fA-F]{4})_")
_NEEDS_ESCAPE = re.compile(rf"(?={_ESCAPE.pattern})_|[\x00-\x08\x0b-\x1f]")
_PREFIX = re.compile(r"(</?)\w+:")


class String:
    def __init__(self, xml: Xml, element: Element) -> None:
        self._xml, self._element = xml, element
        self.xml = _PREFIX.sub(r"\1", xml.cut(*xml.inner(element)))
        self.text = "".join(text for _, text in self._runs())

    def unit(self, place: str) -> Unit:
        runs = self._element.children("r")
        fonts = "".join(canonical(font) for font in descendants(runs, "rPr"))
        state = digest(fonts + repr([len(run.text()) for run in runs])) if fonts else ""
        wording = " ".join(self.text.split())
        return Unit(
            place, state, wording, self.xml, wording, partial(self._translated, place), state
        )

    def _runs(self) -> Iterator[tuple[str, str]]:
        """Yield the properties and the text of each run. A phonetic reading is left out."""
        for run in self._element, *self._element.children("r"):
            properties = _PREFIX.sub(r"\1", "".join(map(self._xml.raw, run.children("rPr"))))
            for text in run.children("t"):
                yield properties, _unescaped(text.text()).replace("\r\n", "\n")

    def _translated(self, place: str, translate: Translate) -> str:
        runs = list[Piece]()
        for properties, text in self._runs():
            runs += formatted_lines(properties, text, _run)
        pieces, usual = without_usual_format(runs)
        if not (segment := translate(pieces, place)).changed:
            return self.xml
        new = written_runs(defused(segment), usual, _run)
        return new if "<rPr" in new else plain_string(text_of(new))


def plain_string(text: str) -> str:
    return f'<t xml:space="preserve">{_escaped(text)}</t>'


def text_of(string: str) -> str:
    """Return the text of a string's XML."""
    return _unescaped(html.unescape(re.sub(r"(?s)<rPh\b.*?</rPh>|<[^<>]*>", "", string)))


def as_attribute(text: str) -> str:
    return _escaped(text).replace('"', "&quot;").replace("\n", "_x000a_").replace("\t", "_x0009_")


def with_prefix(xml: str, prefix: str) -> str:
    return re.sub(r"(</?)(?=\w)", lambda found: found[1] + prefix, xml) if prefix else xml


def _run(properties: str, text: str) -> str:
    return f"<r>{properties}{plain_string(text)}</r>"


def _escaped(text: str) -> str:
    return escape(_NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
