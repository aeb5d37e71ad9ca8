"""Turns approved pairs into the entries of an index, each with its key."""

import re
import unicodedata
from collections.abc import Iterator

from nmt_cli.corpus.locate import Located
from nmt_cli.corpus.reading.bilingual import read_written_pairs
from nmt_cli.memory.fitting import exact_key
from nmt_cli.memory.index import Entry
from nmt_cli.memory.inline import bare_text
from nmt_cli.text.languages import Languages, base_code

_SENTENCE_END = re.compile(r"[.!?؟।]\W* \S|[。！？]\w")  # Most texts have none before their end.


def read_entries(corpora: list[Located], encoding: str) -> Iterator[tuple[str, Entry]]:
    for corpus, languages, _ in corpora:
        for _line, source, target, context, counts in read_written_pairs(corpus, encoding):
            yield from entries_of(Entry(source, target, context, counts), languages)


def entries_of(pair: Entry, languages: Languages) -> Iterator[tuple[str, Entry]]:
    """Yield a pair with text on both sides, and its sentences if both sides have equally many."""
    source, target = (unicodedata.normalize("NFC", side).strip() for side in pair[:2])
    bare_source, bare_target = bare_text(source), bare_text(target)
    if not (bare_source and bare_target):
        return
    yield exact_key(bare_source), pair._replace(source=source, target=target)
    if _SENTENCE_END.search(bare_source):
        sources = _sentences(bare_source, languages.source)
        targets = _sentences(bare_target, languages.target)
        if len(sources) == len(targets) > 1:
            for one, other in zip(sources, targets, strict=True):
                yield exact_key(one), Entry(one, other, is_exact=False)


def _sentences(text: str, language: str) -> list[str]:
    import sentencex

    return list(filter(None, map(str.strip, sentencex.segment(base_code(language), text))))
