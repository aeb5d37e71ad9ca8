"""Refuses an upload that would cost too much to parse, without parsing it."""

import re
from itertools import chain, islice
from pathlib import Path

from nmt_cli.documents.formats.archives.container import Archive
from nmt_cli.documents.segments import Source
from nmt_cli.errors import NmtError
from nmt_cli.server import limits
from nmt_cli.server.refusals import RefusalError
from nmt_cli.text.decoding import preview
from nmt_cli.text.languages import UNNAMED

# In one format or another, each of these may start a segment or an inline code.
_CODE_START = re.compile(rb"<(?!/)|\r\n?|[\n{[*_`|&%$\\,]")
_START_BYTES = 1000


def check_upload(content: bytes) -> None:
    codes = chain.from_iterable(map(_CODE_START.finditer, _parsed_parts(content)))
    if next(islice(codes, limits.CODES, None), None):
        what = "tags, lines, list items and other markup"
        raise RefusalError(
            "too_large", f"The file is over the limit of {limits.CODES:,} {what}. Split it."
        )


def _parsed_parts(content: bytes) -> list[bytes]:
    """Return the texts inside a zip archive, whatever their names, or else the content itself."""
    try:
        archive = Archive(Source(Path("upload"), content, UNNAMED))
        members = archive.files.values() if archive.size <= limits.UNZIPPED_BYTES else None
    except NmtError:
        return [content]  # If it is a damaged archive, its format says so.
    if members is None:
        message = f"Unzipped, the file is over the limit of {limits.UNZIPPED_BYTES >> 20} MiB."
        raise RefusalError("too_large", message)
    # Pictures and fonts have a NUL near their start, and no format parses a text that has one.
    return [member for member in members if "\0" not in preview(member[:_START_BYTES])]
