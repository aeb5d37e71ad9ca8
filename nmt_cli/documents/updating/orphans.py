"""Outputs whose sources have gone from a folder that is translated."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from nmt_cli.documents.pairing import Found, Pairing
from nmt_cli.documents.report import Report, Stale
from nmt_cli.documents.updating import edits
from nmt_cli.documents.updating.file import FileUpdate
from nmt_cli.documents.updating.record import Output, Record
from nmt_cli.store import writer
from nmt_cli.text.languages import Languages


def find(
    records: Iterable[Record], found: Found, sources: Sequence[Path], languages: Languages
) -> Iterator[Pairing]:
    root, real_root = found.output_root, found.output_root.resolve()
    folders = [source.resolve() for source in sources if source.is_dir()]
    for record in records if folders else ():
        planned = {record.name(pairing.output) for pairing in found.pairings}
        for name in sorted(record.files.keys() - planned):
            output = record.files[name]
            source, path = record.locate(output.source), record.locate(name)
            is_ours = isinstance(output, Output) and output.languages == str(languages)
            if not is_ours or source.exists():
                continue
            if any(map(source.is_relative_to, folders)) and path.is_relative_to(real_root):
                yield Pairing(source, root / path.relative_to(real_root), source.parent, root)


def remove(orphan: FileUpdate, only_check: bool, report: Report) -> None:
    """Delete an output, unless a person has worked on it. Their wording stays on record anyway."""
    output, edited, path = orphan.output, orphan.edited, orphan.pairing.output
    has_additions = edited and (edited.changes or edited.added or edited.document.has_own_parts)
    if has_additions or (edited and any(entry.is_persons for entry in output.entries)):
        report.orphaned.append(path)
        if not only_check:
            orphan.save()
    elif only_check:
        if path.exists():
            report.stale.append(Stale(path, exists=True))
    else:
        if path.exists():
            with writer.writing(path):
                path.unlink()
            report.removed.append(path)
        edits.retire(output, output.entries)
        output.entries = []
        if output.formers:
            orphan.save()
        else:
            orphan.record.put(orphan.name, None)
