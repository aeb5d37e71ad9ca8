"""Reading and changing zip archives, without the package's own code."""

import io
import zipfile
from pathlib import Path

from lxml import etree


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def replaced(content, old, new):
    """Replace a text in every member."""
    files = members(content)
    assert any(old.encode() in each for each in files.values())
    return zipped({name: each.replace(old.encode(), new.encode()) for name, each in files.items()})


def edit(path, old, new):
    Path(path).write_bytes(replaced(Path(path).read_bytes(), old, new))


def found(content, part, path):
    """Evaluate an XPath in a member, with that member's own prefixes."""
    root = etree.fromstring(members(content)[part])
    return root.xpath(path, namespaces={key or "_": value for key, value in root.nsmap.items()})


def texts(content):
    """Return every text of the members that are XML, each of which must be well-formed."""
    parts = (each for each in members(content).values() if each.startswith(b"<"))
    return [text for part in parts for text in etree.fromstring(part).itertext()]


def saved(document):
    """Return the bytes of python-docx's, python-pptx's or openpyxl's document."""
    document.save(file := io.BytesIO())
    return file.getvalue()
