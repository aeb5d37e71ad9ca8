"""From the way a user names corpora to their files and their languages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nmt_cli.corpus.formats import readers
from nmt_cli.corpus.formats.labels import OneFile, Request
from nmt_cli.corpus.formats.readers import AnyCorpus, Corpus, open_file
from nmt_cli.corpus.formats.table import NoTableError
from nmt_cli.corpus.prefixes import (
    codes_of,
    find_side,
    find_single,
    first_present,
    is_file,
    language_of,
)
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import (
    UNNAMED,
    Languages,
    are_reversed,
    fits,
    short_code,
    usual_spelling,
)
from nmt_cli.text.lines import suffix_of

__all__ = ["UNNAMED", "Corpora", "Corpus", "Languages", "language_of", "locate"]

_Named = Corpus | Path | str  # Two files, one that holds both sides, or a prefix.


@dataclass(frozen=True)
class Corpora:
    languages: Languages
    train: list[AnyCorpus]
    valid: AnyCorpus | list[AnyCorpus] | None
    test: AnyCorpus | list[AnyCorpus] | None
    warnings: Sequence[str] = ()


def locate(
    train: Sequence[str],
    valid: str | Sequence[str] | None,
    test: str | Sequence[str] | None,
    languages: Languages | None,
    expected: Languages = UNNAMED,
    *,
    columns: tuple[str, ...] = (),
    encoding: str = "utf-8",
) -> Corpora:
    """With no `train`, look for the usual names in the current folder.

    `expected` are the languages where neither `languages` nor the first corpus gives a direction.
    """
    request = Request(languages, expected, columns, encoding)
    first, *others = _group(train, request) if train else ["train"]
    languages, corpus = _open_first(first, request)
    request = replace(request, languages=languages)
    if not train:
        like = corpus.path.name if isinstance(corpus, OneFile) else ""
        valid = valid or first_present(["valid", "val", "dev"], languages, like)
        test = test or first_present(["test"], languages, like)
    training = [corpus, *(_resolve(named, languages, request) for named in others)]
    held = [
        [_resolve(named, languages, request) for name in names for named in _parse(name, request)]
        for names in ([given] if isinstance(given, str) else given or [] for given in (valid, test))
    ]
    every = [*training, *held[0], *held[1]]
    files = [one for one in every if isinstance(one, OneFile)]
    if columns and not any(file.took_columns for file in files):
        raise NmtError(
            f"No file has the columns {' and '.join(columns)}. --columns takes a table's titles, "
            "its column numbers from 1, or the keys of JSON lines."
        )
    validation, testing = (s[0] if len(s) == 1 else s or None for s in held)
    return Corpora(languages, training, validation, testing, [*_other_languages(every, languages)])


def _other_languages(corpora: list[AnyCorpus], languages: Languages) -> Iterator[str]:
    """Only warnings: a name can be wrong, and one model can learn several languages."""
    for corpus in corpora:
        if isinstance(corpus, OneFile):
            named = corpus.named
        else:
            source, target = (short_code(language_of(path) or "") for path in corpus)
            named = Languages(source, target) if source and target and source != target else None
        if named and languages == UNNAMED:
            languages = named
        if named and not fits(named, languages):
            yield (
                f"{' and '.join(readers.files_of(corpus))}: named as {named}, but read as "
                f"{languages}. Leave it out if it is in other languages."
            )


def _group(arguments: Sequence[str], request: Request) -> Iterator[_Named]:
    remaining = list(arguments)
    while remaining:
        name = remaining.pop(0)
        if remaining and is_file(name) and _are_sides(Path(name), Path(remaining[0]), request):
            yield Corpus(Path(name), Path(remaining.pop(0)))
        else:
            yield from _parse(name, request)


def _parse(name: str, request: Request) -> list[_Named]:
    """One file, or two if `name` is FIRST,SECOND, and otherwise a prefix."""
    if is_file(name) and suffix_of(Path(name)) in readers.SUFFIXES:
        return [Path(name)]
    for comma in re.finditer(",", name):  # A folder's name may hold commas too.
        first, second = name[: comma.start()], name[comma.end() :]
        if is_file(first) or is_file(second):
            if _are_sides(Path(first), Path(second), request):
                return [Corpus(Path(first), Path(second))]
            return [*_parse(first, request), *_parse(second, request)]
    return [name]


def _are_sides(first: Path, second: Path, request: Request) -> bool:
    """Two files in a row are a source and a target, unless one is a corpus by itself."""
    if not any(suffix_of(path) in readers.SUFFIXES for path in (first, second)):
        return True
    if suffix_of(first) != suffix_of(second) or not (first.is_file() and second.is_file()):
        return False
    codes = {short_code(language_of(path) or "") for path in (first, second)} - {None}
    if len(codes) == 2 and suffix_of(first) == ".csv":  # train.en.csv: its commas are prose.
        return True
    return all(_is_one_column(path, request) for path in (first, second))


def _is_one_column(path: Path, request: Request) -> bool:
    """A spreadsheet saves one side of a corpus as .csv too."""
    try:
        open_file(path, request)
    except NmtError as error:
        return isinstance(error, NoTableError)
    return False


def _open_first(named: _Named, request: Request) -> tuple[Languages, AnyCorpus]:
    """The first corpus gives the languages of all, unless the user has."""
    if isinstance(named, str) and len(codes_of(named)) < 2:
        named = find_single(named) or named
    if isinstance(named, Path):
        file = open_file(named, request)
        return file.languages, file
    languages = request.languages or _infer_languages(named, request.expected)
    return languages, _resolve(named, languages, replace(request, languages=languages))


def _infer_languages(corpus: Corpus | str, expected: Languages) -> Languages:
    if isinstance(corpus, Corpus):
        source, target = (code and usual_spelling(code) for code in map(language_of, corpus))
        return Languages(source, target) if source and target and source != target else expected
    found = codes_of(corpus)
    if len(found) > 1 and not any(
        all(find_side(corpus, c) for c in two) for two in (UNNAMED, expected)
    ):
        raise NmtError(
            f"Found {corpus}.* in {', '.join(found)}. Say which way to translate, "
            f"such as --langs {Languages(*found[:2])} or --langs {Languages(*found[1::-1])}."
        )
    return expected


def _resolve(named: _Named, languages: Languages, request: Request) -> AnyCorpus:
    if isinstance(named, Path):
        return open_file(named, request)
    if isinstance(named, str):
        for codes in (languages, UNNAMED):
            source, target = (find_side(named, code) for code in codes)
            if source and target:
                return Corpus(source, target)
        if path := find_single(named):
            return open_file(path, request)
        looked = " and ".join(f"{named}.{code}" for code in languages)
        raise NmtError(
            f"{named} is no file, nor a prefix of {looked}. A corpus is two line-aligned files "
            "(SOURCE,TARGET in an option), their prefix with --langs, or one TSV, CSV, JSONL or "
            "TMX file."
        )
    for path in named:
        if not is_file(str(path)):
            raise NmtError(f"Cannot read {path}: there is no such file.")
    if are_reversed(Languages(*(language_of(path) or "" for path in named)), languages):
        raise NmtError(
            f"{named.source} and {named.target} are the wrong way round for {languages}. "
            "Name the source first, or change --langs."
        )
    return named
