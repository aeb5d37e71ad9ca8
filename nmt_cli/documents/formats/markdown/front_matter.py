"""A page's settings, in YAML or TOML. Of YAML's values, those that a reader sees are translated."""

import json
import re
from collections.abc import Iterator

from nmt_cli.documents.segments import Translate
from nmt_cli.documents.text import Edit, Text
from nmt_cli.text.pieces import written

# It may be empty. After a rule and a blank line, only a key makes it front matter.
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=\S|\s*+[\w-]++ ?[:=])((?:.*\n)*?)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)"
)
_KEYS = ("title", "subtitle", "description", "summary", "excerpt", "sidebar_label")
_NEEDS_NO_QUOTES = re.compile(r"(?i)(?!(yes|no|on|off|true|false|null)$)[^\W\d][\w .,!?&'\"()/-]*")


def blanked(text: str) -> str:
    """The text, with empty lines in place of its front matter."""
    found = _FRONT_MATTER.match(text)
    return "\n" * found[0].count("\n") + text[found.end() :] if found else text


def edits_of(text: Text, translate: Translate) -> Iterator[Edit]:
    if not (found := _FRONT_MATTER.match(text.text)) or found[1] != "---":
        return
    import yaml

    try:
        root = yaml.compose(found[2], yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):  # Such as a template's. It stays as it is.
        return
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        start = found.start(2) + value.start_mark.index
        old = found[2][value.start_mark.index : value.end_mark.index].rstrip()
        if key.value not in _KEYS or not value.tag.endswith(":str") or old.startswith("&"):
            continue
        if (segment := translate([value.value], text.place(start))).changed:
            new = written(segment.target).strip()
            if value.style or not _NEEDS_NO_QUOTES.fullmatch(new):
                new = json.dumps(new, ensure_ascii=False)
            yield start, start + len(old), new
