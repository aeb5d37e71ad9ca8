"""XLIFF 1.2 and 2. Segments with no translation get a target, in a state that asks for review."""

import re
from collections.abc import Iterator, Mapping

from nmt_cli.corpus.formats.inline_codes import GAP, code_text
from nmt_cli.corpus.formats.xliff import (
    UNTRANSLATED,
    inherited_attributes,
    original_data,
    segments_of,
)
from nmt_cli.corpus.formats.xml_elements import Element, root_tag
from nmt_cli.documents.formats import icu
from nmt_cli.documents.formats.messages import in_order, message_pieces, remembered
from nmt_cli.documents.languages import is_like, tag_of
from nmt_cli.documents.review import reason
from nmt_cli.documents.segments import Recorder, Source, Translate
from nmt_cli.documents.text import Edit, Xml, with_attributes
from nmt_cli.errors import NmtError
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Code, Piece, Role, joined, written

_FINISHED = ("final", "signed-off", "reviewed")
_OPENING, _CLOSING = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(\w+?)(?:_\d+)?")  # The id of an <x/> for half a pair.
_STATE_1 = {"state": "needs-review-translation"}
_STATE_2 = {"state": "translated", "subState": "nmt:needs-review"}


class Document:
    def __init__(self, source: Source) -> None:
        self._xml, self._language = Xml(source, {"trans-unit", "unit"}), source.language
        if not self._xml.elements and root_tag(source.content) != "xliff":
            raise NmtError(f"{source.path} is XML, but not XLIFF 1.2 or 2.")
        self._headers: dict[Element, str] = {}  # Each with the attribute that it lacks.
        for unit in self._xml.elements:
            is_2 = unit.tag == "unit"
            names = ("srcLang", "trgLang") if is_2 else ("source-language", "target-language")
            for header in unit.ancestors():
                if header.tag == ("xliff" if is_2 else "file") and header not in self._headers:
                    _check_languages(source, header, names)
                    self._headers[header] = "" if header.attributes.get(names[1]) else names[1]

    def write(self, translate: Translate) -> bytes:
        xml, language = self._xml, self._language or "und"
        edits = [
            self._set(header, {name: language}) for header, name in self._headers.items() if name
        ]
        for unit in xml.elements:
            attributes = inherited_attributes(unit)
            if attributes.get("translate") != "no" and attributes.get("approved") != "yes":
                edits += self._filled(unit, translate)
        return xml.write(edits)

    def _filled(self, unit: Element, translate: Translate) -> Iterator[Edit]:
        recorder, edits, whole = Recorder(translate), list[Edit](), unit.child("target")
        pending = [segment for segment in segments_of(unit) if _is_pending(*segment)]
        for source, target, _ in pending:
            if source.tag == "source":  # A target has the marks of the segmented source.
                source = unit.child("seg-source") or source
            edits += self._target(unit, source, target, self._translated(unit, source, recorder))
        if whole and pending and pending[0].source.tag == "mrk":
            edits.append(self._set(whole, _STATE_1))
        note = [self._note(unit, reason(recorder.flags))] if recorder.flags else []
        yield from note + edits if unit.tag == "unit" else edits + note

    def _translated(self, unit: Element, source: Element, translate: Translate) -> str:
        """The content of its target."""
        place = f"unit {unit.attributes.get('id', '')}, line {unit.line}"
        parts = list(joined(self._pieces(source, original_data(unit))))
        texts = [part for part in parts if isinstance(part, str)]
        if len(parts) == len(texts) == 1 and (new := remembered(texts[0], translate, place)):
            return escape(new)
        is_icu = any(map(icu.CHOICE.search, texts))
        if is_icu and (in_icu := icu.translated(parts, self._language, translate, place, escape)):
            return in_icu
        pieces = list[Piece]()
        for part in parts:  # The text may have placeholders, and the tags of another format.
            pieces += message_pieces(part, escape=escape) if isinstance(part, str) else [part]
        segment = translate(pieces, place)
        if not segment.changed:
            return self._xml.cut(*self._xml.inner(source))
        return written(in_order(segment), escape)

    def _target(
        self, unit: Element, source: Element, target: Element | None, text: str
    ) -> Iterator[Edit]:
        xml, name = self._xml, _name(unit, "target")
        opening, closing = xml.tags(target) if target else (f"<{name}>", f"</{name}>")
        if unit.tag == "unit" and source.parent:
            yield self._set(source.parent, _STATE_2)
        elif source.tag != "mrk":
            opening = with_attributes(opening, _STATE_1)
        if not target and (space := source.attributes.get("xml:space")) == "preserve":
            opening = with_attributes(opening, {"xml:space": space})
        if target:
            yield *xml.outer(target), opening + text + closing
        else:
            _, end = xml.outer(source)
            yield end, end, xml.indent(source) + opening + text + closing

    def _note(self, unit: Element, text: str) -> Edit:
        xml, name = self._xml, _name(unit, "note")
        if unit.tag == "trans-unit":
            last = unit.children("source", "seg-source", "target")[-1]
            _, at = xml.outer(last)
            return at, at, f'{xml.indent(last)}<{name} from="nmt">{text}</{name}>'
        note = f'<{name} category="nmt">{text}</{name}>'
        if (notes := unit.child("notes")) and (others := notes.children("note")):
            _, at = xml.outer(others[-1])
            return at, at, xml.indent(others[-1]) + note
        first = unit.children("originalData", "segment", "ignorable")[0]
        return first.start, first.start, f"<{name}s>{note}</{name}s>{xml.indent(first)}"

    def _set(self, element: Element, values: dict[str, str]) -> Edit:
        start, end = self._xml.start_tag(element)
        return start, end, with_attributes(self._xml.cut(start, end), values)

    def _pieces(self, element: Element, data: Mapping[str, str]) -> Iterator[Piece]:
        for part in element.content:
            if isinstance(part, str):
                yield _without_indents(part, element)
                continue
            attribute, raw = part.attributes.get, self._xml.raw(part)
            if attribute("translate") == "no" or attribute("mtype") == "protected":
                yield Code(Role.WORD if part.content else Role.MARK, raw, shown=part.text())
            elif part.tag in ("g", "pc", "mrk") and part.content:
                opening, closing = self._xml.tags(part)
                is_sentence = attribute("mtype") == "seg"
                yield Code(Role.BLOCK if is_sentence else Role.OPENS, opening, part.tag)
                yield from self._pieces(part, data)
                yield Code(Role.BLOCK if is_sentence else Role.CLOSES, closing, part.tag)
            elif part.tag in _OPENING or part.tag in _CLOSING:
                name = attribute("startRef") or attribute("rid") or attribute("id") or ""
                yield Code(Role.OPENS if part.tag in _OPENING else Role.CLOSES, raw, name)
            elif part.tag == "x" and (half := _ANGULAR_TAG.fullmatch(attribute("id", ""))):
                yield Code(Role.OPENS if half[1] == "START" else Role.CLOSES, raw, half[2])
            else:
                text = code_text(part, data)
                role = {" ": Role.BREAK, "": Role.MARK}.get(text, Role.WORD)
                yield Code(role, raw, shown=text.replace(GAP, f"<{part.tag}/>"))


def _without_indents(text: str, parent: Element) -> str:
    if "\n" in text and inherited_attributes(parent).get("xml:space") != "preserve":
        return re.sub(r"(?<!\s)\s*\n[ \t]+", " ", text)
    return text


def _is_pending(source: Element, target: Element | None, state: str) -> bool:
    """Tools fill an untranslated target with its source."""
    if state in _FINISHED or not source.content or (source.tag == "mrk" and not target):
        return False
    if not target or all(isinstance(part, str) and part.isspace() for part in target.content):
        return True
    is_copy = target.text().strip() in ("", source.text().strip())
    return state in UNTRANSLATED or (state == "initial" and is_copy)


def _check_languages(source: Source, header: Element, names: tuple[str, str]) -> None:
    for name, language in zip(names, source.languages, strict=True):
        stated = header.attributes.get(name)
        if stated and tag_of(language) and not is_like(stated, language):
            raise NmtError(
                f"{source.path}, line {header.line}: its {name} is {stated}, but the model "
                f"translates {source.languages}. Correct it, or use another model."
            )


def _name(unit: Element, tag: str) -> str:
    """With the unit's prefix, if it has one."""
    return unit.name.removesuffix(unit.tag) + tag
