"""Measures `nmt clean`, as a whole command.

python benchmarks/cleaning.py judged FILE.tsv [-m MODEL]
    The columns are two languages, Bicleaner's score and a label, as ParaCrawl's evaluations have.
python benchmarks/cleaning.py spoiled SOURCE TARGET FOREIGN [--train VALID TEST]
    FOREIGN has lines in a third language. VALID and TEST are prefixes.
python benchmarks/cleaning.py clean SOURCE TARGET
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np

from nmt_cli.corpus.prefixes import language_of
from nmt_cli.corpus.reading.monolingual import read_lines, read_pairs

SPOILED_SHARE = 0.3


def nmt(*arguments):
    command = [sys.executable, "-m", "nmt_cli", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def verdicts(*arguments):
    return list(map(json.loads, nmt("clean", *arguments, "--format", "jsonl").splitlines()))


def auc(good, bad):
    """Return the chance that a good pair outscores a bad one. A tie counts as half."""
    return (np.sign(good[:, None] - bad).mean() + 1) / 2


def judged(args):
    rows = [line.split("\t") for line in args.file.read_text("utf-8").split("\n")[1:] if line]
    labels = np.array([row[3].strip() for row in rows])
    good, bad = np.isin(labels, ["V", "F"]), np.isin(labels, ["A", "L"])
    found = verdicts(args.file, *(["-m", args.model] if args.model else []))
    scores, theirs = (
        np.array([each["score"] for each in found]),
        np.array([float(r[2]) for r in rows]),
    )
    print(
        f"AUC {auc(scores[good], scores[bad]):.3f}; Bicleaner {auc(theirs[good], theirs[bad]):.3f}"
    )
    for least in 0.5, 0.8, 0.9:
        kept, dropped = (scores[good] >= least).mean(), (scores[bad] < least).mean()
        print(
            f"--min-score {least}: {kept:.1%} of the valid kept, {dropped:.1%} of the bad dropped"
        )


def spoil(pairs, foreign, random):
    for index, (source, target) in enumerate(pairs):
        words = target.split()
        spoiled = {
            "shifted": pairs[(index + 1) % len(pairs)][1],
            "copied": source,
            "truncated": " ".join(words[: (len(words) + 1) // 2]),
            "foreign": foreign[index % len(foreign)],
        }
        kind = random.choice(list(spoiled)) if random.random() < SPOILED_SHARE else "sound"
        yield kind, (source, spoiled.get(kind, target))


def spoiled(args):
    pairs = [pair[1:] for pair in read_pairs(args.source, args.target)]
    longest = np.quantile([len(target) for _, target in pairs], 0.9)
    foreign = [line for line in read_lines(args.foreign) if longest / 4 < len(line) < longest]
    kinds, dirty = zip(*spoil(pairs, foreign, Random(args.seed)), strict=True)
    langs = "--langs", f"{language_of(args.source)}-{language_of(args.target)}"
    with tempfile.TemporaryDirectory() as name:
        corpora = {each: Path(name, f"{each}.tsv") for each in ("original", "spoiled", "cleaned")}
        for each, rows in ("original", pairs), ("spoiled", dirty):
            corpora[each].write_text("".join(f"{s}\t{t}\n" for s, t in rows), "utf-8")
        found = verdicts(corpora["spoiled"], *langs, "-o", corpora["cleaned"])
        kinds, keep = np.array(kinds), np.array([each["keep"] for each in found])
        print(f"Spoiled pairs dropped: {1 - keep[kinds != 'sound'].mean():.1%}")
        for kind in sorted(set(kinds)):
            print(f"  {kind}: {keep[kinds == kind].mean():.1%} kept")
        for each, corpus in corpora.items() if args.train else ():
            data, model = (
                ("--data", Path(name, f"{each}-data")),
                ("-m", Path(name, f"{each}-model")),
            )
            nmt(
                "preprocess",
                corpus,
                *langs,
                "--valid",
                args.train[0],
                "--test",
                args.train[1],
                *data,
            )
            budget = "--max-minutes", args.minutes, *args.threads
            nmt("train", *data, *model, "--preset", "tiny", *budget)
            bleu = json.loads(nmt("bleu", *data, *model, "--format", "jsonl"))["bleu"]
            print(f"BLEU after {args.minutes} minutes on the {each} corpus: {bleu:.1f}", flush=True)


def clean(args):
    with tempfile.TemporaryDirectory() as name:
        start = time.perf_counter()
        nmt("clean", args.source, args.target, "-o", Path(name, "clean.tsv"))
        seconds = time.perf_counter() - start
        kept = Path(name, "clean.tsv").read_bytes().count(b"\n")
        dropped = Path(name, "clean.dropped.jsonl").read_bytes().splitlines()
    reasons = Counter(json.loads(line)["reasons"][0] for line in dropped)
    total = kept + len(dropped)
    print(f"{len(dropped) / total:.2%} of {total:,} pairs dropped: {dict(reasons.most_common())}")
    print(f"{seconds:.1f} s, or {total / seconds:,.0f} pairs a second with the learning")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    cases = parser.add_subparsers(required=True)
    for run, paths in (
        (judged, "file"),
        (spoiled, "source target foreign"),
        (clean, "source target"),
    ):
        case = cases.add_parser(run.__name__)
        case.set_defaults(run=run)
        for path in paths.split():
            case.add_argument(path, type=Path)
    cases.choices["judged"].add_argument("-m", "--model")
    case = cases.choices["spoiled"]
    case.add_argument("--train", nargs=2, metavar=("VALID", "TEST"))
    case.add_argument("--minutes", default="5")
    case.add_argument("--threads", type=lambda count: ["--threads", count], default=[])
    case.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
