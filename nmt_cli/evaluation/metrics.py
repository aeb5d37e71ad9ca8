"""Corpus BLEU and chrF, with their signatures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from nmt_cli.errors import NmtError

# sacrebleu picks a tokenizer for zh, ja and ko only when they are spelled so.
_ALIASES = {"zho": "zh", "chi": "zh", "cmn": "zh", "yue": "zh", "jpn": "ja", "kor": "ko"}


@dataclass(frozen=True)
class Evaluation:
    bleu: float
    chrf: float
    details: str  # The n-gram precisions and the brevity penalty.
    signatures: dict[str, str]


def bleu_metric(language: str | None, tokenize: str | None = None, lowercase: bool = False) -> BLEU:
    code = re.split("[-_]", (language or "").lower())[0]
    code = _ALIASES.get(code, code)
    try:
        # `force` silences a warning about text that looks tokenised, which the user may intend.
        return BLEU(lowercase=lowercase, force=True, tokenize=tokenize, trg_lang=code)
    except (RuntimeError, ImportError) as error:
        extra = (tokenize or code)[:2]
        raise NmtError(
            f'BLEU for this language needs a tokenizer: pip install "sacrebleu[{extra}]", '
            "or use --tokenize char."
        ) from error


def evaluate(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], metric: BLEU
) -> Evaluation:
    """`references` has a list of lines for each reference translation."""
    if not hypotheses:
        raise NmtError("There are no hypotheses to score.")
    for reference in references:  # sacrebleu would score the shorter list without complaint.
        if len(reference) != len(hypotheses):
            raise NmtError(
                f"There are {len(hypotheses)} hypotheses but {len(reference)} references."
            )
    character_metric = CHRF(lowercase=metric.lowercase)
    bleu = metric.corpus_score(hypotheses, references)
    chrf = character_metric.corpus_score(hypotheses, references)
    signatures = {
        "bleu": str(metric.get_signature()),
        "chrf": str(character_metric.get_signature()),
    }
    precisions = "/".join(f"{precision:.1f}" for precision in bleu.precisions)
    details = f"n-gram precisions {precisions}, brevity penalty {bleu.bp:.3f}"
    return Evaluation(bleu.score, chrf.score, details, signatures)


def needs_segmenting(lines: Sequence[str], metric: BLEU) -> bool:
    """Whether mostly Chinese or Japanese text is about to be split at its spaces alone."""
    text = "".join(lines[:100])
    unspaced = len(re.findall("[\u3040-\u30ff\u4e00-\u9fff]", text))
    return metric.tokenizer_signature == "13a" and unspaced > len(text) / 2
