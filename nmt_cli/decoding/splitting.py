"""Cutting a line that is too long for the model into parts that are not."""

import re
from collections.abc import Callable, Iterator

_SENTENCE_END = re.compile(r"(?<=[.!?…।؟]) |(?<=[。！？]) ?")


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Cut at sentence ends, then between words, and inside a word only if nothing else is left."""
    if fits(text):
        return [text]
    sentences = filter(None, _SENTENCE_END.split(text))
    return [part for sentence in sentences for part in _halve(sentence, fits)]


def _halve(text: str, fits: Callable[[str], bool]) -> Iterator[str]:
    if len(text) == 1 or fits(text):
        yield text
        return
    middle = len(text) // 2
    spaces = [at for at in (text.rfind(" ", 0, middle), text.find(" ", middle)) if at > 0]
    cut = min(spaces, key=lambda at: abs(at - middle), default=middle)
    yield from _halve(text[:cut], fits)
    yield from _halve(text[cut:].lstrip(" "), fits)
