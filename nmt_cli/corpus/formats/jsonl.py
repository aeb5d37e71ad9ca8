"""JSON lines: Hugging Face's `translation` objects, or flat keys."""

import json
from collections.abc import Iterator
from pathlib import Path

from nmt_cli.corpus.formats.labels import OneFile, Request
from nmt_cli.corpus.formats.records import Record, open_records
from nmt_cli.errors import NmtError
from nmt_cli.text.lines import name_of

SUFFIXES = (".jsonl", ".ndjson", ".json")

# A number is a text as it was spelled, and NaN is what Python writes for a missing cell.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def open_jsonl(path: Path, lines: Iterator[str], request: Request) -> OneFile:
    return open_records(path, _records(path, lines), request)


def _records(path: Path, lines: Iterator[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if not (line := line.strip()):
            continue
        try:
            record = _DECODER.decode(line)
        except (json.JSONDecodeError, RecursionError) as error:
            raise _no_object(path, number, getattr(error, "msg", "nested too deeply")) from error
        if not isinstance(record, dict):
            raise _no_object(path, number, "it does not start with {")
        inner = record.get("translation")
        yield number, inner if isinstance(inner, dict) else record


def _no_object(path: Path, line: int, cause: str) -> NmtError:
    return NmtError(
        f"{name_of(path)}, line {line}: this is no JSON object ({cause}). Put one whole object "
        "on each line; jq -c '.[]' does that to an array."
    )
