"""gettext's catalogues and templates. Empty messages are translated, and marked as fuzzy."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Self

from nmt_cli.corpus.formats.po import CHARSET, plural_rule
from nmt_cli.documents import units
from nmt_cli.documents.formats import messages
from nmt_cli.documents.formats.messages.syntaxes import syntax_of
from nmt_cli.documents.formats.plurals import has_count
from nmt_cli.documents.formats.po import entries
from nmt_cli.documents.formats.po.entries import OBSOLETE, OUR_COMMENT, Entry, field
from nmt_cli.documents.languages import COUNTS, is_like, plural_forms
from nmt_cli.documents.segments import Recorder, Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import Unit
from nmt_cli.text.decoding import declared_encoding
from nmt_cli.text.languages import gettext_locale
from nmt_cli.text.words import Edit
from nmt_cli.translation.flags import reason


class Document(units.Document):
    """A unit's text is the translator's lines. The programmer's lines count as gaps."""

    is_catalogue = is_bilingual = True

    def __init__(self, source: Source) -> None:
        self._language, self._languages = source.language, source.languages
        declared = declared_encoding(source.content, CHARSET)
        self._text = text = Text(source, declared)
        self._is_as_declared = text.encoding == declared
        found = list(entries.read_entries(source.path, text.text.split("\n"), text.encoding))
        self._entries = [entry for entry in found if entry.message.fields["msgid"]]
        self._own_header = next((entry for entry in found if entry.message.is_header()), None)
        self._earlier = dict[tuple[str | None, str], Entry]()
        self._obsolete = list[str]()
        self._use_header(self._own_header)
        self.units = list(map(self._unit, self._entries))
        self.gaps = [
            *("\n".join(e.programmers_comments + e.message.flags) for e in self._entries),
            "",
        ]

    @property
    def encoding(self) -> str:
        return self._text.encoding

    def follow(self, earlier: Self, added: Sequence[Unit], gone: Sequence[Unit]) -> None:
        """Keep its header and obsolete messages. Those that the source lacks become obsolete."""
        if earlier._own_header:
            self._is_as_declared &= earlier._text.encoding == self._text.encoding
            self._use_header(earlier._own_header)
        self._earlier = {e.identity: e for e in earlier._entries}
        left = {*added, *gone}
        retired = [
            e for e, unit in zip(earlier._entries, earlier.units, strict=True) if unit in left
        ]
        blocks = [*map(entries.as_obsolete, retired), *OBSOLETE.findall(earlier._text.text)]
        live = {entry.identity for entry in self._entries}
        returning = dict[tuple[str | None, str], Entry]()
        for block in blocks:
            inside = entries.revived(block, earlier._text.encoding)
            returning |= {entry.identity: entry for entry in inside if entry.identity in live}
            if live.isdisjoint(entry.identity for entry in inside):
                self._obsolete.append(block.rstrip("\n"))
            else:
                self._obsolete += (entries.as_obsolete(e) for e in inside if e.identity not in live)
        self.units = []
        for entry in self._entries:
            unit, old = self._unit(entry), returning.get(entry.identity)
            is_back = old and unit.pending and self._unit(old).source == unit.source
            self.units.append(self._unit(old) if old and is_back else unit)

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        text, edits = self._text, list[Edit]()
        for entry, new in zip(self._entries, texts, strict=True):
            if new != entry.translators_text:
                edits.append(self._edit(entry, self._merged(entry, new)))
        if obsolete := [block for block in self._obsolete if block not in text.text]:
            end = len(text.text.rstrip("\n"))
            edits.append((end, end, "".join(f"\n\n{block}" for block in obsolete)))
        fields = dict(self._fields)
        carried = [new for _, _, new in edits] + (self._header.comments if self._header else [])
        if not (self._is_as_declared and all(map(text.holds, carried))):
            fields |= {} if self._is_utf8 else {"Content-Type": "text/plain; charset=UTF-8"}
            text.encoding = text.encoding if text.encoding.startswith("utf") else "utf-8"
        header = self._header_text(fields)
        own = self._own_header
        return text.write([self._edit(own, header) if own else (0, 0, f"{header}\n\n"), *edits])

    def _merged(self, entry: Entry, text: str) -> str:
        """An entry that has not changed since an earlier translation keeps that one's layout."""
        if old := self._earlier.get(entry.identity):
            ours, theirs = (" ".join(each.programmers_comments).split() for each in (entry, old))
            has_flags = {"fuzzy", *old.message.flags}.issuperset(entry.message.flags)
            if old.translators_text == text and ours == theirs and has_flags:
                return old.text
        return entry.with_translators_text(text)

    def _unit(self, entry: Entry) -> Unit:
        fields, translations = entry.message.fields, entry.translations
        comments = [line for line in entry.translators_comments if not line.startswith(OUR_COMMENT)]
        is_fuzzy, is_ours = "fuzzy" in entry.message.flags, comments != entry.translators_comments
        needs_review = is_fuzzy and not is_ours and any(translations.values())
        return Unit(
            place=f"line {entry.message.line}",
            key=fields.get("msgctxt", ""),
            source="\n".join(filter(None, map(fields.get, ("msgid", "msgid_plural")))),
            text=entry.translators_text,
            wording="\n".join(filter(None, translations.values())),
            translate=partial(self._translated, entry),
            retranslate=partial(self._translated, entry, keep=False),
            state="\n".join(["fuzzy", *comments] if is_fuzzy else comments),
            pending=not all(map(translations.get, self._sources(entry))),
            fuzzy_source=entry.previous_source if needs_review else None,
        )

    def _translated(self, entry: Entry, translate: Translate, keep: bool = True) -> str:
        """Translate the forms that are empty or, without `keep`, all of them."""
        sources, recorder = self._sources(entry), Recorder(translate)
        targets = dict.fromkeys(sources, "")
        if keep:
            targets |= {key: text for key, text in entry.translations.items() if text}
        if all(targets.values()):
            return entry.translators_text
        for key, (source, count) in sources.items():
            targets[key] = targets[key] or self._message(entry, source, count, recorder)
        comments = self._earlier.get(entry.identity, entry).translators_comments
        lines = [line for line in comments if not line.startswith(OUR_COMMENT)]
        if recorder.origin == "person":
            lines += filter(None, [entry.flags_line(fuzzy=False)])
        else:
            note = f"{OUR_COMMENT}From the {recorder.origin}. {reason(recorder.flags)}".rstrip()
            previous = [line for line in entry.comments if line.startswith("#|")]
            lines += note, entry.flags_line(fuzzy=True), *previous
        return "\n".join([*lines, *(field(key, text) for key, text in targets.items())])

    def _message(self, entry: Entry, source: str, count: int | None, translate: Translate) -> str:
        syntax = syntax_of(entry.message.flags, entry.placeholders)
        dialect = messages.Dialect(self._languages, syntax, has_accelerators=True)
        place = f"line {entry.message.line}"
        target = messages.translated([source], dialect, translate, place, count) or source
        # msgfmt refuses a line break at either end, unless the source has one there.
        target = target if source.startswith("\n") else target.lstrip("\n")
        return target if source.endswith("\n") else target.rstrip("\n")

    def _sources(self, entry: Entry) -> dict[str, tuple[str, int | None]]:
        """Return what each msgstr translates, and a count that takes its form."""
        singular, plural = entry.message.fields["msgid"], entry.message.fields.get("msgid_plural")
        if plural is None:
            return {"msgstr": (singular, None)}
        counts = {self._form_of(count): count for count in (0, *reversed(COUNTS[2:]))}
        sources = [(plural, counts.get(form)) for form in range(self._forms)]
        # The form for one may be for 21 too, and then "One file" will not do.
        if self._forms > 1 and (has_count(singular, plural) or not counts.get(self._form_of(1))):
            sources[self._form_of(1)] = singular, 1
        return {f"msgstr[{form}]": source for form, source in enumerate(sources)}

    def _use_header(self, header: Entry | None) -> None:
        self._header = header
        stated = header.message.header() if header else {}
        self._fields = self._language_fields(stated)
        rule = plural_rule((stated | self._fields)["Plural-Forms"])
        assert rule  # `_language_fields` supplies a rule if the header has none.
        self._forms, self._form_of = rule
        self._is_utf8 = "charset=utf-8" in stated.get("Content-Type", "").lower()

    def _language_fields(self, stated: dict[str, str]) -> dict[str, str]:
        """Return the fields that the header lacks, or has for another language."""
        own = re.sub(r"\.[^@]*|\s.*", "", stated.get("Language", ""))  # Drop a charset or a remark.
        language, fields = self._language, {}
        translated = [entry for entry in self._entries if any(entry.translations.values())]
        if language and not is_like(own, language):
            if own and translated:
                cause = f"its translations are in {own}, not {language}. Start from its template."
                raise self._text.fault(self._header.message.line if self._header else 1, cause)
            fields["Language"] = gettext_locale(language)
        has_plurals = any("msgid_plural" in entry.message.fields for entry in translated)
        if not plural_rule(stated.get("Plural-Forms", "")) or (fields and not has_plurals):
            fields["Plural-Forms"] = plural_forms(language)
        return fields

    def _header_text(self, fields: dict[str, str]) -> str:
        header = self._header
        if header and not fields:
            return header.text
        content = header.message.fields.get("msgstr", "") if header else ""
        for name, value in fields.items():
            line = f"{name}: {value}"
            content, found = re.subn(f"(?m)^{name}:.*", line, content)
            content = content if found else f"{content.rstrip()}\n{line}\n".lstrip()
        # A template's header is fuzzy, and msgfmt would warn of that.
        comments = (
            [line for line in header.comments if line.split() != ["#,", "fuzzy"]] if header else []
        )
        return "\n".join([*comments, 'msgid ""', field("msgstr", content)])

    def _edit(self, entry: Entry, new: str) -> Edit:
        return self._text.starts[entry.span.start], self._text.starts[entry.span.stop] - 1, new
