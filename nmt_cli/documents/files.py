"""Which files are translated, where each goes, and reading and writing them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nmt_cli.documents.formats import MAX_BYTES, SUFFIXES, check_size
from nmt_cli.documents.review import PAGE_SUFFIXES
from nmt_cli.errors import NmtError, option
from nmt_cli.store import checkpoint, data_folder, writer

Name = str | os.PathLike[str]


class Plan(NamedTuple):
    outputs: dict[Path, Path]  # By input.
    skipped: list[Path]  # Files of other formats, in the folders.


def plan(
    sources: Sequence[Name], output: Name, review: Name | None, other_inputs: Iterable[Name | None]
) -> Plan:
    """Refuses to write over an input, or to write two things to one file."""
    found = _find(sources, output)
    outputs: list[tuple[object, Path]] = list(found.outputs.items())
    if review:
        if Path(review).suffix.lower() not in (".csv", *PAGE_SUFFIXES):
            raise NmtError(f"{option('review')} takes a name that ends in .csv or .html.")
        outputs.append(("the review list", Path(review)))
    _check_outputs(outputs, [*found.outputs, *map(Path, filter(None, other_inputs))])
    return found


def read(path: Path) -> bytes:
    try:
        check_size(path, path.stat().st_size, MAX_BYTES)
        return path.read_bytes()
    except OSError as error:
        raise NmtError(f"Cannot read {path}: {error.strerror}.") from error


def write(path: Path, content: bytes) -> None:
    with writer.staged(path) as aside:
        aside.write_bytes(content)


def _find(sources: Sequence[Name], output: Name) -> Plan:
    """One folder's tree goes straight into `output`. Several keep their names there."""
    if not os.fspath(output).strip("-"):
        raise NmtError(f"{option('output')} takes the name of a file or a folder.")
    destination, found = Path(output), Plan({}, [])
    is_folder = (
        destination.is_dir() or not destination.suffix or str(output).endswith(("/", os.sep))
    )
    for source in map(Path, sources):
        if source.is_dir():
            inner = destination / source.resolve().name if len(sources) > 1 else destination
            for path in _walk(source, destination.resolve()):
                if path.suffix.lower() in SUFFIXES:
                    found.outputs[path] = translated_name(inner / path.relative_to(source))
                else:
                    found.skipped.append(path)
        elif is_folder or len(sources) > 1:
            found.outputs[source] = translated_name(destination / source.name)
        else:
            _check_format(source, destination)
            return Plan({source: destination}, [])
    if destination.exists() and not destination.is_dir():
        raise NmtError(f"{destination} is not a folder. Name one with {option('output')}.")
    if not found.outputs:
        raise NmtError(f"No file there is a document. Their names end in {', '.join(SUFFIXES)}.")
    return found


def _check_outputs(outputs: Iterable[tuple[object, Path]], inputs: Iterable[Path]) -> None:
    """Each output comes with what it is made from."""
    read, claimed = set(map(_identity, inputs)), dict[object, object]()
    for origin, path in outputs:
        if (identity := _identity(path)) in read:
            raise NmtError(f"{path} is an input, and would be overwritten. Name another output.")
        if claimed.setdefault(identity, origin) != origin:
            raise NmtError(
                f"{claimed[identity]} and {origin} would both be written to {path}. "
                "Name another output for one of them."
            )
        if any(owns(path.resolve()) for owns in (checkpoint.owns, data_folder.owns)):
            raise NmtError(f"{path} is part of a model or data folder. Name another output.")
        if path.exists() and not path.is_file():
            raise NmtError(f"{path} is not a file. Name another output.")


def _walk(folder: Path, output: Path) -> Iterator[Path]:
    """Without hidden files, Word's lock files, links to folders, and earlier results."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise NmtError(f"Cannot read {folder}: {error.strerror}.") from error
    for path in paths:
        if path.name.startswith((".", "~$")):
            continue
        if not path.is_dir():
            yield path
        elif not path.is_symlink() and path.resolve() != output:
            yield from _walk(path, output)


def translated_name(path: Path) -> Path:
    """A filled template is a catalogue."""
    return path.with_suffix(".po") if path.suffix.lower() == ".pot" else path


def _check_format(source: Path, output: Path) -> None:
    suffixes = {source.suffix.lower(), output.suffix.lower()}
    formats = {SUFFIXES[suffix] for suffix in suffixes if suffix in SUFFIXES}
    if len(formats) > 1 or suffixes == {".srt", ".vtt"}:
        raise NmtError(f"A document keeps its format, so {source} cannot become {output}.")


def _identity(path: Path) -> object:
    """The same for every name of one file."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
