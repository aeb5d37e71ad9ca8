"""XLIFF 1.2 and 2. Segments with no translation get a target, in a state that asks for review."""

import re
from collections.abc import Container, Iterator, Mapping
from functools import partial
from itertools import groupby

from nmt_cli.corpus.formats.inline_codes import GAP, code_text
from nmt_cli.corpus.formats.xliff import (
    UNTRANSLATED,
    SegmentElements,
    context_of,
    inherited_attributes,
    original_data,
    segments_of,
)
from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats import messages
from nmt_cli.documents.formats.catalogues.keyed import Member
from nmt_cli.documents.formats.catalogues.xml import XmlCatalogue, elements_in
from nmt_cli.documents.languages import is_like, tag_of
from nmt_cli.documents.segments import Origin, Recorder, Source, Translate
from nmt_cli.documents.text import with_attributes
from nmt_cli.documents.units import LostEditError, Unit
from nmt_cli.errors import NmtError
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Code, Piece, Role, joined
from nmt_cli.text.words import Edit
from nmt_cli.translation.flags import reason

_UNITS = ("trans-unit", "unit")
_CONTAINERS = ("xliff", "file", "header", "body", "group", "notes", "phase-group")
_LANGUAGES = {  # In each version, this element states the languages in these attributes.
    "trans-unit": ("file", ("source-language", "target-language")),
    "unit": ("xliff", ("srcLang", "trgLang")),
}
_FINISHED = ("final", "signed-off", "reviewed")
_OPENING, _CLOSING = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(\w+?)(?:_\d+)?")  # An <x/> with this id is half a pair.
_STATES_1: dict[Origin, dict[str, str]] = {
    "model": {"state-qualifier": "mt-suggestion", "state": "needs-review-translation"},
    "memory": {"state-qualifier": "tm-suggestion", "state": "needs-review-translation"},
    "source": {"state": "needs-review-translation"},
    "person": {"state": "translated"},
}
_UNREVIEWED_2 = {"state": "translated", "subState": "nmt:needs-review"}

Position = tuple[Element, int]  # It names a part of an element's content by its index.


