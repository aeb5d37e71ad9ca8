"""gettext's catalogues and templates. Empty messages are filled, and marked as fuzzy."""

import re
from collections.abc import Callable, Iterator

from nmt_cli.corpus.formats.po import CHARSET, Message, plural_rule, read_messages
from nmt_cli.documents.formats import icu
from nmt_cli.documents.formats.messages import in_order, message_pieces, remembered
from nmt_cli.documents.languages import COUNTS, is_like, plural_forms
from nmt_cli.documents.review import reason
from nmt_cli.documents.segments import Recorder, Source, Translate
from nmt_cli.documents.text import Edit, Text
from nmt_cli.text.decoding import declared_encoding
from nmt_cli.text.pieces import Code, Piece, Role, written

_DIRECTIVE = (  # Where a flag says so, every % starts one.
    r"%(?:\d++\$|\([^()]*+\))?[-+ #0'I]*+(?:\d++|\*(?:\d++\$)?)?(?:\.(?:\d++|\*(?:\d++\$)?)?)?"
    r"(?:<\w++>|(?:hh|ll|[hlLqjzZt])?[a-zA-Z@])"
)
_BRACES = r"\{(?:[^{}]|\{[^{}]*+\})*+\}"
_NUMBERED = {"c", "objc", "awk", "javascript", "perl", "php", "tcl", "java-printf"}
# By the language in a flag: its placeholders, and the characters that it doubles in text.
_FORMATS = {
    **dict.fromkeys({*_NUMBERED, "python", "ruby", "lua", "go", "elisp"}, (_DIRECTIVE, "%")),
    **dict.fromkeys(("python-brace", "csharp", "rust", "c++"), (_BRACES, "{}")),
    "java": (rf"'[{{}}][^']*+'|{_BRACES}", "'"),
}
# Before a word, or early in one with a capital. Not in file_name or R&D.
_ACCELERATOR = re.compile(
    r"(?:(?<!\S)|(?<=\b[A-Z])|(?<=\b[A-Z][a-z])|(?<=\b[A-Z][a-z]{2}))"
    r"([_&])(?=[^\W\d_][a-z]*(?![\w;]))"
)
_LABEL_WORDS = 8  # A longer message has no accelerator.
_ESCAPES = str.maketrans(
    {a: f"\\{b}" for a, b in zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True)}
)


class Document:
    def __init__(self, source: Source) -> None:
        self._language = source.language
        declared = declared_encoding(source.content, CHARSET)
        self._text = text = Text(source, declared)
        self._is_as_declared = text.encoding == declared
        self._lines = text.text.split("\n")
        self._messages = list(read_messages(source.path, self._lines, text.encoding))
        self._header = next(filter(Message.is_header, self._messages), None)
        self._messages = [message for message in self._messages if not message.is_header()]
        stated = self._header.header() if self._header else {}
        self._fields = self._language_fields(stated)
        rule = plural_rule((stated | self._fields)["Plural-Forms"])
        assert rule  # A header without one has been given one.
        self._forms, self._form_of = rule
        self._is_utf8 = "charset=utf-8" in stated.get("Content-Type", "").lower()

    def write(self, translate: Translate) -> bytes:
        edits = [edit for message in self._messages for edit in self._filled(message, translate)]
        fields, text = dict(self._fields), self._text
        if not (self._is_as_declared and all(text.holds(new) for _, _, new in edits)):
            fields |= {} if self._is_utf8 else {"Content-Type": "text/plain; charset=UTF-8"}
            text.encoding = text.encoding if text.encoding.startswith("utf") else "utf-8"
        return text.write([*self._new_header(fields), *edits])

    def _language_fields(self, stated: dict[str, str]) -> dict[str, str]:
        """Those that the header lacks, or has for another language."""
        own = re.split(r"[@.\s]", stated.get("Language", ""))[0]  # Without the @latin of sr@latin.
        language, fields = self._language, {}
        if language and not is_like(own, language):
            if own and any(any(_translations(message)) for message in self._messages):
                cause = f"its translations are in {own}, not {language}. Start from its template."
                raise self._text.fault(self._header.line if self._header else 1, cause)
            fields["Language"] = language.replace("-", "_")
        has_plurals = any(
            "msgid_plural" in m.fields and any(_translations(m)) for m in self._messages
        )
        if not plural_rule(stated.get("Plural-Forms", "")) or (fields and not has_plurals):
            fields["Plural-Forms"] = plural_forms(language)
        return fields

    def _new_header(self, fields: dict[str, str]) -> Iterator[Edit]:
        header = self._header
        content = header.fields.get("msgstr", "") if header else ""
        for name, value in fields.items():
            line = f"{name}: {value}"
            content, found = re.subn(f"(?m)^{name}:.*", line, content)
            content = content if found else f"{content.rstrip()}\n{line}\n".lstrip()
        if not header:
            yield 0, 0, f'msgid ""\n{_field("msgstr", content)}\n\n'
        elif fields and "msgstr" in header.lines:
            yield self._edit(header.lines["msgstr"], _field("msgstr", content))
            if header.flags == ["fuzzy"]:  # As a template's is. msgfmt would warn of it.
                start, end, _ = self._edit(header.lines["#,"], "")
                yield start, end + 1, ""

    def _filled(self, message: Message, translate: Translate) -> Iterator[Edit]:
        fields, sources, recorder = message.fields, self._sources(message), Recorder(translate)
        targets = {key: fields.get(key, "") for key in sources}
        if all(targets.values()) or not fields["msgid"]:
            return
        for key, (source, count) in sources.items():
            if not targets[key]:
                targets[key] = self._translated(source, count, message, recorder)
        targets |= {key: text for key, text in fields.items() if key.startswith("msgstr") and text}
        yield from self._marks(message, recorder.flags)
        old = [lines for key, lines in message.lines.items() if key.startswith("msgstr")]
        new = "\n".join(_field(key, text) for key, text in targets.items())
        yield self._edit(range(old[0].start, old[-1].stop), new)

    def _translated(
        self, source: str, count: int | None, message: Message, translate: Translate
    ) -> str:
        place = f"line {message.line}"
        if new := remembered(source, translate, place):
            return new
        kinds = {flag.removesuffix("-format") for flag in message.flags} & _FORMATS.keys()
        is_icu = icu.CHOICE.search(source) and not kinds
        in_icu = is_icu and icu.translated([source], self._language, translate, place)
        target = in_icu or _format_string(source, count, kinds, translate, place)
        # msgfmt refuses a line break at either end, unless the source has one there.
        target = target if source.startswith("\n") else target.lstrip("\n")
        return target if source.endswith("\n") else target.rstrip("\n")

    def _sources(self, message: Message) -> dict[str, tuple[str, int | None]]:
        """What each msgstr translates, and a count that takes its form."""
        singular, plural = message.fields["msgid"], message.fields.get("msgid_plural")
        if plural is None:
            return {"msgstr": (singular, None)}
        counts = {self._form_of(count): count for count in (0, *reversed(COUNTS[2:]))}
        sources = [(plural, counts.get(form)) for form in range(self._forms)]
        # The form for one may be for 21 too, and then "One file" will not do.
        has_all = len(re.findall("[%{]", singular)) == len(re.findall("[%{]", plural))
        if self._forms > 1 and (has_all or not counts.get(self._form_of(1))):
            sources[self._form_of(1)] = singular, 1
        return {f"msgstr[{form}]": source for form, source in enumerate(sources)}

    def _marks(self, message: Message, flags: list[str]) -> Iterator[Edit]:
        """The translator's comments come first, and the previous source (#|) after the flags."""
        starts, top = self._text.starts, message.line - 1
        while top and self._lines[top - 1].startswith("#|"):
            top -= 1
        below_flags = top
        while top and re.match(r"#[.:,]", self._lines[top - 1]):
            top -= 1
        if flags:
            yield starts[top], starts[top], f"# nmt: {reason(flags)}\n"
        if "#," not in message.lines:
            yield starts[below_flags], starts[below_flags], "#, fuzzy\n"
        elif "fuzzy" not in message.flags:
            line = message.lines["#,"]
            yield self._edit(line, self._lines[line.start].replace("#,", "#, fuzzy,", 1))

    def _edit(self, lines: range, new: str) -> Edit:
        return self._text.starts[lines.start], self._text.starts[lines.stop] - 1, new


