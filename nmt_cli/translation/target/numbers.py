"""Telling whether a translation has its source's numbers, in whatever way it writes them."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

from nmt_cli.text.words import pattern

_NUMBER = re.compile(r"\d+(?:(?:[.,:٫٬'’]|(?<!\d{4}) (?=\d{3}\b))\d+)*")
_THOUSANDS = r"(?<=\d)[.,٬'’ ](?=\d{3}(?!\d))"
_HOURS_AND_MINUTES = r"(?<=\b\d\d?) ?(?:h|heures?|Uhr) ?(?=[0-5]\d\b)"
_BARE_FRACTION = r"(?<=^|[ ($€£])(?=\.\d)"
_LARGEST_SPELLED = 20  # Larger numbers are seldom written in words.

# These match at the end of a number.
_RANGE = r"(?: ?(?:[-–]|to|and|or|until) ?\d[\d:.]*)?"
_OTHER_CLOCK = (
    rf"(?i){_RANGE} ?(?:[ap]\.? ?m\b|o['’]clock|tonight|at night|\w+ \w* ?(?:afternoon|evening))"
)
_DECADE = r"(?<=\d0)(?:['’]?s\b|-?er)|(?<=(?i:années|anii|anilor|años|anos|anni|jaren) \d*\d0)"
_SHORT_YEAR = r"(?<=(?:\d{4}[-–/]|\d/\d\d?/|\d\.\d\d?\.|['’])\d\d)"
_ORDINAL = r"(?:st|nd|rd|th|e|ème)\b"
_POWERS = {  # Of ten. The billion of German and French is the English trillion.
    r"(?i:thousand|tausend|mille|mii|k)\b|千": 3,
    r"[万萬만]": 4,
    r"(?i:mil+i?[oó][an]|mio\b)": 6,
    r"[亿億억]": 8,
    r"billion\b|bn\b|(?i:mil+iard|mrd\b)": 9,
    r"(?i:trillion\b)|Billionen|billions\b": 12,
}
_TO_METRIC = {
    "miles?|mph": 1.609,
    "yards?": 0.914,
    "feet|foot|ft": 0.305,
    "inch|inches": 2.54,
    "pounds?|lbs?": 0.454,
}
_ROUNDING = 0.04  # A converted measure may be off by this share.


class Number(NamedTuple):
    value: Decimal  # 3,400.5 and 3.400,5 have the same one.
    readings: list[set[Decimal]]  # A text has the number if it has all the values of a reading.
    power: int  # It is 6 for "3 million", and 0 if no such word follows.
    may_be_spelled: bool
    metric: float | None  # It is 15.25 for "50 feet".

    def converts_to(self, other: "Number") -> bool:
        return bool(self.metric and math.isclose(self.metric, other.value, rel_tol=_ROUNDING))


def changes_a_number(source: str, text: str) -> bool:
    """A small number may be spelled out on either side, and a repeated one given once."""
    given, written = _numbers(source), _numbers(text)
    lost = [a for a in _lacking(given, written) if not any(map(a.converts_to, written))]
    new = [b for b in _lacking(written, given) if not any(a.converts_to(b) for a in given)]
    if (lost and new) or not all(number.may_be_spelled for number in lost):
        return True
    for number in given:
        powers = {other.power for other in written if other.value == number.value}
        if number.power and powers and powers.isdisjoint({0, number.power}):
            return True
    return False


def _lacking(wanted: list[Number], found: list[Number]) -> list[Number]:
    values = {value for number in found for reading in number.readings for value in reading}
    return [number for number in wanted if not any(map(values.issuperset, number.readings))]


def _numbers(text: str) -> list[Number]:
    text = pattern(_HOURS_AND_MINUTES).sub(":", text)
    text = pattern(_BARE_FRACTION).sub("0", text)
    numbers = list[Number]()
    for match in _NUMBER.finditer(text):
        parts = _parts(match[0])
        if len(parts) <= 2:
            numbers.append(_number(parts, text, *match.span()))
        else:  # Each part of a date or a version is a number of its own.
            numbers += (_number([part], "", 0, 0) for part in parts[:-1])
            numbers.append(_number(parts[-1:], text, *match.span()))
    return numbers


def _parts(number: str) -> list[str]:
    """Cut a number at each mark that does not group thousands."""
    bare = pattern(_THOUSANDS).sub("", number)
    # One mark cannot both group thousands and start a fraction, as in 3.400.5.
    if bare.isdigit() or len(set(re.findall(r"\D", number))) > 1:
        number = bare
    return re.split(r"\D", number)


def _number(parts: list[str], text: str, start: int, end: int) -> Number:
    """Read the number with these parts, by what stands around its range in the text."""

    def is_at_end(source: str) -> bool:
        return bool(pattern(source).match(text, end))

    number = Decimal(".".join(parts))
    values = [number]
    if number < 13 and is_at_end(_OTHER_CLOCK):
        is_morning = is_at_end(rf"(?i){_RANGE} ?a\.? ?m")
        values.append(number % 12 if is_morning else number % 12 + 12)
    is_decade = is_at_end(_DECADE)
    if is_decade and 1900 <= number < 2100:
        values.append(number % 100)
    if is_at_end(_SHORT_YEAR):
        values += [1900 + number, 2000 + number]
    power = next((n for word, n in _POWERS.items() if is_at_end(f"[ -]?(?:de )?(?:{word})")), 0)
    if power:
        values.append(number.scaleb(power))
    readings = [{value} for value in values]
    if ":" in text[start:end] or is_at_end(r"(?<=\d\.\d\d?)\."):  # The score 2:1, or 24.12.
        readings.append(set(map(Decimal, parts)))
    is_small = number <= _LARGEST_SPELLED and number == int(number)
    may_be_spelled = is_small or is_decade or is_at_end(_ORDINAL)
    units = (unit for unit in _TO_METRIC if is_at_end(rf"(?: \w+illion)?[ -]?(?:{unit})\b"))
    metric = next((float(number) * _TO_METRIC[unit] for unit in units), None)
    return Number(number, readings, power, may_be_spelled, metric)
