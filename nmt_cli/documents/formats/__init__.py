"""A file for each format. Each has a `Document`, and is imported when a file needs it."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from nmt_cli.documents.formats.conversions import conversion_of
from nmt_cli.errors import NmtError
from nmt_cli.text.decoding import preview

if TYPE_CHECKING:
    from nmt_cli.documents.segments import Source
    from nmt_cli.documents.units import Document

MAX_BYTES = 200_000_000  # This limits a file, and all that an archive holds.
MAX_TEXT_BYTES = 50_000_000  # This limits what is parsed, which takes far more in memory.
SUFFIXES = {  # The values are the formats' modules.
    **dict.fromkeys((".po", ".pot"), "po"),
    **dict.fromkeys((".xlf", ".xliff"), "catalogues.xliff"),
    **dict.fromkeys((".json", ".arb"), "catalogues.json"),
    ".xml": "catalogues.android",
    ".strings": "catalogues.strings",
    ".stringsdict": "catalogues.stringsdict",
    ".xcstrings": "catalogues.xcstrings",
    ".resx": "catalogues.resx",
    ".ts": "catalogues.qt",
    **dict.fromkeys((".yml", ".yaml"), "catalogues.yaml"),
    ".properties": "catalogues.properties",
    **dict.fromkeys((".srt", ".vtt"), "subtitles"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    ".mdx": "markdown.mdx",
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    ".docx": "archives.word",
    ".pptx": "archives.powerpoint",
    ".xlsx": "archives.excel",
    **dict.fromkeys((".odt", ".odp", ".ods"), "archives.opendocument"),
    ".epub": "archives.epub",
    **dict.fromkeys((".csv", ".tsv"), "table"),
    ".txt": "plain",
}
# Each of these modules has its own `is_document`.
_OFTEN_DATA = (
    "table",
    "catalogues.android",
    "catalogues.properties",
    "catalogues.qt",
    "catalogues.yaml",
)
# A file with one of their suffixes may hold lines, a column or a test set.
_MAY_BE_LINES = ("plain", "table", "catalogues.android", "catalogues.qt")
_START_BYTES = 100_000


def has_structure(path: Path) -> bool:
    """Tell whether a file's name is that of a document which translating by lines would break."""
    return SUFFIXES.get(path.suffix.lower(), "plain") not in _MAY_BE_LINES


def holds_all_languages(path: Path) -> bool:
    """Tell whether a file has every language, so that a translation is added to it."""
    return path.suffix.lower() == ".xcstrings"


def is_document(path: Path, columns: Sequence[str], encoding: str) -> bool:
    """Tell whether a file in a folder is to be translated. In some formats, it may be data."""
    module = SUFFIXES.get(path.suffix.lower())
    if module not in _OFTEN_DATA:
        return module is not None
    try:
        start = start_of(path, encoding)
    except NmtError:
        return True  # Reading it as a document reports the cause.
    return bool(import_module(f"{__name__}.{module}").is_document(path, start, columns))


def start_of(path: Path, encoding: str) -> str:
    """Return enough of a file's text to tell what it holds."""
    try:
        with path.open("rb") as file:
            start = preview(file.read(_START_BYTES), encoding)
    except OSError as error:
        raise NmtError(f"Cannot read {path}: {error.strerror}.") from error
    return start.replace("\r\n", "\n").replace("\r", "\n")


def open_document(source: "Source", suffix: str = "") -> "Document":
    """Read a file in the format of its own suffix, or of the one that is given."""
    if not (module := SUFFIXES.get((suffix or source.path.suffix).lower())):
        remedy = conversion_of(source.path) or f"Save it as one of {', '.join(SUFFIXES)}."
        raise NmtError(f"Cannot translate {source.path} in its format. {remedy}")
    limit = MAX_BYTES if module.startswith("archives.") else MAX_TEXT_BYTES
    check_size(source.path, len(source.content), limit)
    document: Document = import_module(f"{__name__}.{module}").Document(source)
    return document


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise NmtError(f"{path} holds more than the limit of {limit:,} bytes. Split it.")
