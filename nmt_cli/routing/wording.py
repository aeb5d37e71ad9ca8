"""Tells which directions a glossary or a memory file serves, and reads it for each of them."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from nmt_cli.corpus.locate import locate
from nmt_cli.corpus.prefixes import language_of
from nmt_cli.corpus.reading.base import Corpus, FilePair, ReadOptions
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.errors import NmtError
from nmt_cli.memory import Memory
from nmt_cli.reporting import Reporter
from nmt_cli.text.languages import Languages, are_reversed
from nmt_cli.translation.glossary import Glossary


def glossary_by_direction(
    name: str, encoding: str, columns: Sequence[str], reporter: Reporter
) -> Callable[[Languages], Glossary | None]:
    _check_file(name)

    @cache
    def glossary(direction: Languages) -> Glossary | None:
        if not files_for(direction, [name], encoding, reporter.warn, columns):
            return None
        return Glossary.load(name, direction, encoding, columns)

    return glossary


def memory_by_direction(
    names: Sequence[str], encoding: str, reporter: Reporter
) -> Callable[[Languages], Memory]:
    for name in names:
        _check_file(name)

    @cache
    def memory(direction: Languages) -> Memory:
        usable = files_for(direction, names, encoding, reporter.warn)
        return Memory.load(usable, direction, encoding)

    return memory


def files_for(
    direction: Languages,
    names: Sequence[str],
    encoding: str,
    tell: Callable[[str], None],
    columns: Sequence[str] = (),
) -> list[str]:
    """Return the files that have pairs in this direction, and tell why each other is left out."""
    usable = []
    for name in names:
        try:
            _check_direction(name, direction, encoding, columns)
            usable.append(name)
        except NmtError as error:
            cause = str(error).partition(". ")[0]  # The remedies are those of other commands.
            tell(f"{name} is not used for {direction}: {cause.removesuffix('.')}.")
    return usable


def _check_direction(
    name: str, direction: Languages, encoding: str, columns: Sequence[str]
) -> None:
    options = ReadOptions(direction, columns=tuple(columns), encoding=encoding)
    corpora = locate([name], [], [], options)
    files = [each.corpus for each in corpora.train]
    # `locate` only warns if the file's name or header gives other languages.
    if corpora.warnings or any(_is_backwards(file, direction) for file in files):
        raise NmtError("it is for other languages")
    pairs = chain.from_iterable(read_pairs(file, encoding) for file in files)
    if not any(source and target for _, source, target in pairs):
        raise NmtError("it has no pair in these languages")


def _is_backwards(corpus: Corpus, direction: Languages) -> bool:
    """A single file can be read in either direction, but two files in SOURCE,TARGET cannot."""
    if not isinstance(corpus, FilePair):
        return False
    return are_reversed(Languages(*(language_of(path) or "" for path in corpus)), direction)


def _check_file(name: str) -> None:
    if not Path(name).is_file():
        raise NmtError(
            f"{name} is not a file. With a detected source, a glossary or a memory must be one "
            "file that holds both sides."
        )
