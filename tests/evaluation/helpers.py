import json
from pathlib import Path

from tests.helpers import nmt


def write(name, *lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def scored(*arguments):
    """The JSON object of each system."""
    output = nmt("bleu", *arguments, "--format", "jsonl").stdout
    return [json.loads(line) for line in output.splitlines()]