class Document(XmlCatalogue):
    is_bilingual = True

    def __init__(self, source: Source) -> None:
        super().__init__(source, _UNITS)
        self._source, self._dialect = source, messages.Dialect(source.languages, escape=escape)
        self._set_top(self._member(self._top))
        if not self.units and self._top.tag.lower() != "xliff":
            raise NmtError(f"{source.path} is XML, but not XLIFF 1.2 or 2.")

    def _member(self, element: Element) -> Member:
        attribute = element.attributes.get
        key = element.tag, attribute("original") or attribute("id")
        if element.tag in _UNITS:
            return Member(key, *self._xml.outer(element), "", unit=self._unit(element))
        if element.tag == "note":  # Nothing but its text tells one from another.
            return self._verbatim(element, " ".join(self._inner(element).split()))
        if element.tag not in _CONTAINERS and not _first_unit(element):
            return self._verbatim(element)
        member = self._branch(key, element, map(self._member, elements_in(element)))
        if element.tag in ("xliff", "file") and (unit := _first_unit(element)):
            header, names = _LANGUAGES[unit.tag]
            if element.tag == header:
                _check_languages(self._source, element, names)
                language = escape(attribute(names[1]) or self._source.language or "und")
                member.opening = with_attributes(member.opening, {names[1]: language})
        return member

    def _kept_text(self, theirs: Member) -> str:
        text = super()._kept_text(theirs)
        if text and isinstance(theirs.key, tuple) and theirs.key[0] == "file":
            raise LostEditError(f"it has notes in a <file> that the source lacks: {theirs.key[1]}")
        return text

    def _unit(self, unit: Element) -> Unit:
        attribute, segments = inherited_attributes(unit).get, list(segments_of(unit))
        is_open = attribute("translate") != "no" and attribute("approved") != "yes"
        pending = [segment for segment in segments if is_open and _is_pending(*segment)]
        if unit.tag == "unit":
            sources, targets = [s.source for s in segments], [s.target for s in segments]
        else:  # A translator's tool may cut the unit into segments of its own.
            sources, targets = [*unit.children("source")], [unit.child("target")]
        notes = [*unit.children("note", "notes", "alt-trans")]
        state = [
            attribute("approved", ""),
            *(s.state for s in segments),
            *(n.text() for n in notes),
        ]
        files = (each.attributes for each in unit.ancestors() if each.tag == "file")
        file = "".join(each.get("original") or each.get("id", "") for each in files)
        return Unit(
            place=f"unit {unit.attributes.get('id', '')}, line {unit.line}",
            key=f"{file}#{unit.attributes.get('id', '')}",
            source=" ".join(" ".join(map(_content, sources)).split()),
            text=self._xml.raw(unit),
            wording=" ".join(" ".join(map(_content, targets)).split()),
            translate=partial(self._filled, unit, pending),
            state=" ".join(" ".join(state).split()),
            pending=bool(pending),
            context=context_of(unit),
        )

    def _filled(self, unit: Element, pending: list[SegmentElements], translate: Translate) -> str:
        recorder, edits, whole = Recorder(translate), list[Edit](), unit.child("target")
        protected = set(_between_markers(unit))
        for source, target, _ in pending:
            if source.tag == "source":  # A target has the marks of the segmented source.
                source = unit.child("seg-source") or source
            text = self._translated(unit, source, protected, recorder)
            edits += self._target(unit, source, target, text, recorder.origin)
        if whole and pending and pending[0].source.tag == "mrk":
            edits.append(self._set(whole, _STATES_1[recorder.origin]))
        notes = {"nmt": reason(recorder.flags)} if recorder.flags else {}
        # Version 2 has no state-qualifier, so a note says where the translation came from.
        if unit.tag == "unit" and recorder.origin in ("model", "memory"):
            notes["nmt:origin"] = recorder.origin
        note = [self._note(unit, notes)] if notes else []
        edits = note + edits if unit.tag == "unit" else edits + note
        return self._xml.cut(*self._xml.outer(unit), edits)

    def _translated(
        self, unit: Element, source: Element, protected: Container[Position], translate: Translate
    ) -> str:
        """Return the content of a segment's target."""
        place = f"unit {unit.attributes.get('id', '')}, line {unit.line}"
        message = list(joined(self._pieces(source, original_data(unit), protected)))
        new = messages.translated(message, self._dialect, translate, place)
        return new or self._xml.cut(*self._xml.inner(source))

    def _target(
        self, unit: Element, source: Element, target: Element | None, text: str, origin: Origin
    ) -> Iterator[Edit]:
        xml, name = self._xml, _name(unit, "target")
        opening, closing = xml.tags(target) if target else (f"<{name}>", f"</{name}>")
        if unit.tag == "unit" and source.parent:
            yield self._set(
                source.parent, _STATES_1[origin] if origin == "person" else _UNREVIEWED_2
            )
        elif source.tag != "mrk":
            opening = with_attributes(opening, _STATES_1[origin])
        if not target and (space := source.attributes.get("xml:space")) == "preserve":
            opening = with_attributes(opening, {"xml:space": space})
        if target:
            yield *xml.outer(target), opening + text + closing
        else:
            _, end = xml.outer(source)
            yield end, end, xml.indent(source) + opening + text + closing

    def _note(self, unit: Element, texts: dict[str, str]) -> Edit:
        xml, name = self._xml, _name(unit, "note")
        if unit.tag == "trans-unit":
            last = unit.children("source", "seg-source", "target")[-1]
            _, at = xml.outer(last)
            return at, at, f'{xml.indent(last)}<{name} from="nmt">{texts["nmt"]}</{name}>'
        note = "".join(f'<{name} category="{kind}">{text}</{name}>' for kind, text in texts.items())
        if (notes := unit.child("notes")) and (others := notes.children("note")):
            _, at = xml.outer(others[-1])
            return at, at, xml.indent(others[-1]) + note
        first = unit.children("originalData", "segment", "ignorable")[0]
        return first.start, first.start, f"<{name}s>{note}</{name}s>{xml.indent(first)}"

    def _set(self, element: Element, values: dict[str, str]) -> Edit:
        start, end = self._xml.start_tag(element)
        return start, end, with_attributes(self._xml.cut(start, end), values)

    def _pieces(
        self, element: Element, data: Mapping[str, str], protected: Container[Position]
    ) -> Iterator[Piece]:
        runs = groupby(enumerate(element.content), lambda item: (element, item[0]) in protected)
        for is_protected, run in runs:
            parts = [part for _, part in run]
            if is_protected:
                raw = "".join(escape(p) if isinstance(p, str) else self._xml.raw(p) for p in parts)
                text = "".join(p if isinstance(p, str) else p.text() for p in parts)
                yield Code(Role.WORD if text else Role.MARK, raw, shown=text)
                continue
            for part in parts:
                if isinstance(part, str):
                    yield _without_indents(part, element)
                else:
                    yield from self._inline(part, data, protected)

    def _inline(
        self, part: Element, data: Mapping[str, str], protected: Container[Position]
    ) -> Iterator[Piece]:
        attribute, raw = part.attributes.get, self._xml.raw(part)
        if attribute("translate") == "no" or attribute("mtype") == "protected":
            yield Code(Role.WORD if part.content else Role.MARK, raw, shown=part.text())
        elif part.tag in ("g", "pc", "mrk") and part.content:
            opening, closing = self._xml.tags(part)
            is_sentence = attribute("mtype") == "seg"
            yield Code(Role.BLOCK if is_sentence else Role.OPENS, opening, part.tag)
            yield from self._pieces(part, data, protected)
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


