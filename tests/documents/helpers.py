"""Translators that need no model, and the sample documents."""

import re
from pathlib import Path

from nmt_cli import Hypothesis, Translation
from nmt_cli.documents.formats import open_document
from nmt_cli.documents.segments import Source
from nmt_cli.documents.translating import Translations
from nmt_cli.subwords.directions import Direction
from nmt_cli.text.languages import UNNAMED, Languages

SAMPLES = Path(__file__).parent / "samples"


class Fake:
    """Translates by a function, or by a table. What the table lacks comes back as it is."""

    def __init__(self, table=None, langs="en-de", flags=None):
        self.table, self.flags, self.calls = table or {}, flags or {}, []
        self.languages = Languages.parse(langs) if langs else UNNAMED

    @property
    def asked(self):
        return [line for lines in self.calls for line in lines]

    def direction(self, langs=None):
        return Direction(self.languages)

    def translate(self, lines, *, markup, split_sentences, **keywords):
        self.calls.append(lines)
        look_up = self.table if callable(self.table) else lambda line, _: self.table.get(line, line)
        best = [Hypothesis(look_up(line, markup), -len(line) / 100, 1, 0.0) for line in lines]
        flags = [self.flags.get(line, []) for line in lines]
        return [Translation(a, [b], flags=c) for a, b, c in zip(lines, best, flags, strict=True)]


def shout(line, markup):
    """Capitals show what has been translated. Tags, entities and placeholders stay."""
    kept = r"(<ph.*?</ph>|<[^>]*>|&\w+;|\{\w+\})"
    return "".join(part if n % 2 else part.upper() for n, part in enumerate(re.split(kept, line)))


def saying(text):
    """Writes `text` before, and after, every line."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return lambda line, markup: "{0} {1} {0}".format(escaped if markup == "xml" else text, line)


def translate_content(translator, name, content, encoding="utf-8"):
    document = open_document(Source(Path(name), content, translator.languages, encoding))
    translations = Translations(translator, {})
    document.write(translations.ask)
    translations.run()
    return document.write(translations.get)


def translated(name, content=None, table=shout, langs="en-de", flags=None):
    """Of a sample, or of `content`. Text gives text."""
    content = (SAMPLES / name).read_text(encoding="utf-8") if content is None else content
    given = content.encode() if isinstance(content, str) else content
    result = translate_content(Fake(table, langs, flags), name, given)
    return result.decode() if isinstance(content, str) else result
