"""Measures `nmt align --lines` by strict F1, as Sennrich and Volk (2010) count it.

python benchmarks/aligning.py SOURCE TARGET --links FILE
    FILE has a line such as [8, 9]:[10] for each group, with lines counted from 0.
python benchmarks/aligning.py SOURCE TARGET [--lines N] [--chapter N] [-m MODEL]
    The files are line-aligned. A tenth of the sentences are merged or deleted on one side, and
    the target also loses a chapter of N.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from random import Random

from nmt_cli.corpus.prefixes import language_of
from nmt_cli.corpus.reading.monolingual import read_pairs

CHANGED_SHARE = 0.1


def groups_of(pairs, chapter, random):
    """Yield the two sides of each group."""
    remaining = iter(enumerate(pairs))
    for index, pair in remaining:
        sides, side = [[text] for text in pair], random.randrange(2)
        if 0 <= index - len(pairs) // 3 < chapter:
            sides[1] = []
        elif random.random() >= CHANGED_SHARE:
            pass
        elif random.random() < 0.5:
            sides[side] = []
        elif following := next(remaining, None):
            sides = [list(both) for both in zip(pair, following[1], strict=True)]
            sides[side] = [" ".join(sides[side])]
        yield sides


def construct(args, folder):
    """Write the two texts, and return their paths and the true groups."""
    pairs = [
        pair[1:] for pair in islice(read_pairs(args.source, args.target), args.lines) if all(pair)
    ]
    texts, truth = ([], []), set()
    for sides in groups_of(pairs, args.chapter, Random(1)):
        both = list(zip(texts, sides, strict=True))
        truth.add(tuple(tuple(range(len(text), len(text) + len(side))) for text, side in both))
        for text, side in both:
            text += side
    paths = [folder / f"text.{language_of(path)}" for path in (args.source, args.target)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text("".join(f"{line}\n" for line in text), "utf-8")
    return paths, truth


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--links", type=Path)
    parser.add_argument("--lines", type=int)
    parser.add_argument("--chapter", type=int, default=0)
    parser.add_argument("-m", "--model")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.links:
            paths, lines = (args.source, args.target), args.links.read_text().splitlines()
            truth = {tuple(tuple(json.loads(side)) for side in line.split(":")) for line in lines}
        else:
            paths, truth = construct(args, Path(folder))
        command = [sys.executable, "-m", "nmt_cli", "align", *paths, "--lines", "--format", "jsonl"]
        start = time.perf_counter()
        output = subprocess.check_output(command + (["-m", args.model] if args.model else []))
        seconds = time.perf_counter() - start
    found = {
        tuple(tuple(line - 1 for line in group[side]) for side in ("source_lines", "target_lines"))
        for group in map(json.loads, output.splitlines())
    }
    pairs = set(filter(all, truth))  # Recall leaves out the sentences that have no partner.
    precision, recall = len(found & truth) / len(found), len(found & pairs) / len(pairs)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"F1 {2 * precision * recall / (precision + recall):.3f}", end=", ")
    print(f"precision {precision:.3f}, recall {recall:.3f}; {seconds:.1f} s and {peak:.0f} MiB")


if __name__ == "__main__":
    main()
