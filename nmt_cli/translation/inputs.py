"""Checking the lines that a caller passes, so that an error names its line."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from numbers import Integral
from threading import Event
from typing import TypeVar

from nmt_cli.errors import LineError, NmtError, option
from nmt_cli.search.request import check_wanted
from nmt_cli.text.normalization import check_unicode, normalize
from nmt_cli.translation.pipeline import Pipeline
from nmt_cli.translation.source.parts import Line

MAX_PREFIX = 10_000  # Characters.

Item = TypeVar("Item")


def prepare_lines(
    pipeline: Pipeline,
    lines: Iterable[str],
    prefixes: Iterable[str | None] | None,
    numbers: Iterable[int],
) -> list[Line]:
    typed = []
    if prefixes is not None:
        lines = list(iterate(lines))
        typed = each_line(_normalized_prefix, (prefix or "" for prefix in iterate(prefixes)))
        if len(typed) != len(lines):
            raise NmtError(f"There are {len(lines)} lines but {len(typed)} prefixes.")
        if any(typed) and pipeline.options.markup != "none":
            raise NmtError(f"A prefix is plain text, so it cannot go with {option('markup')}.")
    remaining, prepare = iter(typed), pipeline.preparer.from_line
    cancel = pipeline.searcher.cancel
    prepared = each_line(lambda text: prepare(text, next(remaining, "")), lines, cancel)
    for line, number in zip(prepared, chain(numbers, [None]), strict=False):
        if not isinstance(number, Integral) or int(number) < 0:
            raise NmtError("line_numbers must have a whole number, from 0 up, for each line.")
        line.number = int(number)
    return prepared


def each_line(
    work: Callable[[str], Item], lines: Iterable[str], cancel: Event | None = None
) -> list[Item]:
    results = []
    for index, line in enumerate(iterate(lines)):
        check_wanted(cancel)
        try:
            if not isinstance(line, str):
                raise NmtError(f"a line must be a string, not {type(line).__name__}.")
            check_unicode(line)
            results.append(work(line))
        except NmtError as error:
            raise LineError(index, str(error)) from error
    return results


def iterate(lines: Iterable[Item]) -> Iterator[Item]:
    if isinstance(lines, str):
        raise NmtError("Pass a list of lines, not one string: [text].")
    try:
        return iter(lines)
    except TypeError:
        raise NmtError(f"Pass an iterable of lines, not {type(lines).__name__}.") from None


def _normalized_prefix(prefix: str) -> str:
    """A space at the end stays, as it says that the last word is whole."""
    if len(prefix) > MAX_PREFIX:
        raise NmtError(f"a prefix may have {MAX_PREFIX:,} characters.")
    text = normalize(prefix)
    return text + " " if text and prefix[-1].isspace() else text
