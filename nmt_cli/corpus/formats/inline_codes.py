"""Extracts the text of a TMX or XLIFF segment, whose inline codes stand for formatting.

Formatting is left out. A line break becomes a space. A placeholder such as %s stays, as the
sentence needs it.
"""

import html
import re
import sys
from collections.abc import Mapping

from nmt_cli.corpus.formats import Remarks
from nmt_cli.corpus.formats.xml_elements import Element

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
_NUMBERED_TAG = re.compile(r"<(/?)([a-z]{1,2}\d+)(/?)>")


def segment_text(segment: Element, remarks: Remarks, data: Mapping[str, str] = {}) -> str:
    """`data` holds the original codes by id, where XLIFF 2 keeps them apart."""
    if len(segment.content) == 1 and isinstance(segment.content[0], str):
        return segment.content[0]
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
