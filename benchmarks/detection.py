"""Measure language detection on files that have a language code, a tab and a text in each line.

python benchmarks/detection.py chat.tsv ntrex.tsv.xz --among en,de,fr,ko,nl,pt

The constants were tuned on the odd lines, so each half has its own row.
"""

import argparse
import lzma
import time
from pathlib import Path
from statistics import fmean

from nmt_cli.text.detection import Detector
from nmt_cli.text.languages import likeness

SURE = 0.9


def read(path):
    content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    rows = (line.split("\t", 1) for line in content.decode().split("\n") if line)
    return [(code.partition("-")[0], text) for code, text in rows]


def measure(detector, rows, among):
    start = time.process_time()
    found = [detector.detect(text) for _, text in rows]
    milliseconds = 1000 * (time.process_time() - start) / len(rows)
    right, longer, sure, told = [], [], [], []
    for (code, text), (language, confidence) in zip(rows, found, strict=True):
        is_right = bool(language and likeness(language, code))
        right.append(is_right)
        if len(text.split()) >= 3:
            longer.append(is_right)
        if confidence >= SURE:
            sure.append(is_right)
        if among and not any(likeness(code, each) for each in among):
            told.append(language not in among)
    figures = (
        f"right {fmean(right):.1%}, from three words {fmean(longer):.1%}; "
        f"{len(sure) / len(rows):.0%} are sure, of which right {fmean(sure):.1%}; "
    )
    if told:
        figures += f"other languages told apart {fmean(told):.1%}; "
    return figures + f"{milliseconds:.3f} ms a line"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--among", type=lambda text: text.split(","), default=[])
    arguments = parser.parse_args()
    start = time.process_time()
    detector = Detector(arguments.among)
    print(f"Loading takes {time.process_time() - start:.2f} s.")
    for path in arguments.files:
        rows = read(path)
        for half, own in (("odd", rows[::2]), ("even", rows[1::2])):
            print(f"{path.name}, {half} lines: {measure(detector, own, arguments.among)}")


if __name__ == "__main__":
    main()
