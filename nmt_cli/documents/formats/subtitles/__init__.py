"""SRT and WebVTT. A sentence is translated whole, shared out among its cues, and wrapped."""

import html
import re
from functools import partial

from nmt_cli.documents.formats.subtitles import layout
from nmt_cli.documents.formats.subtitles.cues import Phrase, Speech, read_speeches
from nmt_cli.documents.formats.templates import defused
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text, spliced
from nmt_cli.documents.units import SplicedDocument, running_text
from nmt_cli.text.pieces import Code, Piece, written

_MOST_SPEECHES = 24  # An update keeps or retranslates a group of at most this many speeches.

Sentence = list[Phrase]


class Document(SplicedDocument):
    """Each speech is a unit, so that cues may get new times and keep their translations."""

    def __init__(self, source: Source) -> None:
        self._text, self._is_vtt = Text(source), source.path.suffix.lower() == ".vtt"
        super().__init__(self._text)
        groups = list[list[Speech]]()
        for speech in read_speeches(self._text, self._is_vtt):
            if groups and len(groups[-1]) < _MOST_SPEECHES and not _starts_sentence(speech):
                groups[-1].append(speech)
            else:
                groups.append([speech])
        for speeches in groups:
            self._add_group(speeches)

    def _add_group(self, speeches: list[Speech]) -> None:
        """Add speeches that share sentences. The first unit asks for the segments of them all."""
        place, sentences = self._text.place(speeches[0].span[0]), _sentences(speeches)
        texts = (self._text.cut(*phrase.span) for sentence in sentences for phrase in sentence)
        source = " ".join(" ".join(texts).split())
        for index, speech in enumerate(speeches):
            asked = _sentences([speech]) if index else sentences
            translate = partial(self._translated, speech, asked, place)
            key = f"{index + 1} of {len(speeches)}"
            unit = running_text(place, self._text.cut(*speech.span), translate, key)
            self._add(*speech.span, unit._replace(source=source, continues=index > 0))

    def _translated(
        self, speech: Speech, sentences: list[Sentence], place: str, translate: Translate
    ) -> str:
        """Put each phrase's share of its sentence's translation in its place."""
        shares = dict[Phrase, list[layout.Word]]()
        for sentence in sentences:
            source = [piece for phrase in sentence for piece in (" ", *phrase.pieces)][1:]
            if (segment := translate(source, place)).changed:
                parts = layout.shares(defused(segment), [phrase.text for phrase in sentence])
                shares.update(zip(sentence, parts, strict=True))
        start, _ = speech.span
        edits = [
            (phrase.span[0] - start, phrase.span[1] - start, self._lines(phrase, words))
            for phrase in speech.phrases
            if (words := shares.get(phrase.repeats or phrase))
        ]
        return spliced(self._text.cut(*speech.span), edits)

    def _lines(self, phrase: Phrase, words: list[layout.Word]) -> str:
        # Where a line is repeated, it has often lost the tags that timed its words.
        has_codes = any(isinstance(piece, Code) for piece in phrase.pieces)
        texts = list[str]()
        for line in layout.wrapped(words, phrase.indent):
            pieces: list[Piece] = [piece for word in line for piece in word]
            if phrase.repeats and not has_codes:
                pieces = [piece for piece in pieces if isinstance(piece, str)]
            texts.append(re.sub(r" ((?:</\w+>)+)$", r"\1", written(pieces, self._escape).strip()))
        return "\n".join(texts)

    def _escape(self, text: str) -> str:
        if self._is_vtt:
            return html.escape(text, False)
        # SRT has no way to escape these, so they become characters that look like them.
        return re.sub(r"<(?=[/a-zA-Z])", "‹", text.replace("-->", "→").replace("{\\", "{⧵"))


def _starts_sentence(speech: Speech) -> bool:
    """Tell whether a speech's first new phrase is the first of its sentence."""
    first = next((phrase for phrase in speech.phrases if not phrase.repeats), None)
    return first is not None and first.sentence[0] is first


def _sentences(speeches: list[Speech]) -> list[Sentence]:
    """Return the sentences of which these speeches show a part."""
    phrases = (phrase.repeats or phrase for speech in speeches for phrase in speech.phrases)
    return list({phrase.sentence[0]: phrase.sentence for phrase in phrases}.values())
