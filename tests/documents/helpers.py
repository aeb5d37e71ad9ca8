"""Translators that need no model, and the sample documents."""

import html
import re
from pathlib import Path

from nmt_cli.documents.formats import open_document
from nmt_cli.documents.segments import Source
from nmt_cli.documents.translating import Translations
from nmt_cli.subwords.directions import Direction
from nmt_cli.text.languages import UNNAMED, Languages
from nmt_cli.text.pieces import SEPARATORS, Role, partners, written
from nmt_cli.translation.pipeline import TranslatedPieces

SAMPLES = Path(__file__).parent / "samples"


class Fake:
    """Translates by a function, or by a table. What the table lacks comes back as it is."""

    identity = "fake"

    def __init__(self, table=None, langs="en-de", flags=None):
        self.table, self.flags, self.calls = table or {}, flags or {}, []
        self.languages = Languages.parse(langs) if langs else UNNAMED

    @property
    def asked(self):
        return [line for lines in self.calls for line in lines]

    def direction(self, langs=None):
        return Direction(self.languages)

    def translate_pieces(self, passages, **keywords):
        self.calls.append([_spelled(pieces) for pieces in passages])
        return list(map(self._translated, passages, self.calls[-1]))

    def _translated(self, pieces, line):
        markup = "xml" if len(pieces) > 1 else "none"
        text = self.table(line, markup) if callable(self.table) else self.table.get(line, line)
        answer = list(_read(text, pieces)) if markup == "xml" else [text]
        return TranslatedPieces(answer, self.flags.get(line, []), -len(line) / 100, 1)


def _spelled(pieces):
    """Tables and functions see the codes as XLIFF's tags, and a sample count in <n>."""
    return pieces[0] if len(pieces) == 1 else "".join(_spellings(pieces))


def _spellings(pieces):
    paired = partners(pieces)
    for index, piece in enumerate(pieces):
        if isinstance(piece, str) or piece.role is Role.CHARACTER:
            yield html.escape(written([piece]), False)
        elif piece.name == "sample":
            yield "<n>" if piece.role is Role.OPENS else "</n>"
        elif index in paired:
            yield f'<g id="{piece.text}">' if piece.role is Role.OPENS else "</g>"
        elif piece.role in SEPARATORS:
            yield f'<br id="{piece.text}"/>'
        else:
            yield '<{0} id="{1}"></{0}>'.format(
                "ph" if piece.role is Role.WORD else "x", piece.text
            )


def _read(text, pieces):
    indices = {tag: index for index, tag in enumerate(_spellings(pieces))}
    paired, opened = partners(pieces), []
    for n, part in enumerate(re.split("(<[^>]*>(?:</(?:ph|x)>)?)", text)):
        if n % 2 == 0:
            yield html.unescape(part)
        elif part == "</g>":
            yield pieces[paired[opened.pop()]]
        else:
            opened += [indices[part]] if part.startswith("<g") else []
            yield pieces[indices[part]]


def shout(line, markup):
    """Capitals show what has been translated. Tags, entities and placeholders stay."""
    kept = r"(<ph.*?</ph>|<[^>]*>|&\w+;|\{\w+\})"
    return "".join(part if n % 2 else part.upper() for n, part in enumerate(re.split(kept, line)))


def numbered(line, markup):
    """End each translation with the count that the model has seen."""
    return shout(line, markup) + "".join(f"/{n}" for n in re.findall(r"<n>(\d+)", line))


def saying(text):
    """Writes `text` before, and after, every line."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return lambda line, markup: "{0} {1} {0}".format(escaped if markup == "xml" else text, line)


def translate_content(translator, name, content, encoding="utf-8"):
    document = open_document(Source(Path(name), content, translator.languages, encoding))
    translations = Translations(lambda: translator, translator.languages, {})
    document.translated(translations.ask)
    translations.run()
    return document.translated(translations.get)


def translated(name, content=None, table=shout, langs="en-de", flags=None):
    """Of a sample, or of `content`. Text gives text."""
    content = (SAMPLES / name).read_text(encoding="utf-8") if content is None else content
    given = content.encode() if isinstance(content, str) else content
    result = translate_content(Fake(table, langs, flags), name, given)
    return result.decode() if isinstance(content, str) else result
