"""Copying the pictures and other files that outputs point to, and keeping the copies fresh."""

from nmt_cli.documents import files
from nmt_cli.documents.pairing import Found, Pairing
from nmt_cli.documents.report import Report, Stale
from nmt_cli.documents.units import digest
from nmt_cli.documents.updating.record import Copy, Record, Records
from nmt_cli.documents.updating.site import Site


def copy_all(site: Site, found: Found, records: Records, only_check: bool, report: Report) -> None:
    record, folders = records.at(found.output_root), {each.source_root for each in found.pairings}
    for copy in (each for each in record.files.values() if isinstance(each, Copy)):
        source, path = record.locate(copy.source), record.locate(copy.path)
        for folder in folders:
            if source.resolve().is_relative_to(folder.resolve()) and source.is_file():
                site.copies.setdefault(path, Pairing(source, path, folder, record.folder))
    for pairing in site.all_copies():
        if pairing.output.resolve().is_relative_to(record.folder):
            with report.attempt(pairing.source):
                _copy(pairing, record, only_check, report)


def _copy(pairing: Pairing, record: Record, only_check: bool, report: Report) -> None:
    """A file that a person has put in the copy's place, such as a translated picture, stays."""
    source, path = pairing.source, pairing.output
    old = files.read(path, None) if path.exists() else None
    known = record.files.get(record.name(path))
    if old is not None and not (isinstance(known, Copy) and known.digest == digest(old)):
        return
    if (content := files.read(source, None)) == old:
        return
    if only_check:
        report.stale.append(Stale(path, exists=old is not None))
    else:
        copy = Copy(record.name(path), record.name(source), digest(content))
        record.write(copy, content, old, source.stat().st_mode)
        report.copied.append(path)
