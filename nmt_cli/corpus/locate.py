"""Finds the files and the languages of the corpora that a user names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus import catalogues, prefixes
from nmt_cli.corpus.prefixes import codes_of, find_side, find_single, is_file, language_of
from nmt_cli.corpus.reading.base import BilingualFile, Corpus, FilePair, ReadOptions, paths_of
from nmt_cli.corpus.reading.bilingual import open_file
from nmt_cli.corpus.reading.identify import TABLE_SUFFIXES, holds_both_sides
from nmt_cli.corpus.reading.labels import SEVERAL_DIRECTIONS, ask_direction
from nmt_cli.corpus.reading.table import NoTableError
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import (
    UNNAMED,
    Languages,
    are_reversed,
    direction_of,
    fits,
    is_code,
    likeness,
    short_code,
    usual_spelling,
)
from nmt_cli.text.lines import name_of, suffix_of

_Argument = FilePair | Path | str  # Two files, one that holds both sides, or a prefix.
_VALID, _TEST = ("valid", "val", "dev"), ("test",)


class Located(NamedTuple):
    corpus: Corpus
    languages: Languages
    synthetic: bool = False


@dataclass(frozen=True)
class Corpora:
    train: list[Located]
    valid: list[Located]
    test: list[Located]
    warnings: list[str]

    def paths(self) -> list[Path]:
        every = self.train + self.valid + self.test
        return [path for located in every for path in paths_of(located.corpus)]


def locate(
    train: Sequence[str],
    valid: Sequence[str],
    test: Sequence[str],
    options: ReadOptions,
    synthetic: Sequence[str] = (),
    multilingual: bool = False,
) -> Corpora:
    """With no `train`, look for the usual names in the current folder.

    The first corpus gives the languages of all, unless each is to keep its own.
    """
    if multilingual and not train and (train := prefixes.in_each_direction(["train"])):
        valid = valid or prefixes.in_each_direction(_VALID)
        test = test or prefixes.in_each_direction(_TEST)
    first, *others = _group(train, options) if train else ["train"]

    def open_other(named: _Argument) -> Located:
        if multilingual:
            return _open_multilingual(named, options)
        return Located(_resolve(named, languages, options), languages)

    def open_all(names: Sequence[str]) -> list[Located]:
        return [open_other(named) for name in names for named in _parse(name, options)]

    opened = _open_multilingual(first, options) if multilingual else _open_first(first, options)
    corpus, languages, _ = opened
    if not multilingual:
        options = replace(options, languages=languages)
    if not train:
        like = corpus.path.name if isinstance(corpus, BilingualFile) else ""
        valid = valid or prefixes.first_present(_VALID, languages, like)
        test = test or prefixes.first_present(_TEST, languages, like)
    training = [opened, *map(open_other, others)]
    training += [located._replace(synthetic=True) for located in open_all(synthetic)]
    validation, testing = open_all(valid), open_all(test)
    every = training + validation + testing
    files = [one.corpus for one in every if isinstance(one.corpus, BilingualFile)]
    if options.columns and not any(file.took_columns for file in files):
        raise NmtError(
            f"No file has the columns {' and '.join(options.columns)}. {option('columns')} takes "
            "a table's titles, its column numbers from 1, or the keys of JSON lines."
        )
    if not multilingual:
        _require_one_direction(every)
    warnings = list(_warnings(every, multilingual))
    if multilingual:
        training, validation, testing = _in_one_spelling([training, validation, testing])
    return Corpora(training, validation, testing, warnings)


def _in_one_spelling(splits: list[list[Located]]) -> list[list[Located]]:
    """Spell each language as it was first spelled, so that `spa` and `es` are not two."""
    codes = [code for split in splits for located in split for code in located.languages]
    first = {code: next(c for c in codes if likeness(c, code) == 2) for code in codes}

    def respelled(located: Located) -> Located:
        return located._replace(languages=Languages(*(first[code] for code in located.languages)))

    return [[*map(respelled, split)] for split in splits]


def _require_one_direction(corpora: list[Located]) -> None:
    known = [(each, _direction(each)) for each in corpora if _direction(each) != UNNAMED]
    for (first, one), (second, other) in combinations(known, 2):
        if not all(map(likeness, one, other)):
            raise NmtError(
                f"{_names(first.corpus)}: {one}, but {_names(second.corpus)}: {other}. To train "
                f"one model on several directions, add {option('multilingual', True)}. "
                "Otherwise leave one out, or correct its name."
            )


def _direction(located: Located) -> Languages:
    """Return the direction of the pairs as they will be read. A single file is turned round."""
    corpus, read_as, _ = located
    named = _named_languages(corpus)
    if not named or (isinstance(corpus, BilingualFile) and fits(named, read_as)):
        return read_as
    return named


def _warnings(corpora: list[Located], multilingual: bool) -> Iterator[str]:
    """Point out names that do not fit the languages. The name may be what is wrong."""
    for corpus, read_as, synthetic in corpora:
        names, named = _names(corpus), _named_languages(corpus)
        if isinstance(corpus, BilingualFile):
            if synthetic and (own := direction_of(corpus.path)) and are_reversed(own, read_as):
                yield (
                    f"{names}: named as {own}, but read as {read_as}, so a model may have written "
                    f"its targets. To train {own} on it, add {option('multilingual', True)}."
                )
        elif all(map(Path.is_file, corpus)) and corpus.source.samefile(corpus.target):
            yield f"{names} are one file, so the model will learn to copy."
        if named and not (multilingual or read_as == UNNAMED or fits(named, read_as)):
            yield f"{names}: named as {named}, but read as {read_as}. Check {option('langs')}."


def _names(corpus: Corpus) -> str:
    return " and ".join(map(name_of, paths_of(corpus)))


def _named_languages(corpus: Corpus) -> Languages | None:
    if isinstance(corpus, BilingualFile):
        return corpus.named_languages
    source, target = (language_of(path) or "" for path in corpus)
    if not (is_code(source) and is_code(target)):
        is_by_role = (source, target) == UNNAMED  # As in train.es-bzd.src.
        return prefixes.direction_in(str(corpus.source)) if is_by_role else None
    source, target = short_code(source) or source, short_code(target) or target
    return Languages(source, target) if source != target else None


def _group(arguments: Sequence[str], options: ReadOptions) -> Iterator[_Argument]:
    remaining = list(arguments)
    while remaining:
        name = remaining.pop(0)
        if remaining and is_file(name) and _are_sides(Path(name), Path(remaining[0]), options):
            yield FilePair(Path(name), Path(remaining.pop(0)))
        else:
            yield from _parse(name, options)


def _parse(name: str, options: ReadOptions) -> list[_Argument]:
    """Read `name` as one file, as FIRST,SECOND, or else as a prefix."""
    if is_file(name) and holds_both_sides(Path(name)):
        return [Path(name)]
    for comma in re.finditer(",", name):  # A folder's name may hold commas too.
        first, second = name[: comma.start()], name[comma.end() :]
        if is_file(first) or is_file(second):
            if _are_sides(Path(first), Path(second), options):
                return [FilePair(Path(first), Path(second))]
            return [*_parse(first, options), *_parse(second, options)]
    return [name]


def _are_sides(first: Path, second: Path, options: ReadOptions) -> bool:
    """Two files in a row are a source and a target, unless one is a corpus by itself."""
    if not any(map(holds_both_sides, (first, second))) or catalogues().are_sides(first, second):
        return True
    if suffix_of(first) not in TABLE_SUFFIXES:
        return False
    if suffix_of(first) != suffix_of(second) or not (first.is_file() and second.is_file()):
        return False
    codes = {short_code(language_of(path) or "") for path in (first, second)} - {None}
    if len(codes) == 2 and suffix_of(first) == ".csv":  # train.en.csv: its commas are prose.
        return True
    return all(_is_one_column(path, options) for path in (first, second))


def _is_one_column(path: Path, options: ReadOptions) -> bool:
    """A spreadsheet saves one side of a corpus as .csv too."""
    try:
        open_file(path, options)
    except NmtError as error:
        return isinstance(error, NoTableError)
    return False


def _open_first(named: _Argument, options: ReadOptions) -> Located:
    """Open the first corpus, which sets the languages unless the user has named them."""
    if isinstance(named, str) and len(codes_of(named)) < 2:
        named = find_single(named) or named
    if isinstance(named, Path):
        file = open_file(named, options)
        return Located(file, file.languages)
    if isinstance(named, FilePair) and catalogues().are_sides(*named):
        file = catalogues().open_corpus(named, options)
        return Located(file, file.languages)
    languages = options.languages or _infer_languages(named, options.default_languages)
    return Located(_resolve(named, languages, replace(options, languages=languages)), languages)


def _open_multilingual(named: _Argument, options: ReadOptions) -> Located:
    """Open a corpus of a multilingual model in the languages of its name, or else the user's."""
    own = prefixes.direction_in(str(named.source if isinstance(named, FilePair) else named))
    default = own or options.languages or UNNAMED
    given = own if isinstance(named, str) else None  # Files may say more themselves.
    located = _open_first(named, replace(options, languages=given, default_languages=default))
    if not any(map(is_code, located.languages)) and default != UNNAMED:  # As in .src and .trg.
        return located._replace(languages=default)
    if located.languages == UNNAMED:
        raise NmtError(
            f"{_names(located.corpus)}: the languages are not clear. With "
            f"{option('multilingual', True)}, name each corpus for its direction, "
            "as in train.es-bzd.tsv, or train.es-bzd.es and train.es-bzd.bzd."
        )
    return located


