"""Computes BLEU and chrF for a corpus, a part of it or a line, with their signatures."""

import copy
import html
import re
from collections.abc import Iterable, Mapping, Sequence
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


def _checked_references(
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


class Statistics:
    """Holds the n-gram counts of each system's lines. Every score comes from a sum of them.

    sacrebleu has no public way to get the counts, so this class alone calls its private methods.
    """

    def __init__(
        self,
        systems: Sequence[Sequence[str]],
        references: Sequence[Sequence[str]],
        metric: BLEU,
        word_order: int = 0,
    ) -> None:
        """`references` has the lines of each translation. A `word_order` of 2 makes chrF++."""
        self.systems = systems
        self.references = _checked_references(references, *systems)
        chrf = CHRF(lowercase=metric.lowercase, word_order=word_order)
        self._bleu = metric
        self._metrics: dict[str, Metric] = {"bleu": metric, "chrf": chrf}
        # It is indexed by metric, then system, then line.
        self.counts = {name: self._count(each) for name, each in self._metrics.items()}
        self.signatures = {name: str(each.get_signature()) for name, each in self._metrics.items()}

    def score(self, metric: str, total: Any) -> float:
        """Return the score for a sum of lines' counts."""
        score: float = self._metrics[metric]._compute_score_from_stats(total).score
        return score

    def corpus_score(self, metric: str, system: int, lines: Iterable[int] | None = None) -> float:
        """Score these lines as one corpus. The default is all lines."""
        counts = self.counts[metric][system]
        return self.score(metric, _sum(counts if lines is None else (counts[n] for n in lines)))

    def line_scores(self, metric: str, system: int) -> list[float]:
        """Score each line as sacrebleu's `sentence_bleu` and `sentence_chrf` do."""
        scorer = copy.copy(self._metrics[metric])
        if isinstance(scorer, BLEU):
            scorer.effective_order = True
            scorer.smooth_method = "exp"
        return [scorer._compute_score_from_stats(row).score for row in self.counts[metric][system]]

    def evaluation(self, system: int) -> Evaluation:
        bleu = self._bleu._compute_score_from_stats(_sum(self.counts["bleu"][system]))
        precisions = "/".join(f"{precision:.1f}" for precision in bleu.precisions)
        ratio = bleu.sys_len / max(1, bleu.ref_len)
        details = f"n-gram precisions {precisions}, brevity penalty {bleu.bp:.3f}"
        details += f", length ratio {ratio:.3f}"
        chrf = self.corpus_score("chrf", system)
        return Evaluation(bleu.score, chrf, ratio, details, self.signatures)

    def words(self, line: str) -> list[str]:
        """Split a line into the words that BLEU counts."""
        words = self._bleu._preprocess_segment(line).split()
        if self._bleu.tokenizer_signature.startswith("moses"):  # It writes " as &quot;.
            return list(map(html.unescape, words))
        return words

    def references_of(self, line: int) -> list[str]:
        return [each[line] for each in self.references if each[line] is not None]

    def _count(self, metric: Metric) -> list[list[list[int]]]:
        """Count line by line, since the n-grams of all references would take much memory."""
        prepare = metric._preprocess_segment
        counts: list[list[list[int]]] = [[] for _ in self.systems]
        sizes = set()
        for line, hypotheses in enumerate(zip(*self.systems, strict=True)):
            references = self.references_of(line)
            sizes.add(len(references))
            ngrams = metric._extract_reference_info(list(map(prepare, references)))
            for rows, hypothesis in zip(counts, hypotheses, strict=True):
                rows.append(metric._compute_segment_statistics(prepare(hypothesis), ngrams))
        metric.num_refs = sizes.pop() if len(sizes) == 1 else -1  # The signature shows -1 as var.
        return counts


def evaluate(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    metric: BLEU,
    word_order: int = 0,
) -> Evaluation:
    """`references` has a list of lines for each reference translation."""
    return Statistics([hypotheses], references, metric, word_order).evaluation(0)


def metric_titles(signatures: Mapping[str, str]) -> dict[str, str]:
    """Name the metrics for a reader. chrF has a + for each order of word n-grams."""
    (word_order,) = re.findall(r"nw:(\d+)", signatures["chrf"])
    return {"bleu": "BLEU", "chrf": "chrF" + "+" * int(word_order)}


def _sum(counts: Iterable[list[int]]) -> list[int]:
    return [sum(column) for column in zip(*counts, strict=True)]
