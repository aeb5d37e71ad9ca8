"""Recognises languages as people spell them: `en`, `EN`, `eng`, `en-US` or `English`.

`spelling_among` takes a user's code to a model's, and `tag_of` takes either to the usual tag.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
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
    "all|bpe|csv|dev|hyp|new|ns|old|out|raw|ref|spm|src|sys|tgt|tok|trg|tst|tsv|txt|val|xml|yes"
)
# OPUS-MT, M2M-100 and NLLB use these codes, which the standard lacks or files do not expect.
_MODEL_CODES = {"pob": "pt-BR", "jap": "ja", "ns": "nso", "kor_hang": "ko", "pbt_arab": "ps"}
_OPUS_GROUPS = ("mul", "CELTIC", "NORTH_EU", "NORWAY", "ROMANCE", "SAMI", "SCANDINAVIA")
# Each of these stands in for its macrolanguage, and the other way round.
_MACROLANGUAGES = {"nb": "no", "pbt": "ps", "quy": "qu", "fuv": "ff", "tw": "ak"}
_MODIFIERS = {"latin": "Latn", "cyrillic": "Cyrl", "devanagari": "Deva", "valencia": "valencia"}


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
AUTO = "auto"  # As a source language, it is detected. As a model, it is chosen from the hub.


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

    # `src` is also a code of Sardinian, and ROMANCE would be found as Romany.
    if spelling.lower() in (*UNNAMED, AUTO) or spelling in _OPUS_GROUPS:
        return None
    locale, _, modifier = spelling.partition("@")  # gettext writes sr_RS@latin.
    code = _MODEL_CODES.get(locale.lower(), locale)
    try:
        if _TAG.fullmatch(code.lower()):
            language = langcodes.get(code)
        elif len(code) > 3 or not code.isascii():
            language = langcodes.find(code)
        else:
            return None
    except (LookupError, ValueError):
        return None
    if modifier in _MODIFIERS:
        language = language.update(langcodes.get(f"und-{_MODIFIERS[modifier]}"))
    return language if language.language in _MACROLANGUAGES else language.prefer_macrolanguage()


def is_group(code: str) -> bool:
    """Tell whether it names several languages, as OPUS-MT's mul, ROMANCE, gem and de+nl do."""
    return code in _OPUS_GROUPS or "+" in code or (len(code) == 3 and code in _collections())


@cache
def _collections() -> set[str]:
    from langcodes.registry_parser import parse_registry

    entries = parse_registry()  # type: ignore[no-untyped-call]
    return {entry["Subtag"] for entry in entries if entry.get("Scope") == "collection"}


@lru_cache(1024)
def tag_of(code: str) -> str:
    """Return the tag that files and clients expect: ar for arb_Arab, and pt-BR for pob.

    It is empty unless the code names one language.
    """
    language = identify(code)
    if not (language and language.language and language.is_valid()) or is_group(code):
        return ""
    usual_script = language.update_dict({"script": None}).maximize().script
    # Chinese and Serbian are often written in a second script, so theirs is always kept.
    if language.script == usual_script and language.language not in ("zh", "sr"):
        language = language.update_dict({"script": None})
    tag = language.to_tag()
    return tag.replace("fil", "tl") if code.lower().startswith(("tl", "tgl")) else tag


def gettext_locale(code: str) -> str:
    """Return the spelling for a PO header: pt_BR, zh_TW for zh-Hant, and sr@latin for sr-Latn."""
    if not (language := identify(tag_of(code))):
        return ""
    territory = language.territory
    if language.language == "zh" and language.script:
        territory = language.maximize().territory
    locale = "_".join(filter(None, [tag_of(code).partition("-")[0], territory]))
    usual_script = language.update_dict({"script": None, "territory": None}).maximize().script
    unusual = {language.script, *(language.variants or [])} - {usual_script}
    return locale + next((f"@{name}" for name, tag in _MODIFIERS.items() if tag in unusual), "")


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
    code = usual_spelling(re.split("[-_@]", spelling.lower())[0])
    return "zh" if code == "yue" else code  # Cantonese is written without spaces too.


def likeness(one: str, other: str) -> int:
    """Return 2 for two spellings of one language, 1 if one is more exact (`en-US`, `en`), or 0."""
    if one.casefold() == other.casefold():
        return 2
    a, b = identify(one), identify(other)
    if not (a and b) or _macrolanguage(a) != _macrolanguage(b):
        return 0
    details = (stated_script(a), stated_script(b)), (a.territory, b.territory)
    return 0 if any(x and y and x != y for x, y in details) else 1 + (a == b)


def _macrolanguage(language: "Language") -> str | None:
    return _MACROLANGUAGES.get(language.language or "", language.language)


def stated_script(language: "Language") -> str | None:
    """Return the script that the code names, or that its region implies: Hant for zh-TW."""
    return language.maximize().script if language.territory else language.script


def spelling_among(language: str, codes: Iterable[str]) -> str | None:
    """Find a model's code for `language`: zho_Hans for zh, pob for pt-BR, and nob_Latn for no."""
    alike = (code for code in codes if likeness(language, code))
    return max(alike, key=lambda code: suitability(language, code), default=None)


def suitability(language: str, code: str) -> tuple[bool, ...]:
    """Return a sort key for the codes that are like `language`, in which higher is better."""
    ours, theirs = identify(language), identify(code)
    if language == code or not (ours and theirs):
        return (True,)
    return (
        False,
        ours.maximize().script == theirs.maximize().script,
        ours.language == theirs.language,
        ours.territory == theirs.territory,
        theirs.script is not None,  # OPUS-MT's cmn_Hans has one script, and its cmn mixes two.
    )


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
