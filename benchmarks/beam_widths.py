"""beam_widths.py MODEL SOURCE REFERENCE PICTURE: BLEU by width. It needs matplotlib."""

import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from sacrebleu import corpus_bleu

from nmt_cli import Translator
from nmt_cli.search.options import DEFAULT_ALPHA, SearchOptions

WIDTHS = (1, 4, 5, 10)


def draw(results, references, path):
    """The search does not depend on the normalisation, which only ranks what it has found."""
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "nmt"})
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for name in DEFAULT_ALPHA:
        score, scores = SearchOptions(length_norm=name).score, []
        for width in WIDTHS:
            best = (
                max((score(h.logprob, h.length), h.text) for h in r.hypotheses)
                for r in results[width]
            )
            scores.append(corpus_bleu([text for _, text in best], [references]).score)
        print(name, *(f"{each:.2f}" for each in scores))
        axes.plot(WIDTHS, scores, "o-", label=f"--length-norm {name}")
    axes.set(xlabel="Beam width", ylabel="BLEU", xticks=WIDTHS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower center")
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    model, *files, picture = sys.argv[1:]
    sources, references = (Path(name).read_text("utf-8").split("\n")[:1000] for name in files)
    translate = Translator.load(model).translate
    draw({k: translate(sources, k, nbest=k, raw=True) for k in WIDTHS}, references, picture)
