"""BLEU as papers on Multi30k count it: lowercased, normalised and tokenised as Moses does.

nmt translate < test2016.en | python benchmarks/tokenized_bleu.py test2016.de de
"""

import sys
from pathlib import Path

from sacrebleu.metrics.bleu import BLEU
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from nmt_cli.corpus.reading.monolingual import read_lines
from nmt_cli.evaluation.metrics import evaluate
from nmt_cli.text.lines import STDIN


def tokenized(path: Path, language: str) -> list[str]:
    """Of test2016.de, this makes the published test2016.lc.norm.tok.de, line for line."""
    normalizer, tokenizer = MosesPunctNormalizer(language), MosesTokenizer(language)
    lines = (normalizer.normalize(line.lower()) for line in read_lines(path, side="target"))
    return [tokenizer.tokenize(line, return_str=True) for line in lines]


if __name__ == "__main__":
    reference, language = sys.argv[1:]
    hypotheses, references = (tokenized(path, language) for path in (STDIN, Path(reference)))
    result = evaluate(hypotheses, [references], BLEU(tokenize="none", force=True))
    print(f"Lowercased, tokenised BLEU {result.bleu:.2f}")
