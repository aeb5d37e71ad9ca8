"""Bringing the outputs of one direction up to date, a batch of files at a time."""

import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from nmt_cli.documents.pairing import Found, Pairing
from nmt_cli.documents.report import Report, Stale, Written
from nmt_cli.documents.segments import Lesson
from nmt_cli.documents.settings import Model, Settings
from nmt_cli.documents.translating import Translations
from nmt_cli.documents.units import digest
from nmt_cli.documents.updating import assets, orphans
from nmt_cli.documents.updating.file import FileUpdate
from nmt_cli.documents.updating.lessons import lessons_of
from nmt_cli.documents.updating.record import Entry, Output, Record, Records
from nmt_cli.documents.updating.site import Site
from nmt_cli.documents.updating.stamps import Stamp, Stamps
from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.text.languages import AUTO, Languages

_FIRST_BATCH = 64  # Passages wait for one another until there are this many.
_BATCH_SECONDS = 2.0  # Later batches take about this long, which is what a stop can cost.
_BATCH_BYTES = 20_000_000  # No more of the sources than this wait in memory.


class DirectionUpdate:
    def __init__(
        self,
        settings: Settings,
        model: Model,
        found: Found,
        records: Records,
        report: Report,
        reporter: Reporter,
    ) -> None:
        self._settings, self._model, self._found = settings, model, found
        self._records, self._report, self._reporter = records, report, reporter
        self._languages = settings.langs or self._default_languages()
        self._site = Site(found.pairings, self._recorded)
        self._stamps = Stamps()
        self._stamped = list[tuple[FileUpdate, Stamp]]()  # Only a correction can make these stale.
        self._lessons = list[Lesson]()
        self._batch_size = _FIRST_BATCH
        self.updates = dict[Pairing, FileUpdate]()  # It has every file that could be opened.

    def run(self, corrections: dict[str, str]) -> None:
        """`corrections` are the review list's. Those that are taken are removed from it."""
        settings, report = self._settings, self._report
        # Every edit is taken first, as a person's wording may be needed in another file.
        changed, gone = list[FileUpdate](), list[FileUpdate]()
        for pairing in self._found.pairings:
            with report.attempt(pairing.source):
                changed += self._open(pairing, corrections)
        records = {update.record for update in self.updates.values()}
        for pairing in orphans.find(records, self._found, settings.sources, self._languages):
            with report.attempt(pairing.source):
                gone.append(self._new_update(pairing))
                gone[-1].take_edits(force=False)
        self._lessons = self._collect_lessons()
        lessons = digest(repr([lesson for lesson in self._lessons if lesson.is_current]))
        for update, stamp in self._stamped:
            if stamp.lessons == lessons:
                report.unchanged.append(update.pairing.output)
                continue
            with report.attempt(update.pairing.source):
                update.take_edits(force=False)
                changed.append(update)
        finished = self._revise(changed, settings.force)
        finished += self._revise(self._with_broken_links(), force=False)
        for orphan in gone:
            with report.attempt(orphan.pairing.source):
                orphans.remove(orphan, settings.check, report)
        assets.copy_all(self._site, self._found, self._records, settings.check, report)
        for update in finished if not settings.check else ():
            stamp = Stamp(self._stamp(update), update.places, lessons)
            self._stamps.of(update.record.path)[update.name] = stamp
        self._stamps.save()

    def _default_languages(self) -> Languages:
        """The model is loaded for its direction, unless the record already has that."""
        for output in filter(None, (self._recorded(each.output) for each in self._found.pairings)):
            if self._model.identity in (None, output.model):
                return Languages.parse(output.languages)
        return self._model.load().direction().languages

    @cached_property
    def _translations(self) -> Translations:
        return self._settings.translations(self._model, self._languages, self._lessons)

    def _record(self, output: Path) -> Record:
        return self._records.listing(output) or self._records.at(self._found.output_root)

    def _recorded(self, output: Path) -> Output | None:
        return self._record(output).output(output)

    def _stamp(self, update: FileUpdate) -> str:
        model = self._model.identity or update.output.model
        return update.stamp(f"{self._settings.digest} {self._languages} {model}")

    def _new_update(self, pairing: Pairing) -> FileUpdate:
        record, settings = self._record(pairing.output), self._settings
        self.updates[pairing] = FileUpdate(
            pairing, record, self._languages, settings.encoding, settings.table_columns
        )
        return self.updates[pairing]

    def _open(self, pairing: Pairing, corrections: dict[str, str]) -> list[FileUpdate]:
        """Put a file's edits on record. Return its update, unless it is as a run left it."""
        update, settings = self._new_update(pairing), self._settings
        update.take_corrections(corrections)
        stamp = self._stamps.of(update.record.path).get(update.name)
        if stamp and not settings.force and stamp.digest == self._stamp(update):
            update.places = stamp.places
            self._stamped.append((update, stamp))
            return []
        try:
            update.take_edits(settings.force)
        finally:  # The review list is about to lose its corrections, even if this file fails.
            if (update.is_recorded or update.is_adopted) and not settings.check:
                update.save()
        if update.is_adopted and not settings.check:
            self._report.adopted.append(pairing.output)
        return [update]

    def _collect_lessons(self) -> list[Lesson]:
        """Collect people's translations. Those of a record's other outputs count too."""
        if self._languages.source == AUTO:  # One word may be of two languages.
            return []
        updates = {(update.record, update.name): update for update in self.updates.values()}
        languages, lessons = str(self._languages), set[Lesson]()
        for record in {record for record, _ in updates}:
            others = (file for name, file in record.files.items() if (record, name) not in updates)
            for other in others:
                if isinstance(other, Output) and other.languages == languages:
                    lessons.update(lessons_of(other))
        for update in updates.values():
            if update.output.languages == languages and not self._settings.force:
                with suppress(NmtError):  # A source that cannot be read fails when it is planned.
                    lessons.update(update.lessons())
        return sorted(lessons)

    def _revise(self, updates: list[FileUpdate], force: bool) -> list[FileUpdate]:
        """Write each file as soon as its batch is translated. Return those that did not fail."""
        if not updates:
            return []
        translations, reusable = self._translations, self._reusable_entries()
        finished, waiting = list[FileUpdate](), list[FileUpdate]()
        size = 0
        for number, update in enumerate(updates, 1):
            with self._report.attempt(update.pairing.source):
                own = reusable.get(update.pairing.source.suffix, {})
                size += update.plan(translations, self._model.identity, own, force)
                waiting.append(update)
            is_full = len(translations.pending) >= self._batch_size or size >= _BATCH_BYTES
            is_alone = self._languages.source == AUTO  # A batch lends its language to short texts.
            if is_full or is_alone or number == len(updates):
                self._translate(range(number - len(waiting), number), len(updates))
                for each in waiting:
                    with self._report.attempt(each.pairing.source):
                        self._finish(each)
                        finished.append(each)
                waiting, size = [], 0
        return finished

    def _reusable_entries(self) -> dict[str, dict[str, Entry]]:
        """Collect what a unit may take from another file: by that file's suffix, then identity."""
        reusable = dict[str, dict[str, Entry]]()
        for update in self.updates.values():
            if update.output.languages != str(self._languages):
                continue
            output, own = update.output, reusable.setdefault(update.pairing.source.suffix, {})
            for entry in [*(former.entry for former in output.formers), *output.entries]:
                if entry.is_persons:
                    own[entry.identity] = entry
                elif self._model.identity in (None, output.model):
                    own.setdefault(entry.identity, entry)
        return reusable

    def _translate(self, batch: range, files: int) -> None:
        """Translate what the files of this batch have asked for."""

        def advance(share: float) -> None:
            task = f"Translating into {self._languages.target}"
            if len(batch) == files:
                self._reporter.progress(task, int(share * count), count, "segments")
            else:
                self._reporter.progress(task, batch.start + int(share * len(batch)), files, "files")

        if (count := len(self._translations.pending)) and not self._settings.check:
            self._model.load()
            start = time.monotonic()
            self._translations.run(advance)
            speed = count / max(time.monotonic() - start, 1e-3)
            self._batch_size = min(int(speed * _BATCH_SECONDS), 4 * self._batch_size)
        self._translations.pending.clear()

    def _finish(self, update: FileUpdate) -> None:
        source, output = update.pairing.source, update.pairing.output
        counts, report = update.counts, self._report
        relink = self._site.relinker(update.pairing)
        if self._settings.check:
            is_stale = counts.missing or counts.stale
            if is_stale or update.render(self._translations, relink) is not None:
                report.stale.append(Stale(output, output.exists(), counts.missing, counts.stale))
            else:
                report.unchanged.append(output)
            return
        content = update.render(self._translations, relink)
        update.save(content)
        self._site.forget_headings()
        if content is None:
            report.unchanged.append(output)
        else:
            flagged = sum(len(entry.doubts) for entry in update.output.entries)
            report.written.append(
                Written(source, output, counts.segments, counts.from_memory, flagged)
            )

    def _with_broken_links(self) -> list[FileUpdate]:
        """Open again the outputs whose links are out of date, as when a heading has a new name.

        Following every output's links also finds the pictures that have yet to be copied.
        """
        broken, stale = list[FileUpdate](), {file.output for file in self._report.stale}
        for pairing in self._found.pairings:
            if pairing.source in self._report.failed or pairing.output in stale:
                continue
            update = self.updates[pairing]
            text = (update.content or b"").decode(update.output.encoding, "replace")
            if self._site.relinker(pairing)(text) != text:
                with self._report.attempt(pairing.source):
                    self._new_update(pairing).take_edits(force=False)
                    broken.append(self.updates[pairing])
        return broken
