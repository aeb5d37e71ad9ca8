"""Translating files and folders, and keeping their translations up to date."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt_cli.documents import pairing
from nmt_cli.documents.formats import is_document
from nmt_cli.documents.report import Report
from nmt_cli.documents.review import page
from nmt_cli.documents.review.lists import ReviewList
from nmt_cli.documents.review.rows import Flagged, by_urgency, rows_of
from nmt_cli.documents.settings import Model, Settings
from nmt_cli.documents.updating.direction import DirectionUpdate
from nmt_cli.documents.updating.file import FileUpdate
from nmt_cli.documents.updating.record import Records, file_of, has_record
from nmt_cli.errors import NmtError, option
from nmt_cli.reporting import Reporter
from nmt_cli.text.languages import Languages, parse_directions

if TYPE_CHECKING:
    from nmt_cli.memory import Memory
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.translator import Translator

Name = str | os.PathLike[str]


def translate_document(
    translator: "Translator | Router",
    source_path: Name | Sequence[Name],
    output_path: Name,
    *,
    langs: str | tuple[str, str] | None = None,
    memory: "Name | Sequence[Name] | Memory | None" = None,
    review: Name | None = None,
    column: str | Sequence[str] = (),
    encoding: str = "utf-8",
    force: bool = False,
    check: bool = False,
    reporter: Reporter | None = None,
    **keywords: Any,
) -> Report:
    """Translate a file, a folder, or a list of them. Other keywords are those of `translate`.

    One file that is bad raises NmtError. In a folder or a list, it is in the report's `failed`.
    """
    names = [source_path] if isinstance(source_path, str | os.PathLike) else source_path
    is_file = isinstance(keywords.get("glossary"), str | os.PathLike)
    if isinstance(memory, str | os.PathLike):
        memory = [memory] if memory else []
    settings = Settings(
        sources=list(map(Path, names)),
        output=os.fspath(output_path),
        memories=[os.fspath(name) for name in memory] if isinstance(memory, Sequence) else (),
        memory=None if isinstance(memory, Sequence) else memory,
        glossary=os.fspath(keywords.pop("glossary")) if is_file else None,
        table_columns=(column,) if isinstance(column, str) else tuple(column),
        review=os.fspath(review) if review else None,
        encoding=encoding,
        force=force,
        check=check,
        keywords=keywords,
    )
    if isinstance(langs, str):
        directions = parse_directions(langs)
    else:
        directions = [Languages(*(langs or translator.direction().languages))]
    for direction in directions:
        translator.direction(direction)
    report = update(settings, directions, Model(lambda: translator, translator.identity), reporter)
    if isinstance(source_path, str | os.PathLike) and Path(source_path) in report.failed:
        raise report.failed[Path(source_path)]
    return report


def update(
    settings: Settings, directions: Sequence[Languages], model: Model, reporter: Reporter | None
) -> Report:
    """Bring every output up to date. With no `directions`, the model's default is taken."""
    if settings.check and settings.force:
        raise NmtError(f"{option('check', True)} cannot go with {option('force', True)}.")
    runs, records, report = settings.for_each(directions, model), Records(), Report()
    names = dict.fromkeys(run.review for run in runs if run.review)
    reviews = {name: ReviewList(Path(name), settings.force) for name in names}
    plans = _plan(runs, list(reviews.values()), records)
    try:
        for run, found in zip(runs, plans, strict=True):
            review, own = reviews.get(run.review or ""), Report()
            direction = DirectionUpdate(run, model, found, records, own, reporter or Reporter())
            direction.run(review.sheet.corrections if review else {})
            report.add(own)
            updates = [each for each in direction.updates.values() if each.recorded]
            rows = _rows(updates)
            report.flagged += rows
            if review:
                review.add(rows, [each.mode for each in updates])
    finally:
        if not settings.check:
            for record in records.opened.values():
                record.save()
    if not settings.check:
        for review in reviews.values():
            review.write(has_memory=bool(settings.memories or settings.memory))
            report.reviews.append(review.path)
            report.corrections_left += len(review.sheet.corrections)
    report.flagged = by_urgency(report.flagged)
    report.skipped = plans[0].skipped
    return report


def _plan(runs: list[Settings], reviews: list[ReviewList], records: Records) -> list[pairing.Found]:
    """Find each direction's files, and refuse a run that would write over what is not its own."""
    ours = [*(Path(run.output) for run in runs), *(r.path for r in reviews if not r.is_foreign)]
    ours += (path for run in runs for path in run.inputs if path.suffix.lower() in (".csv", ".tsv"))
    is_output = partial(_is_output, {Path(os.path.realpath(path)) for path in ours}, records)
    takes = partial(is_document, columns=runs[0].table_columns, encoding=runs[0].encoding)
    plans = [pairing.pair(run.sources, run.output, is_output, takes) for run in runs]
    pairings = [each for found in plans for each in found.pairings]
    outputs: list[tuple[object, Path]] = [(each.source, each.output) for each in pairings]
    outputs += [("the review list", review.path) for review in reviews]
    inputs = [*(each.source for each in pairings), *(path for run in runs for path in run.inputs)]
    pairing.check_outputs(outputs, inputs)
    for review in reviews:
        if review.is_foreign:
            raise NmtError(
                f"{review.path} exists, and is not a review list that nmt can update. "
                f"Name another file, or replace it with {option('force', True)}."
            )
    return plans


def _is_output(planned: set[Path], records: Records, path: Path, folder: Path) -> bool:
    """Tell whether a path in a source folder is an output of this run, or of an earlier one.

    A folder that holds nothing but outputs may be translated further, into a third language.
    """
    real, folder = Path(os.path.realpath(path)), folder.resolve()
    if real in planned or page.is_ours_at(real):
        return True
    if has_record(real):  # An earlier run may have translated the source folder into it.
        own = records.at(real)
        files = own.files.items()
        return any(own.locate(file.source) == folder / file_of(name) for name, file in files)
    if not (record := records.listing(real)):
        return False
    source = record.locate(record.files[record.name(real)].source)
    return source.is_relative_to(folder) or folder in record.folder.parents


def _rows(updates: list[FileUpdate]) -> list[Flagged]:
    """List what is to be checked. A wording that has only moved to another file is not."""
    outputs = [(update, update.recorded) for update in updates if update.recorded]
    in_use = {(entry.source, entry.translation) for _, each in outputs for entry in each.entries}
    return [
        row
        for update, output in outputs
        for row in rows_of(output, update.places, update.pairing.source, update.pairing.output)
        if row.id or (row.previous_source, row.previous_translation) not in in_use
    ]
