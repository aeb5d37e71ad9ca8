"""Recognises languages as people spell them: `en`, `EN`, `eng`, `en-US` or `English`."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nmt_cli.errors import NmtError, option

if TYPE_CHECKING:
    from langcodes import Language

_TAG = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{1,8})*")
_TWO_CODES = re.compile(r"(?<![A-Za-z])(?=([A-Za-z]{2,3})[-_2]([A-Za-z]{2,3})(?![A-Za-z]))")
_DIRECTION_PART = re.compile(r"\.([a-z]{2,3})-([a-z]{2,3})(?=\.)")
# Nearly any three letters are some language's code. In a file's name, these are words.
_NO_CODES = re.compile(
    "all|bpe|csv|dev|hyp|new|old|out|raw|ref|spm|src|sys|tgt|tok|trg|tst|tsv|txt|val|xml|yes"
)


class Languages(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return ("," if "-" in self.source + self.target else "-").join(self)

    @classmethod
    def parse(cls, text: str) -> "Languages":
        codes = text.split("," if "," in text else "-")
        if len(codes) != 2 or not all(re.fullmatch(r"[\w-]+", code) for code in codes):
            raise NmtError(
                f"{option('langs')} takes two codes, such as en-de or en,pt-BR, not {text!r}."
            )
        return cls(*codes)

    def reverse(self) -> "Languages":
        return Languages(self.target, self.source)


UNNAMED = Languages("src", "tgt")


def parse_directions(text: str) -> list[Languages]:
    """Read one direction, or several from one source, as in en-de,en-fr.

    A comma may also stand inside one direction, as in en-US,de. A region is then in capitals.
    """
    items = [item.strip().partition("-") for item in text.split(",")]
    source, _, first = items[0]
    if len(items) == 1 or not (first[:2].islower() and is_code(first)):
        return [Languages.parse(text)]
    if any(own != source or not re.fullmatch(r"[\w-]+", target) for own, _, target in items):
        several = ",".join(f"{source}-{target or own}" for own, _, target in items)
        raise NmtError(
            f"{option('langs', text)} is ambiguous. Several directions share one source, as in "
            f"{several}. A region is in capitals, as in {source}-{first.upper()},{items[1][0]}."
        )
    return [Languages(source, target) for _, _, target in items]


@lru_cache(1024)
def identify(spelling: str) -> "Language | None":
    """Return the language that a code, or a name in any language, stands for."""
    import langcodes  # At the top, it would slow down `nmt --help`.

    if spelling.lower() in UNNAMED:  # `src` is also a code of Sardinian.
        return None
    try:
        if _TAG.fullmatch(spelling.lower()):
            return langcodes.get(spelling).prefer_macrolanguage()
        if len(spelling) > 3 or not spelling.isascii():
            return langcodes.find(spelling).prefer_macrolanguage()
    except (LookupError, ValueError):
        pass
    return None


def short_code(spelling: str) -> str | None:
    """Return the language's two-letter code. Only well-known languages have one."""
    language = identify(spelling)
    if not (language and language.is_valid()):
        return None
    code = "tl" if language.language == "fil" else language.language  # Corpora still say tl.
    return code if code and len(code) == 2 else None


def is_code(spelling: str) -> bool:
    """Return whether this is any language's code, such as `de`, `pt-BR` or `bzd` (Bribri)."""
    if not _TAG.fullmatch(spelling.lower()) or _NO_CODES.fullmatch(spelling.lower()):
        return False
    language = identify(re.split("[-_]", spelling)[0])
    return bool(language and language.is_valid())


def spellings(languages: Languages) -> set[str]:
    """Return the codes of two languages, and their names in English and in both languages."""
    found = set(languages)
    known = list(filter(None, (identify(base_code(code)) for code in languages if is_code(code))))
    for language in known:
        with suppress(LookupError):
            found |= {language.to_alpha3(), language.to_alpha3("B"), str(language)}
        found |= {language.language_name(other) for other in ("en", *map(str, known))}
    return found


def usual_spelling(code: str) -> str:
    """Return `en` for `EN` and `eng`. A code with a region or a script stays as it is."""
    if len(code) == 2:
        return code.lower()
    return (code.isalpha() and short_code(code)) or code


def base_code(spelling: str) -> str:
    """Return `pt` for `pt-BR` and `por`. It picks the rules for tokens and sentences."""
    code = usual_spelling(re.split("[-_]", spelling.lower())[0])
    return "zh" if code == "yue" else code  # Cantonese is written without spaces too.


def likeness(one: str, other: str) -> int:
    """Return 2 for two spellings of one language, 1 if one is more exact (`en-US`, `en`), or 0."""
    if one.casefold() == other.casefold():
        return 2
    a, b = identify(one), identify(other)
    if not (a and b) or a.language != b.language:
        return 0
    details = (a.script, b.script), (a.territory, b.territory)
    return 0 if any(x and y and x != y for x, y in details) else 1 + (a == b)


def are_reversed(one: Languages, other: Languages) -> bool:
    crosswise = list(map(likeness, one, other.reverse()))
    return all(crosswise) and sum(crosswise) > sum(map(likeness, one, other))


def fits(one: Languages, other: Languages) -> bool:
    """Return whether they are the same two languages, in either direction."""
    return any(all(map(likeness, one, two)) for two in (other, other.reverse()))


def direction_of(path: Path) -> Languages | None:
    """Return en-de for tatoeba.en-de.tsv or ENG_DEU.csv. Mixed case, as in pt-BR, is a region."""
    # The `to` of en_to_de is not the code of Tongan.
    name = re.sub(r"(?i)(?<=[a-z])([-_. ])(to|2)\1(?=[a-z]+[^a-z])", "-", path.name)
    for first, second in reversed(_TWO_CODES.findall(name)):
        source, target = short_code(first), short_code(second)
        if source and target and source != target and first.isupper() == second.isupper():
            return Languages(source, target)
    # A rare language counts only as in train.es-bzd.tsv, since `web-en` is no direction.
    for first, second in _DIRECTION_PART.findall(name):
        has_common = 2 in (len(first), len(second))
        if has_common and first != second and is_code(first) and is_code(second):
            return Languages(first, second)
    return None
