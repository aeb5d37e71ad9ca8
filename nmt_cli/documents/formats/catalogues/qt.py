"""Qt Linguist's .ts files. Empty messages are translated, and stay marked as unfinished."""

import gettext
import re
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from nmt_cli.corpus.formats.xml_elements import Element, root_tag
from nmt_cli.documents.formats import messages
from nmt_cli.documents.formats.catalogues.keyed import Member
from nmt_cli.documents.formats.catalogues.xml import XmlCatalogue, elements_in
from nmt_cli.documents.formats.messages.syntaxes import syntax_of
from nmt_cli.documents.languages import COUNTS, is_like, plural_forms, underscored_tag
from nmt_cli.documents.segments import Recorder, Source, Translate
from nmt_cli.documents.text import with_attributes
from nmt_cli.documents.units import LostEditError, Unit
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import base_code
from nmt_cli.text.markup import escape

_START_BYTES = 100_000
_SYNTAX = syntax_of(["qt", "qt-plural"])
_OPTIONAL_ENDING = re.compile(r"(?<=\w)\((e?s)\)")  # As in "%n file(s)".
_RULES = {  # In these languages, Qt 6 has other numerus forms than CLDR gives gettext.
    "bi dz fa fj gn hu id ja jv ko ms my na om su th bo tr tt vi yo za zh": "0",
    "he km kw lo to wo": "n != 1",
    "br fil fr hy oc ti tl wa pt-BR": "n > 1",
    "cy": "n == 0 ? 0 : n == 1 ? 1 : n <= 5 ? 2 : n == 6 ? 3 : 4",
    "dv ga gv mi sa se sm": "n == 1 ? 0 : n == 2 ? 1 : 2",
    "gd": "n == 1 || n == 11 ? 0 : n == 2 || n == 12 ? 1 : n > 2 && n < 20 ? 2 : 3",
    "lv": "n % 10 == 1 && n % 100 != 11 ? 0 : n != 0 ? 1 : 2",
    "mt": "n == 1 ? 0 : n == 0 || n % 100 >= 1 && n % 100 <= 10 ? 1 : n % 100 / 10 == 1 ? 2 : 3",
    "mk": "n % 10 == 1 ? 0 : n % 10 == 2 ? 1 : 2",
}


