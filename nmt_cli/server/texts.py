"""Translating the texts or the file of a request. Line breaks and indentation stay."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from nmt_cli.documents.formats import open_document
from nmt_cli.documents.segments import Source
from nmt_cli.documents.translating import Translations
from nmt_cli.errors import NmtError
from nmt_cli.server import limits
from nmt_cli.server.models import Model
from nmt_cli.server.schema import Sentence, TextRequest
from nmt_cli.text import markup
from nmt_cli.text.words import Range
from nmt_cli.translation.results import Translation
from nmt_cli.translation.source.spans import find_spans
from nmt_cli.translation.source.splitting import gap_after, split_sentences

_LINE = re.compile(r"\S(?:[^\n\r\v\f\x85\u2028\u2029]*\S)?")


class Translated(NamedTuple):
    text: str
    alternatives: list[str]
    sentences: list[Sentence]


def translate_documents(
    model: Model, sources: list[Source], keywords: dict[str, Any]
) -> list[bytes]:
    documents = list(map(open_document, sources))
    translations = Translations(model.translator, keywords)
    for document in documents:
        document.write(translations.ask)
    _check_size([line.text for line in translations.pending], model.source)
    translations.run()
    return [document.write(translations.get) for document in documents]


def translate_html(model: Model, texts: list[str], keywords: dict[str, Any]) -> list[Translated]:
    """Each as a document. A byte-order mark overrules any charset that it declares."""
    sources = [Source(Path("q.html"), text.encode("utf-8-sig"), model.langs) for text in texts]
    contents = translate_documents(model, sources, keywords)
    return [Translated(content.decode("utf-8-sig"), [], []) for content in contents]


def translate_plain(model: Model, asked: TextRequest, keywords: dict[str, Any]) -> list[Translated]:
    """All in one call, so that they share batches."""
    texts = asked.texts
    pieces = [list(_pieces(text, model.source, asked.wants_sentences)) for text in texts]
    lines = [text[a:b] for text, own in zip(texts, pieces, strict=True) for a, b in own]
    _check_size(lines, model.source, nbest := 1 + asked.alternatives)
    keywords = keywords | {"beam": max(keywords["beam"], nbest), "alignment": asked.alignment}
    results = iter(model.translator.translate(lines, nbest=nbest, split_sentences=True, **keywords))
    return [
        _assembled(text, own, list(islice(results, len(own))), asked.alternatives)
        for text, own in zip(texts, pieces, strict=True)
    ]


def _check_size(lines: list[str], language: str, nbest: int = 1) -> None:
    """A body's size says little of the memory that it needs: a sentence may be one letter."""
    if sum(map(len, lines)) > limits.FILE_CHARACTERS:
        most = f"{limits.FILE_CHARACTERS:,} characters"
        raise NmtError(f"The text to translate is over the limit of {most}. Split it.")
    if nbest * sum(len(split_sentences(line, language)) for line in lines) > limits.SENTENCES:
        most = f"{limits.SENTENCES:,} sentences{', with their alternatives' * (nbest > 1)}"
        raise NmtError(f"The text to translate is over the limit of {most}. Split it.")


def _pieces(text: str, language: str, by_sentence: bool) -> Iterator[Range]:
    """What the translator takes as lines. It finds sentences too, but reports on whole lines."""
    for line in _LINE.finditer(text):
        cuts = _sentence_starts(line[0], language) if by_sentence else []
        for start, end in pairwise([0, *cuts, len(line[0])]):
            yield line.start() + start, line.start() + start + len(line[0][start:end].rstrip())


def _sentence_starts(line: str, language: str) -> Iterator[int]:
    """After the first, and not inside a protected span or a pair of tags."""
    inside, at = bytearray(len(line)), 0
    tags = [(tag.start, tag.end) for tag in markup.nested(set(markup.parse(line, "none").tags))]
    for start, end in find_spans(line, ()) + tags:
        inside[start + 1 : end] = b"\1" * (end - start - 1)
    for sentence in split_sentences(line, language):
        if (start := line.find(sentence, at)) >= 0:
            at = start + len(sentence)
            if start and not inside[start]:
                yield start


def _assembled(
    text: str, pieces: list[Range], results: list[Translation], alternatives: int
) -> Translated:
    """The nth alternative joins the nth of each piece, or its best if it has no nth."""
    versions, sentences, length, done = [list[str]() for _ in range(1 + alternatives)], [], 0, 0
    for (start, end), result in zip(pieces, results, strict=True):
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
