"""Translates the texts or the file of a request. Line breaks and indentation stay."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from nmt_cli.documents.formats import open_document
from nmt_cli.documents.segments import Source
from nmt_cli.documents.translating import Translations
from nmt_cli.documents.units import Document
from nmt_cli.errors import NmtError
from nmt_cli.server import limits
from nmt_cli.server.cancelling import while_wanted
from nmt_cli.server.models import Model
from nmt_cli.server.schema import Sentence, TextRequest
from nmt_cli.text import markup
from nmt_cli.text.pieces import shown, written
from nmt_cli.text.words import Range
from nmt_cli.translation.results import Translation
from nmt_cli.translation.source.sentences import find_sentences, gap_after, split_sentences

_LINE = re.compile(r"\S(?:[^\n\r\v\f\x85\u2028\u2029]*\S)?")


class Translated(NamedTuple):
    text: str
    alternatives: list[str]
    sentences: list[Sentence]


def translate_documents(
    model: Model, sources: list[Source], keywords: dict[str, Any]
) -> list[bytes]:
    translations = Translations(lambda: model.translator, model.langs, keywords)

    def read() -> list[Document]:
        documents = list(map(open_document, sources))
        for document in documents:
            document.translated(translations.ask)
        _check_size([shown(pieces) for pieces in translations.pending], model.source)
        return documents

    cancel = keywords["cancel"]
    documents = while_wanted(read, cancel)
    translations.run()
    return while_wanted(lambda: [each.translated(translations.get) for each in documents], cancel)


def translate_html(model: Model, texts: list[str], keywords: dict[str, Any]) -> list[Translated]:
    """Translate each text as a document. The byte-order mark overrules a declared charset."""
    sources = [Source(Path("q.html"), text.encode("utf-8-sig"), model.langs) for text in texts]
    contents = translate_documents(model, sources, keywords)
    return [Translated(content.decode("utf-8-sig"), [], []) for content in contents]


def translate_plain(model: Model, asked: TextRequest, keywords: dict[str, Any]) -> list[Translated]:
    """Translate all texts in one call, so that they share batches."""
    texts = asked.texts
    ranges = [list(_ranges(text, model.source, asked.wants_sentences)) for text in texts]
    lines = [text[a:b] for text, own in zip(texts, ranges, strict=True) for a, b in own]
    _check_size(lines, model.source, nbest := 1 + asked.alternatives)
    keywords = keywords | {"beam": max(keywords["beam"], nbest), "alignment": asked.alignment}
    results = iter(model.translator.translate(lines, nbest=nbest, split_sentences=True, **keywords))
    return [
        _assembled(text, own, list(islice(results, len(own))), asked.alternatives)
        for text, own in zip(texts, ranges, strict=True)
    ]


def _check_size(lines: list[str], language: str, nbest: int = 1) -> None:
    """A body's size says little of the memory that it needs: a sentence may be one letter."""
    if sum(map(len, lines)) > limits.FILE_CHARACTERS:
        most = f"{limits.FILE_CHARACTERS:,} characters"
        raise NmtError(f"The text to translate is over the limit of {most}. Split it.")
    if nbest * sum(len(find_sentences(line, language)) for line in lines) > limits.SENTENCES:
        most = f"{limits.SENTENCES:,} sentences{', with their alternatives' * (nbest > 1)}"
        raise NmtError(f"The text to translate is over the limit of {most}. Split it.")


def _ranges(text: str, language: str, by_sentence: bool) -> Iterator[Range]:
    """Find the lines or the sentences. The reply has flags and an alignment for each of them."""
    for line in _LINE.finditer(text):
        pieces, start = markup.read(line[0], "none"), line.start()
        for own in map(written, split_sentences(pieces, language) if by_sentence else [pieces]):
            yield start + len(own) - len(own.lstrip()), start + len(own.rstrip())
            start += len(own)


def _assembled(
    text: str, ranges: list[Range], results: list[Translation], alternatives: int
) -> Translated:
    """The nth alternative joins the nth of each range, or its best if it has no nth."""
    versions, sentences, length, done = [list[str]() for _ in range(1 + alternatives)], [], 0, 0
    for (start, end), result in zip(ranges, results, strict=True):
        best, *others = choices = list(dict.fromkeys(h.text for h in result.hypotheses))
        gap = text[done:start]
        if done and not gap.strip(" "):  # Between two sentences, it depends on the script.
            gap = gap_after(versions[0][-1]) and (gap or " ")
        for n, version in enumerate(versions):
            version += gap, choices[n] if n < len(choices) else best
        target = length + len(gap), length + len(gap) + len(best)
        links = result.hypotheses[0].alignment
        sentences.append(Sentence((start, end), target, result.flags, others, links))
        length, done = target[1], end
    whole, *rest = dict.fromkeys("".join(version) + text[done:] for version in versions)
    return Translated(whole, rest, sentences)
