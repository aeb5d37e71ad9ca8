"""The zip archive with its limits, and the document that is made of its parts."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import islice
from urllib.parse import unquote

from nmt_cli.documents.formats import MAX_BYTES, MAX_TEXT_BYTES, check_size
from nmt_cli.documents.segments import Source
from nmt_cli.documents.units import Document
from nmt_cli.errors import NmtError

MAX_MEMBERS = 20_000
MAX_ELEMENTS = 2_000_000  # A parsed element takes several hundred bytes of memory.
_MEMBER_SIGNATURE = b"PK\x01\x02"  # It starts each entry of the archive's directory.


class Archive:
    def __init__(self, source: Source) -> None:
        """Read the archive's directory. Nothing is unpacked until `files` is asked for."""
        self.source = source
        if source.content.count(_MEMBER_SIGNATURE) > MAX_MEMBERS:
            raise self.over_limit(MAX_MEMBERS, "files")
        with self._reading():
            self._zip = zipfile.ZipFile(io.BytesIO(source.content))
        self.size = sum(member.file_size for member in self._zip.infolist())
        self._parsed = set[str]()
        self._parsed_bytes = self._parsed_elements = 0

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The members by name. A format may change one before it reads its units."""
        check_size(self.source.path, self.size, MAX_BYTES)
        members = self._zip.infolist()
        # zipfile bounds its output only for deflate, and only if `read` is given a size.
        if any(member.compress_type > zipfile.ZIP_DEFLATED for member in members):
            raise self.unreadable("it is compressed in an unusual way")
        with self._reading():
            return {m.filename: self._zip.open(m).read(m.file_size + 1) for m in members}

    def parts(self, names: Iterable[str]) -> dict[str, Source]:
        """Return members that will be parsed, if all such members together are within limits."""
        parts = dict[str, Source]()
        for name in dict.fromkeys(names):
            if name not in self.files:
                raise self.unreadable(f"it lacks {name}")
            content = self.files[name]
            if name not in self._parsed:
                self._parsed.add(name)
                self._parsed_bytes += len(content)
                self._parsed_elements += content.count(b"<") - content.count(b"</")
            path = self.source.path / name
            parts[name] = self.source._replace(path=path, content=content, encoding="utf-8")
        check_size(self.source.path, self._parsed_bytes, MAX_TEXT_BYTES)
        if self._parsed_elements > MAX_ELEMENTS:
            raise self.over_limit(MAX_ELEMENTS, "XML elements")
        return parts

    def part(self, name: str) -> Source:
        return self.parts([name])[name]

    def write(self, changed: Mapping[str, bytes]) -> bytes:
        """Return the archive with these members replaced, or as it was if there are none."""
        if not changed:
            return self.source.content
        members = {member.filename: copy(member) for member in self._zip.infolist()}
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            # OpenDocument and EPUB are recognised by this member, which must be first and stored.
            if mimetype := members.pop("mimetype", None):
                first = zipfile.ZipInfo("mimetype")
                first.date_time = mimetype.date_time
                archive.writestr(first, self.files["mimetype"])
            for name, member in members.items():
                archive.writestr(member, changed.get(name, self.files[name]))
        return file.getvalue()

    def unreadable(self, cause: object) -> NmtError:
        path = self.source.path
        remedy = f"Save it again as {path.suffix or 'its format'}, without a password."
        return NmtError(f"Cannot read {path} ({cause}). {remedy}")

    def over_limit(self, limit: int, what: str) -> NmtError:
        path = self.source.path
        return NmtError(f"{path} holds more than the limit of {limit:,} {what}. Split it.")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as e:
            raise self.unreadable(e) from e


class ArchiveDocument(Document):
    """A document whose units lie in several members of an archive.

    Its gaps serve only to detect edits to the layout, and cannot be written back. They leave out
    what saving or translating changes, such as the language.
    """

    encoding = "utf-8"
    takes_new_gaps = False

    def __init__(
        self,
        archive: Archive,
        parts: Mapping[str, Document],
        assets: str,
        layout: Callable[[str], str],
    ) -> None:
        """`assets` is a digest of pictures, styles and the like. `layout` normalises a gap."""
        self._archive, self._parts = archive, parts
        self.units = [unit for part in parts.values() for unit in part.units]
        self.gaps = [assets]
        for part in parts.values():
            first, *others = map(layout, part.gaps)
            self.gaps[-1] += first
            self.gaps += others

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        return self._archive.write(self._changed_parts(texts))

    def _changed_parts(self, texts: Sequence[str]) -> dict[str, bytes]:
        changed, remaining = dict[str, bytes](), iter(texts)
        for name, part in self._parts.items():
            own = list(islice(remaining, len(part.units)))
            if own != [unit.text for unit in part.units]:
                changed[name] = part.write(own, part.gaps)
        return changed


def resolved(part: str, address: str) -> str:
    """Return the name of the member that an address in a part leads to."""
    joined = posixpath.join(posixpath.dirname(part), unquote(address))
    return posixpath.normpath(joined).lstrip("/")
