"""From the way a user names a corpus to its two files and its languages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.lines import DECOMPRESSORS, STDIN
from nmt_cli.corpus.sgml import SUFFIXES
from nmt_cli.errors import NmtError

# A region or script may follow, as in pt-BR. `zh-en` is a direction, and names no one language.
_CODE = re.compile(r"[A-Za-z]{2,3}(_[A-Za-z0-9]{2,4}|-([A-Z0-9]\w{1,3}|br|cn|tw|hk|han[st]))?")
_ENDINGS = [
    text + packed for text in ("", ".txt", *SUFFIXES) for packed in ("", *DECOMPRESSORS)
]


class Languages(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return ("," if "-" in self.source + self.target else "-").join(self)

    @classmethod
    def parse(cls, text: str) -> "Languages":
        codes = text.split("," if "," in text else "-")
        if len(codes) != 2 or not all(re.fullmatch(r"[\w-]+", code) for code in codes):
            raise NmtError(f"--langs takes two codes, such as en-de or en,pt-BR, not {text!r}.")
        return cls(*codes)


UNNAMED = Languages("src", "tgt")


class Corpus(NamedTuple):
    source: Path
    target: Path


@dataclass(frozen=True)
class Corpora:
    languages: Languages
    train: list[Corpus]
    valid: Corpus | None
    test: Corpus | None


def language_of(path: Path) -> str | None:
    """`de` for train.de, train.de.gz and train.de.txt."""
    parts = path.name.split(".")
    while parts and f".{parts[-1].lower()}" in _ENDINGS:
        parts.pop()
    return parts[-1] if len(parts) > 1 and _CODE.fullmatch(parts[-1]) else None


def locate(
    train: Sequence[str],
    valid: str | None,
    test: str | None,
    languages: Languages | None,
    expected: Languages = UNNAMED,
) -> Corpora:
    """With no `train`, look for the usual names in the current folder.

    `expected` are the languages where neither `languages` nor the names give a direction.
    """
    named = _group(train) if train else ["train"]
    languages = languages or _infer_languages(named[0], expected)
    if not train:
        valid = valid or _first_present(["valid", "val", "dev"], languages)
        test = test or _first_present(["test"], languages)
    return Corpora(
        languages,
        [_resolve(corpus, languages) for corpus in named],
        _resolve(_parse(valid), languages) if valid else None,
        _resolve(_parse(test), languages) if test else None,
    )


def _is_file(name: str) -> bool:
    path = Path(name)
    return path == STDIN or (path.exists() and not path.is_dir())  # A pipe counts.


def _parse(name: str) -> Corpus | str:
    """Two files if `name` is SOURCE,TARGET, and otherwise a prefix."""
    for comma in re.finditer(",", name):  # A folder's name may hold commas too.
        source, target = name[: comma.start()], name[comma.end() :]
        if _is_file(source) or _is_file(target):
            return Corpus(Path(source), Path(target))
    return name


def _group(arguments: Sequence[str]) -> list[Corpus | str]:
    corpora: list[Corpus | str] = []
    remaining = list(arguments)
    while remaining:
        name = remaining.pop(0)
        if remaining and _is_file(name):
            corpora.append(Corpus(Path(name), Path(remaining.pop(0))))
        else:
            corpora.append(_parse(name))
    return corpora


def _side(prefix: str, language: str) -> Path | None:
    names = (f"{prefix}.{language}{ending}" for ending in _ENDINGS)
    return next((Path(name) for name in names if _is_file(name)), None)


def _first_present(prefixes: Sequence[str], languages: Languages) -> str | None:
    """A lone `test.en` is something to translate, not a test set."""
    targets = (languages.target, UNNAMED.target)
    return next((prefix for prefix in prefixes if any(_side(prefix, c) for c in targets)), None)


def _infer_languages(corpus: Corpus | str, expected: Languages) -> Languages:
    if isinstance(corpus, Corpus):
        source, target = map(language_of, corpus)
        return Languages(source, target) if source and target and source != target else expected
    siblings = (p for p in Path(corpus).parent.glob("*") if p.name.startswith(Path(corpus).name))
    found = sorted({code for p in siblings if (code := language_of(p)) and _side(corpus, code)})
    if len(found) > 1 and not any(set(codes) <= set(found) for codes in (UNNAMED, expected)):
        raise NmtError(
            f"Found {corpus}.* in {', '.join(found)}. Say which way to translate, "
            f"such as --langs {Languages(*found[:2])} or --langs {Languages(*found[1::-1])}."
        )
    return expected


def _resolve(corpus: Corpus | str, languages: Languages) -> Corpus:
    if isinstance(corpus, str):
        for codes in (languages, UNNAMED):
            source, target = (_side(corpus, code) for code in codes)
            if source and target:
                return Corpus(source, target)
        looked = " and ".join(f"{corpus}.{code}" for code in languages)
        cause = "is only one file" if _is_file(corpus) else f"is no file, nor a prefix of {looked}"
        raise NmtError(
            f"{corpus} {cause}. A corpus is two line-aligned files: name both "
            "(SOURCE,TARGET in an option), or give their prefix and --langs."
        )
    for path in corpus:
        if not _is_file(str(path)):
            raise NmtError(f"Cannot read {path}: there is no such file.")
    if languages.source != languages.target and tuple(map(language_of, corpus)) == languages[::-1]:
        raise NmtError(
            f"{corpus.source} and {corpus.target} are the wrong way round for {languages}. "
            "Name the source first, or change --langs."
        )
    return corpus
