"""Bringing one output up to date."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from nmt_cli.documents import files
from nmt_cli.documents.formats import holds_all_languages, open_document
from nmt_cli.documents.pairing import Pairing
from nmt_cli.documents.review.rows import doubts_of, unit_id, unit_id_of
from nmt_cli.documents.segments import Lesson, Source
from nmt_cli.documents.translating import Translations
from nmt_cli.documents.units import Document, LostEditError, digest, interleaved
from nmt_cli.documents.updating import edits, layout
from nmt_cli.documents.updating.lessons import is_plural_form, lessons_of
from nmt_cli.documents.updating.record import LANGUAGE_SEPARATOR, Copy, Entry, Output, Record
from nmt_cli.documents.updating.revision import Revision
from nmt_cli.documents.updating.site import Relink
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import Languages, tag_of
from nmt_cli.text.normalization import normalize


class FileUpdate:
    """Its methods are called in turn: `take_corrections`, `take_edits`, `plan`, `render`, `save`.

    `output` is a working copy of the record's part for the file.
    """

    def __init__(
        self,
        pairing: Pairing,
        record: Record,
        languages: Languages,
        encoding: str,
        columns: Sequence[str],
    ) -> None:
        self.pairing, self.record, self.name = pairing, record, record.name(pairing.output)
        if holds_all_languages(pairing.source):
            self.name += LANGUAGE_SEPARATOR + tag_of(languages.target)
        self._languages, self._encoding, self._columns = languages, encoding, columns
        if re.search("[\ud800-\udfff]", self.name + record.name(pairing.source)):
            raise NmtError(f"The name of {pairing.source} or its output is not UTF-8. Rename it.")
        self.content = files.read(pairing.output) if pairing.output.exists() else None
        self.mode = pairing.source.stat().st_mode if pairing.source.exists() else 0o666
        self.is_recorded = self.recorded is not None
        blank = Output(self.name, "", str(languages), encoding=encoding, columns=list(columns))
        self.output = _copy(self.recorded or blank)
        self.is_adopted = False  # This run has found it to be running text that people translated.
        self.places = list[str]()
        self.edited: edits.Edited | None = None
        self._source_digest = ""

    @property
    def recorded(self) -> Output | None:
        found = self.record.files.get(self.name)
        return found if isinstance(found, Output) else None

    def stamp(self, settings: str) -> str:
        """Return a digest of all that decides whether the output is up to date."""
        source = self._source_digest or digest(files.read(self.pairing.source))
        content = None if self.content is None else digest(self.content)
        recorded = digest(msgspec.json.encode(self.output))
        return digest(f"{settings} {self.mode} {source} {content} {recorded}")

    def take_corrections(self, corrections: dict[str, str]) -> None:
        """Move the review list's corrections for this file from `corrections` to their entries."""
        if not corrections:
            return
        for key, index, doubt in doubts_of(self.output):
            if key in corrections:
                self.output.entries[index].corrections[doubt.key] = corrections.pop(key)
        # A run may have been stopped after it wrote a correction, and before it wrote the list.
        persons = {unit_id(self.output, e): e for e in self.output.entries if e.by == "person"}
        for key in [key for key in corrections if unit_id_of(key) in persons]:
            if normalize(corrections[key]) == normalize(persons[unit_id_of(key)].translation):
                del corrections[key]

    def take_edits(self, force: bool) -> None:
        """Put on record what people have done to the output. Refuse one that is not ours."""
        output = self.output
        is_other_language = Languages.parse(output.languages).target != self._languages.target
        if not force:
            if is_other_language and self.content:
                raise self._refusal(f"is a translation for {output.languages}")
            if self.pairing.output.is_symlink() and not self.is_recorded:
                raise self._refusal("is a link to a file that nmt did not write")
        if document := self._open_output(force):
            if document.is_catalogue or self.is_recorded or force:
                self.edited = edits.take_edits(output, document)
            else:
                self.edited = self._adopt(document)
        if self.edited and force:
            added = (edits.adopted(unit, "") for unit in self.edited.added)
            edits.retire(output, added, settled=not self.is_recorded)
            self.edited = edits.Edited(self.edited.document, self.edited.units)
        if is_other_language:
            edits.retire_language(output)
            self.edited = None
        output.source = self.record.name(self.pairing.source)
        output.languages = str(self._languages)

    def lessons(self) -> Iterator[Lesson]:
        """Yield people's translations, with those of a catalogue that `plan` is about to adopt."""
        edited = self.edited
        yield from lessons_of(self.output, edited.unfinished if edited else ())
        if edited and edited.added and edited.document.is_catalogue:
            content = files.read(self.pairing.source)
            source = self._open(self.pairing.source, content, self._encoding)
            sources = {unit.key: unit.source for unit in source.units}
            for unit in edited.added:
                if unit.key in sources and not is_plural_form(unit.key):
                    yield Lesson(sources[unit.key], unit.wording, is_current=True)

    def plan(
        self,
        translations: Translations,
        model: str | None,
        elsewhere: Mapping[str, Entry],
        force: bool,
    ) -> int:
        """Read the source, and ask for the segments that need translating. Return its size."""
        output = self.output
        content = files.read(self.pairing.source)
        self._source_digest = digest(content)
        output.columns = list(self._columns)  # Until now, the output was read by its own.
        self._source = self._open(self.pairing.source, content, self._encoding)
        self._old_gaps = output.gaps
        self._revision = Revision(output, self._source, self.edited, elsewhere)
        is_new_model = bool(model and output.model) and model != output.model
        self._revision.plan(translations, is_new_model, force)
        output.model = model or output.model
        self.counts = self._revision.counts
        return len(content)

    def render(self, translations: Translations, relink: Relink) -> bytes | None:
        """Return the output's new content, or None if it stays as it is."""
        source, edited, revision = self._source, self.edited, self._revision
        del self._source, self._revision  # A run holds every file's update until it ends.
        self.edited = None
        self.places = [unit.place for unit in source.units]
        revision.finish(translations)
        try:
            content = self._rendered(source, edited, revision, relink)
        except LostEditError as error:
            raise NmtError(
                f"{self.pairing.output} was left as it is, because {error}. To update it, move it "
                "away and run this again: its sentences are on record. Then redo its other edits."
            ) from error
        if content is None or content == self.content:
            return None
        self.output.encoding = source.encoding
        return _with_line_ends_of(self.content, content) if edited and self.content else content

    def save(self, content: bytes | None = None) -> None:
        """Write the output, if it has new content, and what the record is to say of it."""
        if content is not None:
            self.record.write(_copy(self.output), content, self.content, self.mode)
            self.content = content
        elif self.output != self.recorded:
            self.record.put(self.name, _copy(self.output), self.mode)
        for path in (self.pairing.output, self.record.path):
            files.restrict(path, self.mode)

    def _rendered(
        self, source: Document, edited: edits.Edited | None, revision: Revision, relink: Relink
    ) -> bytes | None:
        gaps = list(map(relink, source.gaps))
        if edited and revision.changes_nothing and self._has_same_layout(edited, gaps, relink):
            return None
        # A translation may partly read back as a gap, as a dash at the start of a cue does. Then
        # it is written once more without that part, which is what the next run would do.
        for _ in range(2):
            texts = [relink(entry.text) for entry in self.output.entries]
            content = source.write(texts, gaps)
            written = self._open(self.pairing.output, content, source.encoding, texts)
            edits.take_written(self.output, written, gaps)
            if source.is_catalogue or written.gaps == gaps:
                break
        if not edited:
            return content
        if source.is_catalogue:
            edits.retire_overwritten(self.output, edited)
            keys = {unit.key for unit in written.units}
            lost = (edits.adopted(unit, "") for unit in edited.added if unit.key not in keys)
            edits.retire(self.output, lost)
            return content if self._changes_catalogue(edited.document, written) else None
        merged = layout.merge(edited.changes, texts, gaps, revision.kept, revision.places)
        texts, gaps = (list(map(relink, each)) for each in merged)
        if "".join(interleaved(gaps, texts)) == edited.document.text:
            return None
        if edited.changes and not source.takes_new_gaps:
            raise LostEditError("its paragraphs, pictures or layout differ from the source's")
        return source.write(texts, gaps) if edited.changes else content

    def _has_same_layout(self, edited: edits.Edited, gaps: list[str], relink: Relink) -> bool:
        """Tell whether running text has its gaps as they were written, and links that work."""
        if edited.document.is_catalogue or list(map(layout.gap_digest, gaps)) != self._old_gaps:
            return False
        return relink(edited.document.text) == edited.document.text

    def _changes_catalogue(self, old: Document, new: Document) -> bool:
        """A catalogue that only has another order or layout than its source is left that way."""
        before, after = (sorted((u.key, u.source, u.text) for u in d.units) for d in (old, new))
        return before != after or (self.is_recorded and self.output.gaps != self._old_gaps)

    def _adopt(self, theirs: Document) -> edits.Edited:
        from nmt_cli.documents.updating.adopting import adopt  # Few runs need the aligner.

        source = self._open(self.pairing.source, files.read(self.pairing.source), self._encoding)
        if not (edited := adopt(self.output, source, theirs, self._languages.target)):
            raise self._refusal(f"exists, and does not seem to translate {self.pairing.source}")
        self.is_adopted = True
        return edited

    def _open_output(self, force: bool) -> Document | None:
        """Return None if the output has nothing to keep, or is unreadable and may be replaced."""
        known = self.record.files.get(self.name)
        # An earlier run may have copied the untranslated source here, for a link to lead to.
        if not self.content or (isinstance(known, Copy) and known.digest == digest(self.content)):
            return None
        texts = [entry.text for entry in self.output.entries]
        try:
            return self._open(self.pairing.output, self.content, self.output.encoding, texts)
        except NmtError:
            if not force:
                raise
        whole = Entry("", self.content.decode(errors="replace"), "person")
        edits.retire(self.output, [whole], settled=True)
        return None

    def _open(
        self, path: Path, content: bytes, encoding: str, known_texts: Sequence[str] = ()
    ) -> Document:
        """An output has its source's format, whatever its name is."""
        source = Source(path, content, self._languages, encoding, known_texts, self.output.columns)
        source = source._replace(known_parts=frozenset(" ".join(self.output.gaps).split()))
        return open_document(source, self.pairing.source.suffix)

    def _refusal(self, cause: str) -> NmtError:
        remedy = f"Name another output, or replace it with {option('force', True)}."
        return NmtError(f"{self.pairing.output} {cause}. {remedy}")


def _with_line_ends_of(old: bytes, new: bytes) -> bytes:
    """Keep the line ends that an editor has given to a whole text file."""
    if b"\0" in new or b"\n" not in old:  # Word files and UTF-16 have NULs.
        return new
    if b"\r" not in old:
        return new.replace(b"\r\n", b"\n")
    if old.count(b"\r\n") == old.count(b"\n") and b"\r" not in new:
        return new.replace(b"\n", b"\r\n")
    return new


def _copy(output: Output) -> Output:
    """This is many times faster than `deepcopy`."""
    return msgspec.msgpack.decode(msgspec.msgpack.encode(output), type=Output)