def _translations(message: Message) -> Iterator[str]:
    return (text for key, text in message.fields.items() if key.startswith("msgstr"))


def _format_string(
    source: str, count: int | None, kinds: set[str], translate: Translate, place: str
) -> str:
    """The translation of a message whose flags name these kinds of format string, if any."""
    doubled = "".join(_FORMATS[kind][1] for kind in kinds)
    literals = [2 * character for character in doubled]
    patterns = [*map(re.escape, literals), *(_FORMATS[kind][0] for kind in kinds)]
    bare, mark = _without_accelerator(source)
    pieces = [
        piece.text[0] if isinstance(piece, Code) and piece.text in literals else piece
        for piece in message_pieces(bare, "|".join(patterns))
    ]
    segment = translate(_with_sample(pieces, count), place)
    if not segment.changed:
        return source
    target = mark(in_order(segment, can_number=bool(kinds) and kinds <= _NUMBERED))
    doubling = str.maketrans(dict(zip(doubled, literals, strict=True)))
    return written(target, lambda text: text.translate(doubling))


def _with_sample(pieces: list[Piece], count: int | None) -> list[Piece]:
    """The count is the only placeholder, or the only one that looks like a number."""
    words = [piece for piece in pieces if isinstance(piece, Code) and piece.role is Role.WORD]
    counts = [code for code in words if re.search("count|num|[diu]$", code.text)] or words
    if len(counts) != 1:
        return pieces
    return [counts[0]._replace(sample=count) if piece is counts[0] else piece for piece in pieces]


def _without_accelerator(source: str) -> tuple[str, Callable[[list[Piece]], list[Piece]]]:
    """A menu's _File or E&xit without its mark, and what puts the mark into a translation."""
    found = _ACCELERATOR.search(source)
    if not found or source.count(found[1]) > 1 or len(source.split()) > _LABEL_WORDS:
        return source, list

    def mark(pieces: list[Piece]) -> list[Piece]:
        for letter in (re.escape(source[found.end()]), "[a-z]"):
            for index, piece in enumerate(pieces):
                if isinstance(piece, str) and (at := re.search(letter, piece, re.IGNORECASE)):
                    marked = piece[: at.start()] + found[1] + piece[at.start() :]
                    return [*pieces[:index], marked, *pieces[index + 1 :]]
        end = len(pieces) - source.endswith("\n")  # Japanese menus add the letter.
        return [*pieces[:end], f"({found[1]}{source[found.end()].upper()})", *pieces[end:]]

    return source.replace(found[1], ""), mark


def _field(keyword: str, text: str) -> str:
    lines = [line.translate(_ESCAPES) for line in re.findall(r".*\n|.+", text)]
    lines = lines if len(lines) == 1 else ["", *lines]
    return f"{keyword} " + "\n".join(f'"{line}"' for line in lines)