def _first_unit(element: Element) -> Element | None:
    if element.tag in _UNITS:
        return element
    return next(filter(None, map(_first_unit, elements_in(element))), None)


def _between_markers(unit: Element) -> Iterator[Position]:
    """Yield all from each <sm translate="no"/> to its <em/>, which may be in a later segment."""
    opened = set[str | None]()

    def walk(element: Element) -> Iterator[Position]:
        for index, part in enumerate(element.content):
            was_open = bool(opened)
            if isinstance(part, str):
                is_inside = was_open
            elif part.tag == "sm" and part.attributes.get("translate") == "no":
                opened.add(part.attributes.get("id"))
                is_inside = True
            elif part.tag == "em":
                opened.discard(part.attributes.get("startRef"))
                is_inside = was_open
            else:
                yield from walk(part)
                is_inside = was_open and bool(opened)
            if is_inside:
                yield element, index

    for segment in unit.children("segment", "ignorable"):
        for source in segment.children("source"):
            yield from walk(source)


def _content(element: Element | None) -> str:
    """Spell an element's content in the same way, whichever tool has saved it."""
    parts = list[str]()
    for part in element.content if element else ():
        if isinstance(part, str):
            parts.append(part)
        else:
            values = "".join(
                f' {name}="{value}"' for name, value in sorted(part.attributes.items())
            )
            parts.append(f"<{part.tag}{values}>{_content(part)}</{part.tag}>")
    return "".join(parts)


def _without_indents(text: str, parent: Element) -> str:
    if "\n" in text and inherited_attributes(parent).get("xml:space") != "preserve":
        return re.sub(r"(?<!\s)\s*\n[ \t]+", " ", text)
    return text


def _is_pending(source: Element, target: Element | None, state: str) -> bool:
    """Tell whether a segment needs translating. A tool may have copied its source to its target."""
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
    """Give a tag the unit's namespace prefix, if it has one."""
    return unit.name.removesuffix(unit.tag) + tag
