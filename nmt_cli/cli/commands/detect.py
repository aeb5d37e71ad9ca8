import sys
from pathlib import Path

import click

from nmt_cli.cli import options, streams
from nmt_cli.cli.views.display import Display, json_line
from nmt_cli.corpus.reading.monolingual import raw_blocks
from nmt_cli.errors import NmtError

_UNDETERMINED = "und"  # This is the standard's code for an unknown language.


@click.command()
@click.argument("input", type=options.PATH, default="-")
@click.option(
    "--among", metavar="A,B,...", help="Prefer these languages. Others can still be detected."
)
@options.output_format
@options.encoding
def detect(input: Path, among: str | None, output_format: str, encoding: str) -> None:
    """Print the language of each line of INPUT, or of standard input, and a confidence.

    The confidence is the chance, from 0 to 1, that the language is right. und means unknown.
    """
    options.import_numpy()
    from nmt_cli.text.detection import Detector

    preferred = [code.strip() for code in among.split(",")] if among else []
    detector = Detector(preferred)
    for code in preferred:
        if not detector.knows(code):
            known = " ".join(sorted(detector.languages))
            raise NmtError(f"--among takes languages that can be detected, not {code!r}: {known}.")
    with Display() as display:
        streams.warn_of_unused_input(display, input=input)
    for block in raw_blocks(input, encoding):
        for language, confidence in map(detector.detect, block):
            if output_format == "jsonl":
                print(json_line({"language": language, "confidence": round(confidence, 4)}))
            else:
                print(f"{language or _UNDETERMINED}\t{confidence:.2f}")
        sys.stdout.flush()