class Document(XmlCatalogue):
    """A unit's text is the translator's comment and the translation."""

    is_bilingual = True

    def __init__(self, source: Source) -> None:
        if root_tag(source.content[:_START_BYTES]) != "ts":
            raise NmtError(f"{source.path} is not Qt Linguist's XML. TypeScript is not translated.")
        super().__init__(source, ("message", "name"))
        self._comments = dict[tuple[str, str], str]()  # It has each message's translator comment.
        self._language, stated = source.language, self._top.attributes.get("language", "")
        is_other_language = bool(self._language) and not is_like(stated, self._language)
        # The file of the source's own language is a template, whatever translations it has.
        self._is_template = is_other_language and is_like(stated, source.languages.source)
        top = self._branch("", self._top, map(self._context, elements_in(self._top)))
        if is_other_language:
            language = underscored_tag(self._language)
            top.opening = with_attributes(top.opening, {"language": language})
        self._set_top(top)
        if (
            is_other_language
            and stated
            and not self._is_template
            and any(u.wording for u in self.units)
        ):
            cause = f"its translations are in {stated}, not {self._language}"
            raise NmtError(f"{source.path}: {cause}. Start from a file that lupdate has made.")

    def _merged_opening(self, ours: Member, theirs: Member) -> str:
        """Take all that precedes a message's translation from the source, as lupdate writes it."""
        if ours.unit and "<!--" in theirs.opening and "<!--" not in ours.opening:
            raise LostEditError(f"it has an XML comment in a message ({ours.unit.source})")
        if ours.unit or (self._earlier and self._earlier._is_template):
            return ours.opening
        return super()._merged_opening(ours, theirs)

    def _context(self, element: Element) -> Member:
        if element.tag != "context":
            return self._message("", element)
        name = _text_of(element, "name")
        children = (self._message(name, child) for child in elements_in(element))
        return self._branch(("context", name), element, children)

    def _message(self, context: str, message: Element) -> Member:
        xml, translation = self._xml, message.child("translation")
        if message.tag != "message" or not (elements := elements_in(message)):
            return self._verbatim(message)
        source, comment = _text_of(message, "source"), _text_of(message, "comment")
        key = message.attributes.get("id") or "|".join(filter(None, [context, comment]))
        if translation and translation.attributes.get("type") in ("obsolete", "vanished"):
            return self._verbatim(message, (key, source, "obsolete"))
        own = message.children("translatorcomment", "translation")
        _, end = xml.outer(own[-1] if own else elements[-1])
        start = own[0].start if own else end
        forms = _forms(translation) if translation else []
        kept = [] if self._is_template else forms
        is_unfinished = not translation or translation.attributes.get("type") == "unfinished"
        is_filled = bool(kept) and all(form.text() for form in kept)
        indent = "" if own else xml.indent(elements[-1])
        if note := message.child("translatorcomment"):
            self._comments[key, source] = xml.raw(note) + xml.indent(note)
        translated = partial(self._translated, key, message, start, end)
        is_pending = bool(source) and not is_filled
        unit = Unit(
            place=f"line {message.line}",
            key=key,
            source=source,
            text=xml.cut(start, end),
            wording="\n".join(filter(None, (form.text() for form in forms))),
            translate=partial(translated, kept) if is_pending else lambda _: xml.cut(start, end),
            retranslate=partial(translated, []),
            state=_text_of(message, "translatorcomment") + ("" if is_unfinished else "\nfinished"),
            pending=is_pending,
        )
        first, last = xml.outer(message)
        opening, closing = xml.cut(first, start) + indent, xml.cut(end, last)
        return Member((key, source), first, last, opening, closing, unit)

    def _translated(
        self,
        key: str,
        message: Element,
        start: int,
        end: int,
        kept: list[Element],
        translate: Translate,
    ) -> str:
        """Return the text from `start` to `end`, with a translation for each form not in `kept`."""
        xml, old, recorder = self._xml, message.child("translation"), Recorder(translate)
        source, place = _text_of(message, "source"), f"line {message.line}"
        if message.attributes.get("numerus") == "yes":
            indent = xml.indent(old or message.children("source")[0])
            content = ""
            for index, count in enumerate(self._numerus_counts):
                is_kept = index < len(kept) and kept[index].text()
                text = self._inner(kept[index]) if is_kept else ""
                text = text or self._translated_form(source, place, recorder, count)
                content += f"{indent}{indent and '    '}<numerusform>{text}</numerusform>"
            content += indent
        else:
            content = self._translated_form(source, place, recorder)
        mark = "" if recorder.origin == "person" else ' type="unfinished"'
        first, last = xml.outer(old) if old else (end, end)
        new = f"<translation{mark}>{content}</translation>"
        if self._earlier and not message.child("translatorcomment"):
            new = self._earlier._comments.get((key, source), "") + new
        return xml.cut(start, end, [(first, last, new)])

    def _translated_form(
        self, source: str, place: str, translate: Translate, count: int | None = None
    ) -> str:
        if count is not None and base_code(self._languages.source) == "en":
            source = _OPTIONAL_ENDING.sub("" if count == 1 else r"\1", source)
        dialect = messages.Dialect(self._languages, _SYNTAX, has_accelerators=True)
        return escape(messages.translated([source], dialect, translate, place, count) or source)

    @cached_property
    def _numerus_counts(self) -> list[int]:
        """Return a count that takes each numerus form."""
        rules = {code: rule for codes, rule in _RULES.items() for code in codes.split()}
        usual = plural_forms(self._language).partition("plural=")[2].rstrip(";")
        rule = rules.get(self._language) or rules.get(base_code(self._language), usual)
        form_of = gettext.c2py(rule)
        counts = {form_of(count): count for count in (0, *reversed(COUNTS[1:]))}
        return [counts[form] for form in sorted(counts)] if len(counts) > 1 else [2]


def is_document(path: Path, start: str, columns: Sequence[str]) -> bool:
    """TypeScript and video have the same suffix."""
    return root_tag(start.encode()) == "ts"


def _forms(translation: Element) -> list[Element]:
    return translation.children("numerusform") or [translation]


def _text_of(element: Element, tag: str) -> str:
    child = element.child(tag)
    return child.text() if child else ""
