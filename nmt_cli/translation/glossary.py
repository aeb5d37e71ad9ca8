"""Terms, and the translations that they must get."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import UNNAMED, Languages
from nmt_cli.text.normalization import check_unicode, normalize
from nmt_cli.text.words import INVISIBLE, lower, pattern, word_ranges

Entries = Mapping[str, str] | Iterable[tuple[str, str]]
Found = tuple[int, int, tuple[str, ...]]  # A range of the text, and its translations.

MAX_TERM = 500  # A term may have this many characters.


class Glossary:
    """A term that is listed several times may get any of its translations."""

    def __init__(self, entries: Entries = ()) -> None:
        self._entries: dict[str, list[tuple[str, str]]] = {}  # The keys are in lower case.
        if not isinstance(entries, Iterable):
            raise NmtError(f"{option('glossary')} takes a file or pairs, not {entries!r}.")
        for entry in entries.items() if isinstance(entries, Mapping) else entries:
            match entry:
                case (str(source), str(target)):
                    self._add(normalize(source), normalize(target))
                case _:
                    raise NmtError(f"{option('glossary')} takes pairs of strings, not {entry!r}.")
        self._lengths = set(map(len, self._entries))
        self._longest = max(self._lengths, default=0)

    @classmethod
    def load(
        cls,
        corpus: str | os.PathLike[str],
        langs: str | tuple[str, str] | None = None,
        encoding: str = "utf-8",
        columns: Sequence[str] = (),
    ) -> Self:
        """Read a TBX file, or any corpus that `nmt preprocess` takes."""
        from nmt_cli.corpus.locate import locate
        from nmt_cli.corpus.reading.base import ReadOptions
        from nmt_cli.corpus.reading.bilingual import read_pairs

        languages = Languages.parse(langs) if isinstance(langs, str) else langs
        named = Languages(*languages) if languages and languages != UNNAMED else None
        options = ReadOptions(named, columns=tuple(columns), encoding=encoding)
        corpora = locate([os.fspath(corpus)], [], [], options).train
        glossary = cls(pair[1:] for each in corpora for pair in read_pairs(each.corpus, encoding))
        if not glossary:
            raise NmtError(f"{corpus} has no entry with text on both sides.")
        return glossary

    def __len__(self) -> int:
        return len(self._entries)

    def find(self, text: str, any_case: bool = False) -> list[Found]:
        """Return the terms in `text`, from left to right. If terms overlap, the longest wins."""
        words, capitals, found = word_ranges(text), any_case or text.isupper(), list[Found]()
        for first, (start, _) in enumerate(words):
            for last in range(first, len(words)):
                end = words[last][1]
                if end - start > self._longest:
                    break
                if end - start not in self._lengths:
                    continue
                if targets := self._targets(text[start:end], capitals):
                    found.append((start, end, targets))
        return without_overlaps(found, len(text))

    def _add(self, source: str, target: str) -> None:
        if max(len(source), len(target)) > MAX_TERM:
            raise NmtError(f"A term may have {MAX_TERM} characters. {source[:40]!r} has more.")
        check_unicode(source + target)
        if not source.isprintable():  # Lines lose invisible characters too, before `find`.
            source = normalize(pattern(INVISIBLE).sub("", source))
        if source and target:
            self._entries.setdefault(_key(source), []).append((source, target))

    def _targets(self, text: str, capitals: bool) -> tuple[str, ...]:
        """Return the translations. A term that starts with a capital needs it: IS is not `is`."""
        entries = self._entries.get(_key(text), [])
        exact = [e for e in entries if e[0].replace("’", "'") == text.replace("’", "'")]
        fitting = exact or [entry for entry in entries if capitals or not entry[0][0].isupper()]
        return tuple(dict.fromkeys(text if s == t and not capitals else t for s, t in fitting))


def without_overlaps(found: list[Found], length: int) -> list[Found]:
    """Of overlapping terms in a text of this length, keep the longest, and then the first."""
    taken, chosen = bytearray(length), []
    for start, end, targets in sorted(found, key=lambda term: term[0] - term[1]):
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            chosen.append((start, end, targets))
    return sorted(chosen)


def _key(text: str) -> str:
    return lower(text.replace("’", "'"), language="")
