"""A page's settings, in YAML or TOML. Of YAML's values, those that a reader sees are translated."""

import json
import re
from collections.abc import Iterator
from functools import partial

from nmt_cli.documents.formats.templates import defused
from nmt_cli.documents.segments import Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import Unit, running_text
from nmt_cli.text.pieces import written

# Front matter may be empty. If a blank line starts it, a key must follow, or else --- is a rule.
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=\S|\s*+[\w-]++ ?[:=])((?:.*\n)*?)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)"
)
_KEYS = ("title", "subtitle", "description", "summary", "excerpt", "sidebar_label")
_NEEDS_NO_QUOTES = re.compile(r"(?i)(?!(yes|no|on|off|true|false|null)$)[^\W\d][\w .,!?&'\"()/-]*")


def blanked(text: str) -> str:
    """Return the text with empty lines in place of its front matter."""
    found = _FRONT_MATTER.match(text)
    return "\n" * found[0].count("\n") + text[found.end() :] if found else text


def units_of(text: Text) -> Iterator[tuple[int, int, Unit]]:
    if not (found := _FRONT_MATTER.match(text.text)) or found[1] != "---":
        return
    import yaml

    try:
        root = yaml.compose(found[2], yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):  # A template's may be no YAML, and is copied.
        return
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        start = found.start(2) + value.start_mark.index
        old = found[2][value.start_mark.index : value.end_mark.index].rstrip()
        if key.value not in _KEYS or not value.tag.endswith(":str") or old.startswith("&"):
            continue
        place = text.place(start)
        translate = partial(_translated, value.value, old, bool(value.style), place)
        yield start, start + len(old), running_text(place, old, translate, key.value)


def _translated(value: str, old: str, is_quoted: bool, place: str, translate: Translate) -> str:
    if not (segment := translate([value], place)).changed:
        return old
    new = written(defused(segment)).strip()
    needs_quotes = is_quoted or not _NEEDS_NO_QUOTES.fullmatch(new)
    return json.dumps(new, ensure_ascii=False) if needs_quotes else new
