"""Catalogues in YAML, such as Rails'. Strings are translated, and a root key names the language."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from nmt_cli.documents.formats import messages, plurals
from nmt_cli.documents.formats.catalogues import naming
from nmt_cli.documents.formats.catalogues.json import Keys, is_identifier
from nmt_cli.documents.formats.catalogues.keyed import Catalogue, Member
from nmt_cli.documents.formats.catalogues.yaml_scalars import Node, Slot, parse
from nmt_cli.documents.formats.messages.icu import CHOICE
from nmt_cli.documents.formats.messages.syntaxes import Syntax
from nmt_cli.documents.languages import is_like
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import LostEditError, Unit
from nmt_cli.errors import LineError, NmtError

_BEFORE_MEMBER = re.compile(r"(?:[\s,]++|#.*+)*+")
_AFTER_KEY = re.compile(r"(?:[ \t]*+[:-](?:\s++[&!]\S*+)*+)?")
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*+(?:\s++|#.*+)*+)*+")
_TRAILING_COMMENT = re.compile(r"(?:[ \t]++#.*+)?")
_DATE_FORMAT = re.compile(r"(?:%[-_^0]?[a-zA-Z]|[\W\d])++")
_TOP_KEY = re.compile(r"""(?m)^["':]?(\w[\w-]*+)["']? *+:""")
_SETTINGS = re.compile(r"(?m)^(?:site_name|apiVersion|openapi):|^ +(?:runs-on|depends_on|ports):")


class Document(Catalogue):
    is_line_based = True
    comment = re.compile("(#.*+)")

    def __init__(self, source: Source) -> None:
        self._source, self._text = source, Text(source)
        super().__init__(source, self._text)
        try:
            documents = parse(self._text.text)
        except LineError as error:
            raise error.in_file(str(source.path)) from None
        syntax = Syntax(is_icu=bool(CHOICE.search(self._text.text)))
        self._dialect = messages.Dialect(source.languages, syntax)
        self._slots = dict[Unit, Slot]()
        self._parents = dict[Member, Keys]()
        self._indents = dict[Keys, int]()  # The members of each collection start in this column.
        members = [self._document(index, each) for index, each in enumerate(documents)]
        children = self._with_comments(members, 0, self._text.size)
        self._set_root(Member("", 0, children[-1].end if children else 0, "", children=children))

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        texts = list(map(self._fitted, self.units, texts))
        content = super().write(texts, gaps)
        if self._reads_back(content, texts):
            return content
        if self._earlier:
            raise LostEditError("its own keys or comments do not fit into the source's layout")
        cause = "a translation does not fit into its layout, as before a line that has only tabs"
        raise NmtError(f"{self._source.path}: {cause}. Run a YAML formatter on it.")

    def _fitted(self, unit: Unit, text: str) -> str:
        """Respell a text that comes from another key, or from a file with other indents."""
        if text == unit.text:
            return text
        fitted = self._slots[unit].fit(text.lstrip(" "))
        return fitted if unit.text or unit.source else f" {fitted}"  # A colon needs its space.

    def _reads_back(self, content: bytes, texts: list[str]) -> bool:
        """Tell whether each unit has its text, and has not run into what lies around it."""
        try:
            written = Document(self._source._replace(content=content, encoding=self.encoding))
        except NmtError:
            return False
        found = {(unit.key, unit.text) for unit in written.units}
        keys = (unit.key for unit in self.units)
        return found.issuperset(zip(keys, (text.strip(" ") for text in texts), strict=True))

    def _document(self, index: int, document: Node) -> Member:
        (top,) = document.children
        start = self._skip(_BEFORE_MEMBER, document.event.end_mark.index, top.start)
        keys = (index,) if index else ()
        language = self._language_key(top)
        if not language:
            return self._member(index, keys, start, None, top, is_flow=False)
        own = self._member(
            "", keys, language.start, language, top.children[1], top.event.flow_style
        )
        if not is_like(language.value, self._source.language):
            old = self._text.cut(language.start, language.end)
            tag = self._source.language
            new = f":{tag}" if old.startswith(":") else Slot(0, is_flow=False).spell(tag, old)
            own.opening = new + own.opening.removeprefix(old)
        return self._collection(index, start, start, top, [own])

    def _language_key(self, top: Node) -> Node | None:
        """Return Rails' root key, if the document has one and the model names its languages."""
        keys = top.children[::2] if top.is_mapping and self._source.language else []
        names = [key.value.removeprefix(":") for key in keys]
        if not keys or not all(node.is_mapping for node in top.children[1::2]):
            return None
        ours = self._languages.source, self._source.language
        is_ours = [any(_is_language(name, own) for own in ours) for name in names]
        if is_ours == [True]:
            return keys[0]
        if all(map(naming.is_locale, names)):
            cause = f"it has texts in {', '.join(names)}. Name a file that has only {ours[0]}."
            raise self._text.fault(self._text.line(top.start), cause)
        return None

    def _member(
        self, name: Hashable, keys: Keys, start: int, key: Node | None, node: Node, is_flow: bool
    ) -> Member:
        """Make the member of a mapping's entry, of a sequence's item, or of a whole document."""
        if node.is_collection:
            head = self._skip(_AFTER_KEY, key.end if key else start, node.event.end_mark.index)
            return self._branch(name, keys, start, head, node)
        first, text = self._scalar(node)
        end = first + len(text)
        closing = "" if is_flow else self._text.cut(end, self._skip(_TRAILING_COMMENT, end))
        unit = self._unit(keys, text, node, Slot(self._column(start), is_flow, closing))
        return Member(name, start, end + len(closing), self._text.cut(start, first), closing, unit)

    def _branch(self, name: Hashable, keys: Keys, start: int, head: int, node: Node) -> Member:
        is_flow, members = bool(node.event.flow_style), list[Member]()
        at = node.event.end_mark.index if is_flow else head
        values = dict[str, Node]()
        for index, value in enumerate(node.children[1::2] if node.is_mapping else node.children):
            key = node.children[2 * index] if node.is_mapping else None
            own = key.value if key else index
            at = self._skip(_BEFORE_MEMBER, at, (key or value).start)
            members.append(self._member(own, (*keys, own), at, key, value, is_flow))
            self._parents[members[-1]] = keys
            self._indents.setdefault(keys, self._column(at))
            at = members[-1].end
            if own in plurals.CATEGORIES and value.is_string:
                values[str(own)] = value
        branch = self._collection(name, start, head, node, members)
        self._make_plural(branch, keys, values)
        return branch

    def _collection(
        self, name: Hashable, start: int, head: int, node: Node, members: list[Member]
    ) -> Member:
        """Make a collection's member. Its opening ends at `head`, or after its opening bracket."""
        head = node.event.end_mark.index if node.event.flow_style else head
        last = members[-1].end if members else head
        end = node.end if node.event.flow_style else last
        children = list[Member]()
        for member in members:
            at = children[-1].end if children else head
            if (between := self._text.cut(at, member.start)).strip() == ",":
                member.start, member.space = at, between  # A comma counts as white space.
                children.append(member)
            else:
                children += self._with_comments([member], at, member.end)
        opening, closing = self._text.cut(start, head), self._text.cut(last, end)
        is_list = not node.is_mapping
        return Member(name, start, end, opening, closing, children=children, is_indivisible=is_list)

    def _make_plural(self, branch: Member, keys: Keys, values: Mapping[str, Node]) -> None:
        """If these are a plural's forms, give it those of the target language."""
        texts = {name: node.value for name, node in values.items()}
        if not ("one" in texts or re.search(r"(?i)\bcount ?\}", texts.get("other", ""))):
            return  # A choice such as `gender: {other: Other}` is no plural.
        forms = [each for each in branch.children if each.key in texts]
        other = next((each for each in forms if each.key == "other"), None)
        if len(forms) > len(texts) or not (
            other and other.unit and re.search("[\n,]", other.space)
        ):
            return
        slot = self._slots[other.unit]
        existing = {each.key: each.unit for each in forms if each.unit}

        def make_unit(name: str, form: plurals.Form) -> Unit:
            old = existing.get(name)
            own_slot = self._slots[old] if old else slot
            text = old.text if old else ""
            unit = self._unit((*keys, name), text, values[form.source], own_slot, form.sample)
            unit = unit._replace(wording=old.wording if old else "")
            self._slots[unit] = own_slot
            return unit

        # Rails takes `zero` in any language. Omitting a form in brackets would leave its comma,
        # and omitting one with an anchor would break its aliases.
        kept = [
            "zero",
            *(name for name, node in values.items() if slot.is_flow or node.event.anchor),
        ]
        branch.children = self._with_plural_forms(
            branch.children, texts, make_unit, "{}: ".format, kept
        )
        for child in branch.children:
            child.closing = "" if child.is_new else child.closing

    def _unit(self, keys: Keys, old: str, node: Node, slot: Slot, count: int | None = None) -> Unit:
        """Make the unit whose text is `old`, and which translates `node`."""
        place, value, (_, text) = ".".join(map(str, keys)), node.value, self._scalar(node)

        def translated(translate: Translate) -> str:
            if not node.is_string or _is_format_or_identifier(keys, value):
                return text
            message = value.rstrip("\n")
            new = messages.translated([message], self._dialect, translate, place, count) or message
            return text if new == message else slot.spell(new + value[len(message) :], text)

        wording = "" if text in ("~", "null") else value.rstrip("\n")
        unit = Unit(place, place, value, old, wording, translated)
        self._slots[unit] = slot
        return unit

    def _scalar(self, node: Node) -> tuple[int, str]:
        """Return where a scalar or an alias starts, and its text. Its anchor and tag precede it."""
        start = self._skip(_ANCHOR_AND_TAG, node.start, node.end)
        return start, self._text.cut(start, node.end).rstrip(" \t\n")

    def _skip(self, pattern: re.Pattern[str], at: int, limit: int | None = None) -> int:
        found = pattern.match(self._text.text, at, self._text.size if limit is None else limit)
        return found.end() if found else at

    def _merged_opening(self, ours: Member, theirs: Member) -> str:
        """Keep a person's opening, unless that would change the source's brackets or indents."""
        has_layout = re.search(r"[\[{\n]", ours.opening + theirs.opening)
        is_alike = ours.opening.endswith(" ") == theirs.opening.endswith(" ")
        return theirs.opening if is_alike and not has_layout else ours.opening

    def _is_persons(self, part: str) -> bool:
        return part.strip(" \n,") not in ("]", "}") and super()._is_persons(part)

    def _additions(
        self, shared: Collection[Hashable], earlier: Mapping[Hashable, Member]
    ) -> tuple[dict[Hashable, list[str]], dict[Hashable, list[str]]]:
        """Indent a person's own members as their new siblings are."""
        before, after = super()._additions(shared, earlier)
        parents = self._earlier._parents if self._earlier else {}
        keys = next((parents[member] for member in earlier.values() if member in parents), None)
        if self._earlier and keys is not None and keys in self._indents:
            ours, theirs = ("\n" + " " * each._indents[keys] for each in (self, self._earlier))
            for texts in chain(before.values(), after.values()):
                texts[:] = [text.replace(theirs, ours) for text in texts]
        return before, after

    def _column(self, at: int) -> int:
        return at - self._text.starts[self._text.line(at) - 1]


def is_document(path: Path, start: str, columns: Sequence[str]) -> bool:
    """A file has settings, unless its root key or its name says otherwise."""
    keys = _TOP_KEY.findall(start)
    if len(keys) == 1 and naming.is_locale(keys[0]):
        return True
    has_settings = naming.is_named_as_settings(path) or _SETTINGS.search(start)
    return naming.is_named_as_catalogue(path) and not has_settings


def _is_language(name: str, language: str) -> bool:
    is_code = name.lower() == language.lower() or naming.is_locale(name)
    return is_code and is_like(name, language)


def _is_format_or_identifier(keys: Keys, value: str) -> bool:
    is_date = bool(_DATE_FORMAT.fullmatch(value)) or keys[-3:-1] == ("date", "order")
    return is_date or is_identifier(keys, value)
