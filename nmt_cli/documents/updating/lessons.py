"""Collecting from an output's record what people have translated or corrected."""

import re
from collections import Counter
from collections.abc import Container, Iterator

from nmt_cli.documents.formats.messages.icu import CHOICE
from nmt_cli.documents.formats.plurals import CATEGORIES
from nmt_cli.documents.segments import Lesson
from nmt_cli.documents.updating.record import Entry, Output, corrected_source

_UNCONFIRMED = {"fuzzy", "source_changed"}  # A translation with such a flag may be wrong.
_PLURAL_KEY = re.compile(rf"[\W_](?:{'|'.join(CATEGORIES)})\W*$")


def lessons_of(output: Output, unfinished: Container[str] = ()) -> Iterator[Lesson]:
    """`unfinished` has the identities of the units that are marked as untranslated."""
    uses = Counter(entry.source for entry in output.entries)
    has_contexts = output.source.lower().endswith((".po", ".pot"))
    for sentence in _sentences(output.entries):
        if any(entry.is_persons for entry in sentence):
            # A programmer gives one source several contexts because it needs several translations.
            is_for_context = has_contexts and uses[sentence[0].source] > 1
            if not is_for_context and sentence[0].identity not in unfinished:
                yield from _lessons(sentence, is_current=True)
    for former in output.formers:
        if not former.settled and former.entry.source not in uses:
            yield from _lessons([former.entry], is_current=False)


def is_plural_form(key: str) -> bool:
    """Tell whether a key names a plural form, whose wording fits no other count."""
    return bool(_PLURAL_KEY.search(key))


def _sentences(entries: list[Entry]) -> list[list[Entry]]:
    """Group the entries that are translated together, as several cues may be."""
    sentences = list[list[Entry]]()
    for entry in entries:
        if not (entry.continues and sentences):
            sentences.append([])
        sentences[-1].append(entry)
    return sentences


def _lessons(sentence: list[Entry], is_current: bool) -> Iterator[Lesson]:
    first = sentence[0]
    if is_plural_form(first.key):
        return
    if pairs := first.corrected | first.corrections:
        has_icu_plural = any(head[2] != "select" for head in CHOICE.finditer(first.source))
        for key, target in pairs.items():
            has_count = key != corrected_source(key)
            if not (has_count or has_icu_plural):  # A plural form's wording fits no other count.
                yield Lesson(key, target, is_current)
    elif all(_UNCONFIRMED.isdisjoint(doubt.flags) for doubt in first.doubts):
        source = " ".join(entry.source for entry in sentence)
        target = " ".join(entry.translation for entry in sentence)
        yield Lesson(source, target, is_current)
