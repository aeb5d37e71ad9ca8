"""Reads translation memories in TMX, a unit at a time."""

from collections.abc import Iterator
from pathlib import Path

from nmt_cli.corpus.formats import LabelledTexts, Remarks
from nmt_cli.corpus.formats.inline_codes import segment_text, without_numbered_tags
from nmt_cli.corpus.formats.xml_elements import Element, read_elements
from nmt_cli.text.languages import likeness, short_code


class Memory:
    def __init__(self, remarks: Remarks, keeps_codes: bool) -> None:
        self._remarks = remarks
        self._keeps_codes = keeps_codes
        self._header: dict[str, str] = {}
        self._source_languages: set[str] = set()  # The units read so far state these.

    def read(self, path: Path, content: Iterator[bytes], encoding: str) -> Iterator[LabelledTexts]:
        by_omegat = False
        for element in read_elements(path, content, {"header", "tu"}, encoding):
            if element.tag == "header":
                self._header = element.attributes
                by_omegat = "omegat" in self._header.get("creationtool", "").lower()
                continue
            stated = element.attributes.get("srclang") or self._header.get("srclang", "")
            self._source_languages.add(stated)
            texts: dict[str, str] = {}
            for variant in element.children("tuv"):
                # TMX 1.1 says `lang`.
                language = variant.attributes.get("xml:lang") or variant.attributes.get("lang", "")
                for segment in variant.children("seg"):
                    if language in texts:
                        self._remarks["further translations in a unit left out"] += 1
                        continue
                    text = segment_text(segment, self._remarks, keeps_codes=self._keeps_codes)
                    if "<" in text and not self._keeps_codes:
                        text = without_numbered_tags(text, self._remarks, by_omegat)
                    texts[language] = text
            yield LabelledTexts(element.line, texts, _context(element))

    def direction(self, tags: list[str]) -> list[str]:
        """Put the source language first. If the units disagree on it, the header decides."""
        codes = list(dict.fromkeys(short_code(tag) or tag for tag in tags))
        codes = codes if len(codes) > 1 else tags  # Keep en-US and en-GB apart.
        for stated in (self._source_languages, [self._header.get("srclang", "")]):
            sources = [code for code in codes if any(likeness(code, each) for each in stated)]
            if len(sources) == 1:
                return sources + [code for code in codes if code not in sources]
        return []


def _context(unit: Element) -> str:
    for holder in (unit, *unit.children("tuv")):
        for prop in holder.children("prop"):
            if prop.attributes.get("type", "").lower() == "x-context":
                return prop.text().strip()
    return ""
