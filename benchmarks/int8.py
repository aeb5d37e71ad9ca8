"""Measures what int8 and the preview of the output layer cost.

python benchmarks/int8.py MODEL SOURCE REFERENCE --langs en-de [--lines N] [--beam K]
"""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
import sacrebleu

from nmt_cli import Translator
from nmt_cli.corpus.reading.monolingual import read_pairs
from nmt_cli.engines.native.decoder import NativeDecoder

WATCHED_LINES, BEST = 60, 4


def watch_preview(translator, sources):
    """Compare each step's candidates with the whole output layer's."""
    rows, step = [], NativeDecoder.step

    def watched(decoder, tokens, named, k, *, whole):
        found = step(decoder, tokens, named, BEST, whole=True)
        exact, chosen = found.distribution.copy(), found.tokens[:, -BEST:]
        errors = found.logprobs[:, -BEST] - exact[np.arange(len(exact)), chosen[:, 0]]
        exact[:, [decoder._engine.eos, *decoder._engine.banned]] = -np.inf
        best = np.argpartition(-exact, BEST, 1)[:, :BEST]
        shares = (best[:, :, None] == chosen[:, None]).any(2).mean(1)
        rows.extend(zip(exact.argmax(1) == chosen[:, 0], shares, abs(errors), strict=True))
        return found._replace(distribution=None)

    NativeDecoder.step = watched
    translator.translate(sources, beam=1)
    NativeDecoder.step = step
    first, several, error = np.mean(rows, 0)
    print(f"In {len(rows):,} steps, the preview found {first:.2%} of the best tokens", end=" ")
    print(f"and {several:.2%} of the best {BEST}. A log-probability's mean error is {error:.4f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--langs")
    parser.add_argument("--lines", type=int)
    parser.add_argument("--beam", type=int, default=4)
    args = parser.parse_args()
    _, sources, references = zip(
        *islice(read_pairs(args.source, args.reference), args.lines), strict=True
    )
    texts = {}
    for precision in "fp32", "int8":
        translator = Translator.load(args.model, precision=precision, langs=args.langs)
        texts[precision] = [result.text for result in translator.translate(sources, args.beam)]
        bleu = sacrebleu.corpus_bleu(texts[precision], [references]).score
        print(f"{precision}: {bleu:.2f} BLEU", flush=True)
    same = np.mean([one == other for one, other in zip(*texts.values(), strict=True)])
    print(f"{same:.0%} of the lines are the same.")
    watch_preview(translator, sources[:WATCHED_LINES])


if __name__ == "__main__":
    main()