def _infer_languages(corpus: FilePair | str, default: Languages) -> Languages:
    if isinstance(corpus, FilePair):
        source, target = (code and usual_spelling(code) for code in map(language_of, corpus))
        return Languages(source, target) if source and target and source != target else default
    found = codes_of(corpus)
    if len(found) > 1 and not any(
        all(find_side(corpus, c) for c in two) for two in (UNNAMED, default)
    ):
        question = ask_direction(Languages(*found[:2]))
        raise NmtError(f"Found {corpus}.* in {', '.join(found)}. {question}")
    return default


def _resolve(named: _Argument, languages: Languages, options: ReadOptions) -> Corpus:
    if isinstance(named, Path):
        return open_file(named, options)
    if isinstance(named, str):
        for codes in (languages, UNNAMED):
            source, target = (find_side(named, code) for code in codes)
            if source and source == target and codes.source != codes.target:
                raise NmtError(
                    f"{source} would be both the source and the target, as it fits both "
                    f"{codes.source} and {codes.target}. {option('langs')} takes the two "
                    "languages of one direction, such as es-bzd."
                )
            if source and target:
                return FilePair(source, target)
        if path := find_single(named):
            return open_file(path, options)
        if len(found := codes_of(named)) > 1:
            raise NmtError(
                f"Found {named}.* in {', '.join(found)}, and not in {languages.source} and "
                f"{languages.target}. Check {option('langs')}. {SEVERAL_DIRECTIONS}"
            )
        looked = " and ".join(f"{named}.{code}" for code in languages)
        raise NmtError(
            f"{named} is neither a file nor a prefix of {looked}. A corpus is two line-aligned "
            f"files (SOURCE,TARGET in an option), their prefix with {option('langs')}, or one file "
            "with both sides, such as a table or a TMX memory."
        )
    for path in named:
        if not is_file(str(path)):
            raise NmtError(f"Cannot read {path}: there is no such file.")
    if catalogues().are_sides(*named):
        return catalogues().open_corpus(named, options)
    if are_reversed(Languages(*(language_of(path) or "" for path in named)), languages):
        raise NmtError(
            f"{named.source} and {named.target} are the wrong way round for {languages}. "
            f"Name the source first, or change {option('langs')}. {SEVERAL_DIRECTIONS}"
        )
    return named
