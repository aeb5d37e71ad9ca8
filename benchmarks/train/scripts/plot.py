"""plot.py CURVES LABEL FILE. CURVES is JSON: by system, pairs of minutes and each seed's BLEU."""

import json
import sys
from statistics import mean

import matplotlib
from matplotlib.figure import Figure

COLOURS = {"nmt": "#0b6bcb", "eole": "#c2570c", "baseline": "#6b7280"}

curves, label, path = sys.argv[1:]
# Text stays text, and the same results make the same file.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "nmt"})
figure = Figure(figsize=(6.4, 3.8), layout="constrained")
axes = figure.subplots()
for system, points in json.loads(curves).items():
    colour = COLOURS[system]
    means = [(minutes, mean(scores)) for minutes, scores in points]
    axes.plot(*zip(*means, strict=True), "o-", color=colour, label=system)
    for (minutes, scores), point in zip(points, means, strict=True):
        axes.vlines(minutes, min(scores), max(scores), color=colour)
        axes.annotate(
            f"{point[1]:.1f}", point, (0, 7), textcoords="offset points", ha="center", color=colour
        )
axes.margins(0.12)
axes.set(xlabel="Minutes of training", ylabel=label, xlim=(0, None))
axes.spines[["top", "right"]].set_visible(False)
axes.grid(axis="y", alpha=0.3)
axes.legend(frameon=False, loc="lower right")
figure.savefig(path, metadata={"Date": None})
