"""Cutting a line into sentences, and those into parts that fit the model. Then joining them."""

from collections.abc import Callable, Iterator

from nmt_cli.text.languages import base_code


def split_sentences(text: str, language: str) -> list[str]:
    """A language that sentencex does not know gets its rules for English."""
    import sentencex

    sentences = sentencex.segment(base_code(language), text)
    return [stripped for sentence in sentences if (stripped := sentence.strip())]


def split_to_fit(text: str, fits: Callable[[str], bool], language: str = "en") -> list[str]:
    """Cut at sentence ends, then between words, and inside a word only if nothing else is left."""
    if fits(text):
        return [text]
    return [part for sentence in split_sentences(text, language) for part in _halve(sentence, fits)]


def gap_after(translation: str) -> str:
    """Between the translations of two parts. Chinese and Japanese put no space after a sentence."""
    return "" if translation.rstrip("」』”’）").endswith(tuple("。！？")) else " "


def _halve(text: str, fits: Callable[[str], bool]) -> Iterator[str]:
    if len(text) == 1 or fits(text):
        yield text
        return
    middle = len(text) // 2
    spaces = [at for at in (text.rfind(" ", 0, middle), text.find(" ", middle)) if at > 0]
    cut = min(spaces, key=lambda at: abs(at - middle), default=middle)
    yield from _halve(text[:cut], fits)
    yield from _halve(text[cut:].lstrip(" "), fits)
