"""Translate each dev set of FOLDER, and print its scores: of the unseen half, and of the whole."""

import argparse
from pathlib import Path
from statistics import fmean

from sacrebleu import corpus_bleu, corpus_chrf

from nmt_cli import Translator

TITLES = ("chrF", "chrF++", "BLEU", "Words", "Letters")  # The last two are length ratios.


def scores(hypotheses: list[str], references: list[str]) -> list[float]:
    bleu = corpus_bleu(hypotheses, [references], force=True)
    chrf = (corpus_chrf(hypotheses, [references], word_order=n).score for n in (0, 2))
    letters = [len("".join("".join(side).split())) for side in (hypotheses, references)]
    return [*chrf, bleu.score, bleu.sys_len / bleu.ref_len, letters[0] / letters[1]]


def read(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", nargs="+", default=["nmt-model"], help="several are an ensemble")
    parser.add_argument("--mbr", type=int)
    parser.add_argument("--temperature", type=float)
    options = parser.parse_args()
    search = {"mbr": options.mbr, "temperature": options.temperature}
    translator, rows = Translator.load(options.model), {}
    for langs in sorted({path.name.split(".")[1] for path in options.folder.glob("dev.*-*.*")}):
        sources, references = (read(options.folder / f"dev.{langs}.{c}") for c in langs.split("-"))
        texts = [r.text for r in translator.translate(sources, langs=langs, **search)]
        half = len(texts) // 2
        rows[langs] = scores(texts[half:], references[half:]) + scores(texts, references)
    rows["Mean"] = list(map(fmean, zip(*rows.values(), strict=True)))
    print(f"{'':8}{'Second half':^40}{'Whole':^40}".rstrip())
    print(f"{'':8}" + "".join(f"{title:>8}" for title in TITLES * 2))
    for name, row in rows.items():
        print(f"{name:8}" + "".join(f"{figure:8.2f}" for figure in row))


main()
