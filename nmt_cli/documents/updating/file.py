"""Bringing one output up to date."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from nmt_cli.documents import files
from nmt_cli.documents.formats import open_document
from nmt_cli.documents.pairing import Pairing
from nmt_cli.documents.review.rows import doubts_of
from nmt_cli.documents.segments import Source
from nmt_cli.documents.translating import Translations
from nmt_cli.documents.units import Document, LostEditError, digest, interleaved
from nmt_cli.documents.updating import edits, layout
from nmt_cli.documents.updating.record import Entry, Output, Record
from nmt_cli.documents.updating.revision import Revision
from nmt_cli.documents.updating.site import Relink
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import Languages
from nmt_cli.text.normalization import normalize


class FileUpdate:
    """Its methods are called in turn: `take_corrections`, `take_edits`, `plan`, `render`, `save`.

    `output` is a working copy of the record's part for the file.
    """

    def __init__(
        self, pairing: Pairing, record: Record, languages: Languages, encoding: str
    ) -> None:
        self.pairing, self.record, self.name = pairing, record, record.name(pairing.output)
        self._languages, self._encoding = languages, encoding
        self.content = files.read(pairing.output) if pairing.output.exists() else None
        self.mode = pairing.source.stat().st_mode if pairing.source.exists() else 0o666
        self.is_recorded = self.recorded is not None
        self.output = _copy(
            self.recorded or Output(self.name, "", str(languages), encoding=encoding)
        )
        self.places, self._source_digest = list[str](), ""
        self.edited: edits.Edited | None = None

    @property
    def recorded(self) -> Output | None:
        found = self.record.files.get(self.name)
        return found if isinstance(found, Output) else None

    def stamp(self, settings: str) -> str:
        """Return a digest of all that decides whether the output is up to date."""
        source = self._source_digest or digest(files.read(self.pairing.source))
        output = self.content is not None and digest(self.content)
        return digest(
            f"{settings} {self.mode} {source} {output} {digest(msgspec.json.encode(self.output))}"
        )

    def take_corrections(self, corrections: dict[str, str]) -> None:
        """Move the review list's corrections for this file from `corrections` to their entries."""
        for key, index, doubt in doubts_of(self.output) if corrections else ():
            if key in corrections:
                self.output.entries[index].corrections[doubt.source] = corrections.pop(key)
        # A run may have been stopped after it took a correction, and before it wrote the list.
        persons = {normalize(e.translation) for e in self.output.entries if e.by == "person"}
        for key in [key for key, wording in corrections.items() if normalize(wording) in persons]:
            del corrections[key]

    def take_edits(self, force: bool) -> None:
        path, output = self.pairing.output, self.output
        is_other_language = Languages.parse(output.languages).target != self._languages.target
        if self.is_recorded and is_other_language and self.content and not force:
            raise NmtError(f"{path} is a translation for {output.languages}. {_replace_it()}")
        if path.is_symlink() and not (self.is_recorded or force):
            raise NmtError(f"{path} is a link to a file that nmt did not write. {_replace_it()}")
        try:
            texts = [entry.text for entry in output.entries]
            document = (
                self._open(path, self.content, output.encoding, texts) if self.content else None
            )
        except NmtError:
            if not force:
                raise
            whole = (self.content or b"").decode(errors="replace")
            edits.retire(output, [Entry("", whole, "person")], settled=True)
            document = None
        if document and not (document.is_catalogue or self.is_recorded or force):
            raise NmtError(f"{path} exists, and nmt has no record of writing it. {_replace_it()}")
        self.edited = edits.take_edits(output, document) if document else None
        if self.edited and force:
            added = (edits.adopted(unit, "") for unit in self.edited.added)
            edits.retire(output, added, settled=not self.is_recorded)
            self.edited.added, self.edited.changes = [], []
        if is_other_language:
            edits.retire(output, output.entries, settled=True)
            for former in output.formers:
                former.entry.key += f" ({output.languages})"  # So it never comes back by itself.
            output.entries, self.edited = [], None
        output.source, output.languages = (
            self.record.name(self.pairing.source),
            str(self._languages),
        )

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
        self._source = self._open(self.pairing.source, content, self._encoding)
        self._old_gaps = [*(entry.gap for entry in output.entries), output.last_gap]
        self._revision = Revision(output, self._source, self.edited, elsewhere)
        is_new_model = bool(model and output.model) and model != output.model
        self._revision.plan(translations, is_new_model, force)
        output.model, self.counts = model or output.model, self._revision.counts
        return len(content)

    def render(self, translations: Translations, relink: Relink) -> bytes | None:
        """Return the output's new content, or None if it stays as it is."""
        source, edited, revision = self._source, self.edited, self._revision
        del self._source, self._revision  # A run holds every file's update until it ends.
        self.edited, self.places = None, [unit.place for unit in source.units]
        revision.finish(translations)
        texts = [relink(entry.text) for entry in self.output.entries]
        gaps = list(map(relink, source.gaps))
        try:
            content = source.write(texts, gaps)
            written = self._open(self.pairing.output, content, source.encoding, texts)
            edits.take_written(self.output, written, gaps)
            if edited and source.is_catalogue:
                if not self._changes_catalogue(edited, written):
                    return None
            elif edited:
                merged = layout.merge(edited.changes, texts, gaps, revision.kept, revision.places)
                texts, gaps = (list(map(relink, each)) for each in merged)
                if "".join(interleaved(gaps, texts)) == edited.document.text:
                    return None
                if edited.changes and not source.takes_new_gaps:
                    raise LostEditError(
                        "its paragraphs, pictures or layout differ from the source's"
                    )
                content = source.write(texts, gaps) if edited.changes else content
        except LostEditError as error:
            raise NmtError(
                f"{self.pairing.output} was left as it is, because {error}. To update it, move it "
                "away and run this again: its sentences are on record. Then redo its other edits."
            ) from error
        self.output.encoding = source.encoding
        return content

    def save(self, content: bytes | None = None) -> None:
        """Write the output, if it has new content, and what the record is to say of it."""
        if content is not None:
            self.record.write(_copy(self.output), content, self.content, self.mode)
            self.content = content
        elif self.output != self.recorded:
            self.record.put(self.name, _copy(self.output), self.mode)
        for path in (self.pairing.output, self.record.path):
            files.restrict(path, self.mode)

    def _changes_catalogue(self, edited: edits.Edited, written: Document) -> bool:
        """A catalogue that only has another order or layout than its source is left that way."""
        keys = {unit.key for unit in written.units}
        lost = (edits.adopted(unit, "") for unit in edited.added if unit.key not in keys)
        edits.retire(self.output, lost)
        old, new = (
            sorted((u.key, u.source, u.text) for u in each.units)
            for each in (edited.document, written)
        )
        gaps = [*(entry.gap for entry in self.output.entries), self.output.last_gap]
        return old != new or (self.is_recorded and gaps != self._old_gaps)

    def _open(
        self, path: Path, content: bytes, encoding: str, known_texts: Sequence[str] = ()
    ) -> Document:
        """An output has its source's format, whatever its name is."""
        source = Source(path, content, self._languages, encoding, known_texts)
        return open_document(source, self.pairing.source.suffix)


def _replace_it() -> str:
    return f"Name another output, or replace it with {option('force', True)}."


def _copy(output: Output) -> Output:
    return msgspec.msgpack.decode(msgspec.msgpack.encode(output), type=Output)
