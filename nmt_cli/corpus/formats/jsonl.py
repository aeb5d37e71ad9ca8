"""Reads JSON lines: Hugging Face's `translation` objects, or flat keys."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nmt_cli.corpus.formats import LabelledTexts
from nmt_cli.text.lines import error_at

_NO_OBJECT = (
    "this is not a JSON object ({}). Put one whole object on each line; jq -c '.[]' does that to "
    "an array."
)
# Numbers keep their spelling. NaN, which Python writes for a missing cell, becomes None.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def read_objects(path: Path, lines: Iterator[str]) -> Iterator[LabelledTexts]:
    for number, line in enumerate(lines, 1):
        if not (line := line.strip()):
            continue
        try:
            fields = _DECODER.decode(line)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise error_at(path, number, _NO_OBJECT.format(cause)) from error
        if not isinstance(fields, dict):
            raise error_at(path, number, _NO_OBJECT.format("it does not start with {"))
        yield LabelledTexts(number, texts_in(fields))


def texts_in(fields: dict[str, Any]) -> dict[str, Any]:
    """Unwrap Hugging Face's `Translation` and `TranslationVariableLanguages` features."""
    inner = fields.get("translation")
    if not isinstance(inner, dict):
        return fields
    languages, texts = inner.get("language"), inner.get("translation")
    if isinstance(languages, list) and isinstance(texts, list) and len(languages) == len(texts):
        by_language: dict[str, Any] = {}
        for language, text in zip(languages, texts, strict=True):
            by_language.setdefault(str(language), text)
        return by_language
    return inner
