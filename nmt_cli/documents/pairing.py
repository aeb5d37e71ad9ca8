"""Which files are translated, and where each one goes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nmt_cli.documents.formats import SUFFIXES, holds_all_languages
from nmt_cli.documents.languages import android_locale, apple_locale, tag_of, underscored_tag
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import gettext_locale

LANG = "{lang}"
_PLATFORMS: list[tuple[str, Callable[[str], str]]] = [  # Each pattern's group precedes {lang}.
    (r"(\bvalues-)\{lang\}", android_locale),
    (r"()\{lang\}(?=\.lproj\b)", apple_locale),
    (r"()\{lang\}(?=[/\\]LC_MESSAGES\b|\.po$)", gettext_locale),
    (r"()\{lang\}(?=\.(?:properties|ts|arb)$)", underscored_tag),
    (r"(\b_locales[/\\])\{lang\}", underscored_tag),
    (r"()\{lang\}(?=\.resx$)", tag_of),
]


class Pairing(NamedTuple):
    source: Path
    output: Path
    source_root: Path  # This is the folder that was named, or the one that holds a named file.
    output_root: Path


class Found(NamedTuple):
    pairings: list[Pairing]
    skipped: list[Path]  # These are the folders' files that are no documents.
    output_root: Path


def pair(
    sources: Sequence[Path],
    output: str,
    is_output: Callable[[Path, Path], bool],
    is_document: Callable[[Path], bool],
) -> Found:
    """One folder's tree goes straight into `output`. Several keep their names there.

    `is_output` tells whether a path in a source folder, which comes second, is to be passed over.
    """
    if not output.strip("-"):
        raise NmtError(f"{option('output')} takes the name of a file or a folder.")
    root = Path(output)
    found = Found([], [], root)
    is_folder = root.is_dir() or not root.suffix or output.endswith(("/", os.sep))
    for source in sources:
        if source.is_dir():
            inner = root / source.resolve().name if len(sources) > 1 else root
            for path in walk(source, is_output, source):
                if is_document(path):
                    target = translated_name(inner / path.relative_to(source))
                    found.pairings.append(Pairing(path, target, source, root))
                else:
                    found.skipped.append(path)
        elif is_folder or len(sources) > 1:
            target = translated_name(root / source.name)
            found.pairings.append(Pairing(source, target, source.parent, root))
        else:
            _check_format(source, root)
            return Found([Pairing(source, root, source.parent, root.parent)], [], root.parent)
    if root.exists() and not root.is_dir():
        raise NmtError(f"{root} is not a folder. Name one with {option('output')}.")
    if not found.pairings:
        raise NmtError(
            f"No file there is a document. Their names end in {', '.join(SUFFIXES)}. A table needs "
            f"{option('column')}, and a file that looks like settings must itself be named."
        )
    return found


def check_outputs(outputs: Iterable[tuple[object, Path]], inputs: Iterable[Path]) -> None:
    """Refuse to write over an input, or two things to one file. Each output has its origin."""
    read, claimed = set(map(_identity, inputs)), dict[object, object]()
    for origin, path in outputs:
        identity = _identity(path)
        is_in_place = isinstance(origin, Path) and _identity(origin) == identity
        if identity in read and not (is_in_place and holds_all_languages(path)):
            raise NmtError(f"{path} is an input, and would be overwritten. Name another output.")
        if claimed.setdefault(identity, origin) != origin:
            raise NmtError(
                f"{claimed[identity]} and {origin} would both be written to {path}. "
                "Name another output for one of them."
            )
        if _belongs_to_a_model(Path(os.path.realpath(path))):
            raise NmtError(f"{path} is part of a model or data folder. Name another output.")
        if path.exists() and not path.is_file():
            raise NmtError(f"{path} is not a file. Name another output.")


def with_language(template: str, code: str) -> str:
    """Put a language in place of each {lang}, spelled as the platform does whose name that is."""
    for pattern, spell in _PLATFORMS:
        if re.search(pattern, template):
            template = re.sub(pattern, rf"\g<1>{spell(code) or code}", template)
    return template.replace(LANG, code)


def translated_name(path: Path) -> Path:
    """A translated template is a catalogue."""
    return path.with_suffix(".po") if path.suffix.lower() == ".pot" else path


def walk(folder: Path, is_skipped: Callable[[Path, Path], bool], root: Path) -> Iterator[Path]:
    """Leave out hidden files, Word's lock files, links to folders and links that lead outside."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise NmtError(f"Cannot read {folder}: {error.strerror}.") from error
    for path in paths:
        if path.is_symlink() and not _is_file_in(root, path):
            continue
        if path.name.startswith((".", "~$")) or is_skipped(path, root):
            continue
        yield from walk(path, is_skipped, root) if path.is_dir() else [path]


def _is_file_in(folder: Path, link: Path) -> bool:
    return link.is_file() and link.resolve().is_relative_to(folder.resolve())


def _belongs_to_a_model(path: Path) -> bool:
    if not any(path.with_name(name).exists() for name in ("config.json", "data.json")):
        return False
    from nmt_cli.store import checkpoint, data_folder  # They are slow to import.

    return checkpoint.owns(path) or data_folder.owns(path)


def _check_format(source: Path, output: Path) -> None:
    suffixes = {source.suffix.lower(), output.suffix.lower()}
    formats = {SUFFIXES[suffix] for suffix in suffixes if suffix in SUFFIXES}
    if len(formats) > 1 or suffixes in ({".srt", ".vtt"}, {".csv", ".tsv"}):
        raise NmtError(f"A document keeps its format, so {source} cannot become {output}.")


def _identity(path: Path) -> object:
    """Return what is the same for every name of one file."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
