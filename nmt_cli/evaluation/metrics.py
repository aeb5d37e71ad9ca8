"""Computes corpus BLEU and chrF, with their signatures."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import base_code
from nmt_cli.text.normalization import normalize


@dataclass(frozen=True)
class Evaluation:
    bleu: float
    chrf: float
    length_ratio: float  # The words of the hypotheses, divided by those of the references.
    details: str  # The n-gram precisions and the brevity penalty.
    signatures: dict[str, str]


def bleu_metric(language: str | None, tokenize: str | None = None, lowercase: bool = False) -> BLEU:
    # Given both a language and a tokenizer, sacrebleu may print advice of its own.
    code = "" if tokenize else base_code(language or "")
    try:
        # `force` silences a warning about text that looks tokenised, which the user may intend.
        return BLEU(lowercase=lowercase, force=True, tokenize=tokenize, trg_lang=code)
    except (RuntimeError, ImportError) as error:
        extra = (tokenize or code)[:2]
        raise NmtError(
            f'BLEU for this language needs a tokenizer: pip install "sacrebleu[{extra}]", '
            f"or use {option('tokenize', 'char')}."
        ) from error


def with_chrf(metric: BLEU, word_order: int) -> dict[str, Metric]:
    """A `word_order` of 2 makes it chrF++."""
    return {"bleu": metric, "chrf": CHRF(lowercase=metric.lowercase, word_order=word_order)}


def checked_references(
    references: Sequence[Sequence[str]], *systems: Sequence[str]
) -> list[Sequence[Any]]:
    """Check the numbers of lines, and replace blank references by None, which sacrebleu skips.

    It would take a blank as a reference of length 0, which lifts the brevity penalty. A line
    with nothing but blanks keeps one, as sacrebleu needs a reference for every line.
    """
    for hypotheses, reference in product(map(len, systems), map(len, references)):
        if not hypotheses or hypotheses != reference:  # sacrebleu would score the shorter list.
            raise NmtError(f"There are {hypotheses or 'no'} hypotheses but {reference} references.")
    rows = []
    for row in zip(*references, strict=True):
        marked = [text if normalize(text) else None for text in row]
        rows.append(marked if any(marked) else [row[0], *marked[1:]])
    return list(zip(*rows, strict=True))


def evaluate(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    metric: BLEU,
    word_order: int = 0,
) -> Evaluation:
    """`references` has a list of lines for each reference translation."""
    metrics = with_chrf(metric, word_order)
    references = checked_references(references, hypotheses)
    bleu, chrf = (each.corpus_score(hypotheses, references) for each in metrics.values())
    signatures = {name: str(each.get_signature()) for name, each in metrics.items()}
    precisions = "/".join(f"{precision:.1f}" for precision in bleu.precisions)
    ratio = bleu.sys_len / max(1, bleu.ref_len)
    details = f"n-gram precisions {precisions}, brevity penalty {bleu.bp:.3f}"
    details += f", length ratio {ratio:.3f}"
    return Evaluation(bleu.score, chrf.score, ratio, details, signatures)
