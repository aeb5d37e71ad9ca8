"""Extracts the text of a TMX or XLIFF segment, whose inline codes stand for formatting.

Formatting is left out. A line break becomes a space. A placeholder such as %s stays, as the
sentence needs it. For a translation memory, formatting becomes tags and a line break stays one.
"""

import html
import re
import sys
from collections.abc import Iterator, Mapping

from xxhash import xxh32_hexdigest

from nmt_cli.corpus.formats import Remarks
from nmt_cli.corpus.formats.xml_elements import Element

INLINE = "inline:"  # The name of a tag that stands for an inline code starts with this.

_OPENING = {"bpt", "bx", "sc"}
_CLOSING = {"ept", "ex", "ec"}
_PAIRED = {"bpt", "ept", "it", "bx", "ex", "sc", "ec", "sm", "em"}
_STANDALONE = {"ph", "x", "ut"}
_TRACKED_DELETIONS = {("mtype", "x-sdl-deleted"), ("mq:tctype", "del")}  # Trados and memoQ.
_BREAK_TYPE = re.compile(r"(?i)(\w+:|x-)?(lb|pb|cb|br|tab|(line-?)?break)")
_BREAK = re.compile(
    r"(?i)</?(\w+:)?(br|p|div|li|t[dhr]|h[1-6r]|tab|cr|lb|line-?break)\b|\\(par|line|tab|[nrt])\b"
)
_MARKUP = re.compile(r"(?s)<.*|\{?\\.*|[{}]+")  # Tags and RTF.
_MEMOQ_VALUE = re.compile(r'<mq:(?:rxt|ch)\b[^>]*?\sval="([^"]*)"')
GAP = "\0"  # Marks a code that may part two words, such as a picture. XML cannot hold NUL.
_GAP_BETWEEN_WORDS = re.compile(r"(?<=[\w.,:;!?])\0++(?=\w)")
_HTML_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_NUMBERED_TAG = re.compile(r"<(/?)([a-z]{1,2}\d+)(/?)>")


def segment_text(
    segment: Element, remarks: Remarks, data: Mapping[str, str] = {}, keeps_codes: bool = False
) -> str:
    """`data` holds the original codes by id, where XLIFF 2 keeps them apart."""
    if len(segment.content) == 1 and isinstance(segment.content[0], str):
        return segment.content[0]
    if keeps_codes:
        return "".join(_with_tags(segment, data, {}))
    text = _flatten(segment, data)
    if any(isinstance(part, Element) and part.tag != "mrk" for part in segment.content):
        remarks["segments with formatting codes removed"] += 1
    return _close_gaps(text)


def without_numbered_tags(text: str, remarks: Remarks, by_omegat: bool) -> str:
    """OmegaT writes its tags as text: <g0>bold</g0>, <x1/>. Elsewhere, a lone <u8> is text."""
    closed = {name for end, name, empty in _NUMBERED_TAG.findall(text) if end or empty}

    def replace(tag: re.Match[str]) -> str:
        if not by_omegat and (tag[2] not in closed or re.fullmatch("h[1-6]", tag[2])):
            return tag[0]
        return " " if tag[2].startswith("br") else GAP * len(tag[3])

    if (cleaned := _NUMBERED_TAG.sub(replace, text)) != text:
        remarks["segments with OmegaT's tags, such as <x1/>, removed"] += 1
    return _close_gaps(cleaned)


def _close_gaps(text: str) -> str:
    return _GAP_BETWEEN_WORDS.sub(" ", text).replace(GAP, "")


def _flatten(element: Element, data: Mapping[str, str]) -> str:
    parts = []
    for part in element.content:
        if isinstance(part, str):
            parts.append(part)
        elif part.tag == "cp":  # XLIFF 2's way to write a character that XML forbids.
            parts.append(_character(part.attributes.get("hex", "")))
        elif part.tag in _PAIRED or part.tag in _STANDALONE or not part.content:
            parts.append(code_text(part, data))
        elif _TRACKED_DELETIONS.isdisjoint(part.attributes.items()):
            parts.append(_flatten(part, data))
    return "".join(parts)


def _with_tags(element: Element, data: Mapping[str, str], opened: dict[str, str]) -> Iterator[str]:
    """Yield the text, with a tag for each code. `opened` collects the names of pairs by id."""
    for part in element.content:
        if isinstance(part, str):
            yield part
        elif part.tag == "cp":
            yield _character(part.attributes.get("hex", ""))
        elif part.tag in _PAIRED or part.tag in _STANDALONE or not part.content:
            yield _as_tag(part, code_text(part, data), opened)
        elif part.tag in ("g", "pc", "hi"):
            name = _tag_name(part)
            yield from (f"<{name}>", *_with_tags(part, data, opened), f"</{name}>")
        elif _TRACKED_DELETIONS.isdisjoint(part.attributes.items()):
            yield from _with_tags(part, data, opened)


def _as_tag(code: Element, text: str, opened: dict[str, str]) -> str:
    if text == " ":
        return "\t" if re.search(r"(?i)tab\b|\\t\b", f"{code.attributes} {code.text()}") else "\n"
    if text not in ("", GAP) or code.tag in ("sm", "em", "mrk"):
        return text
    name = _tag_name(code)
    ids = map(code.attributes.get, ("i", "rid", "startRef", "id"))
    pair_id = next(filter(None, ids), "")
    if code.tag in _OPENING:
        opened[pair_id] = name
        return f"<{name}>"
    if code.tag in _CLOSING and pair_id in opened:
        return f"</{opened[pair_id]}>"
    # Older tools put formatting that comes in pairs into <ph> and <ut>, as its own tags.
    return code.text() if not text and _HTML_TAG.fullmatch(code.text()) else f"<{name}/>"


def _tag_name(code: Element) -> str:
    """Name a code so that it has the same name in the source and in the target."""
    attribute = code.attributes.get
    original = attribute("type") if code.tag == "hi" else code.text()
    identity = attribute("x") or attribute("id") or original or attribute("i", "")
    return INLINE + xxh32_hexdigest(identity.encode())


def code_text(code: Element, data: Mapping[str, str]) -> str:
    """Return a placeholder's text, a space for a break, nothing for formatting, or else GAP."""
    attribute = code.attributes.get
    original = "".join(part for part in code.content if isinstance(part, str))  # Without <sub>.
    original = original or data.get(attribute("dataRef", ""), "")
    if wrapped := _MEMOQ_VALUE.match(original):
        original = html.unescape(wrapped[1])
    equivalent = attribute("equiv-text") or attribute("equiv") or ""
    spellings = [text for text in (original, equivalent, attribute("disp")) if text]
    kinds = (attribute(name, "") for name in ("type", "ctype", "subType"))
    if any(map(_BREAK_TYPE.fullmatch, kinds)) or any(map(_BREAK.search, spellings)):
        return " "
    if code.tag in _PAIRED or code.tag in ("g", "pc", "hi", "mrk"):
        return ""
    text = next((text for text in spellings if not _MARKUP.fullmatch(text.strip())), None)
    if text is not None:
        return html.unescape(text) if re.fullmatch(r"&#?\w{1,8};", text) else text
    # Older tools put formatting that comes in pairs into <ph> and <ut> too.
    return GAP if not original or re.search(r"/>|<img\b", original) else ""


def _character(digits: str) -> str:
    number = int(digits, 16) if re.fullmatch(r"[0-9A-Fa-f]{1,6}", digits) else 0
    return chr(number) if 0 < number <= sys.maxunicode and not 0xD800 <= number < 0xE000 else " "
