"""Loss and greedy BLEU on the validation set."""

import math
import random
from bisect import bisect_right
from itertools import accumulate

from nmt_cli.checkpoint import Checkpoint
from nmt_cli.corpus.folder import DataFolder
from nmt_cli.decoding.translator import Translator
from nmt_cli.errors import NmtError
from nmt_cli.evaluation.metrics import bleu_metric
from nmt_cli.reporting import Record, Reporter
from nmt_cli.subwords import Subwords

_SAMPLES = 3
_MIN_PAIRS = 16
_MAX_LOSS_TOKENS = 1024  # Longer pairs count for BLEU alone.


class Validator:
    def __init__(self, data: DataFolder, subwords: Subwords, precision: str, reporter: Reporter):
        self.precision = precision
        self.pairs = list(zip(*data.text("valid"), strict=True))
        random.Random(0).shuffle(self.pairs)  # So that the first n are a fair sample.
        self.lengths = [max(len(subwords.encode(side)) for side in pair) for pair in self.pairs]
        try:
            self.metric = bleu_metric(data.info.languages.target)
        except NmtError:
            self.metric = bleu_metric(None, "char")
            reporter.note(
                "sacrebleu has no tokenizer installed for the target: BLEU counts characters."
            )

    def pairs_within(self, tokens: float) -> int:
        size = bisect_right(list(accumulate(self.lengths)), tokens)
        return min(len(self.pairs), max(_MIN_PAIRS, size))

    def __call__(self, model: Checkpoint, size: int) -> Record:
        """The loss is NaN, and nothing is translated, if the model has diverged."""
        translator = Translator(model, self.precision)
        pairs = self.pairs[:size]
        short = [p for p, n in zip(pairs, self.lengths, strict=False) if n <= _MAX_LOSS_TOKENS]
        scores = translator.score((source for source, _ in short), (target for _, target in short))
        loss = -sum(s.logprob for s in scores) / max(1, sum(s.length for s in scores))
        if not math.isfinite(loss):
            return {"valid_loss": math.nan}
        sources, references = zip(*pairs, strict=True)
        hypotheses = [result.text for result in translator.translate(sources, beam=1)]
        shown = zip(sources[:_SAMPLES], hypotheses, references, strict=False)
        return {
            "valid_loss": loss,
            "valid_bleu": self.metric.corpus_score(hypotheses, [references]).score,
            "valid_pairs": len(pairs),
            "samples": [{"source": s, "hypothesis": h, "reference": r} for s, h, r in shown],
        }


def merit(record: Record) -> tuple[float, float]:
    """Higher is better: BLEU, then loss. A model that was never validated comes last."""
    return record.get("valid_bleu", -1.0), -record.get("valid_loss", math.inf)
