"""Refuses an upload that would cost too much to parse, without parsing it."""

import re
import zlib
from io import BytesIO
from itertools import chain, islice
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from nmt_cli.server import limits
from nmt_cli.server.refusals import RefusalError

# In one format or another, each of these may start a segment or an inline code.
_CODE_START = re.compile(rb"<(?!/)|\r\n?|[\n{[*_`|&%$\\,]")


def check_upload(content: bytes) -> None:
    codes = chain.from_iterable(map(_CODE_START.finditer, _parsed_parts(content)))
    if next(islice(codes, limits.CODES, None), None):
        what = "tags, lines, list items and other markup"
        raise RefusalError(
            "too_large", f"The file is over the limit of {limits.CODES:,} {what}. Split it."
        )


def _parsed_parts(content: bytes) -> list[bytes]:
    """Return the XML inside a zip archive, such as a Word file, or else the content itself."""
    try:
        with ZipFile(BytesIO(content)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > limits.UNZIPPED_BYTES:
                most = limits.UNZIPPED_BYTES >> 20
                message = f"Unzipped, the file is over the limit of {most} MiB."
                raise RefusalError("too_large", message)
            # Only deflate, and only with a size, inflates no more than the archive has stated.
            return [
                archive.open(member).read(member.file_size)
                for member in members
                if member.filename.endswith(".xml") and member.compress_type <= ZIP_DEFLATED
            ]
    except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        return [content]  # If it is a damaged archive, its format says so.
