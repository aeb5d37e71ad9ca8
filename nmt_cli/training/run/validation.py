"""Loss and greedy BLEU on the validation set."""

import math
import random
import zlib
from bisect import bisect_right
from itertools import accumulate

from nmt_cli.errors import NmtError, NotNumbersError
from nmt_cli.evaluation.metrics import bleu_metric, needs_segmenting
from nmt_cli.reporting import Record, Reporter
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.data_folder import SIDES, DataFolder
from nmt_cli.training.update.learner import Learner
from nmt_cli.translation.translator import Translator

_SAMPLES = 3
_MIN_PAIRS = 16
_MAX_LOSS_TOKENS = 1024  # Longer pairs count for BLEU alone.


class Validator:
    def __init__(self, data: DataFolder, learner: Learner, reporter: Reporter) -> None:
        self.device, subwords = learner.device, learner.batches.subwords
        self.precision = learner.precision if self.device.type == "cuda" else "fp32"
        self.pairs = list(zip(*data.text("valid"), strict=True))
        random.Random(0).shuffle(self.pairs)  # So that the first n are a fair sample.
        self.lengths = [max(map(len, map(subwords.encode, pair, SIDES))) for pair in self.pairs]
        try:
            self.metric = bleu_metric(data.info.languages.target)
        except NmtError:
            self.metric = bleu_metric(None, "char")
            reporter.note(
                "sacrebleu has no tokenizer installed for the target: BLEU counts characters."
            )
        if needs_segmenting([target for _, target in self.pairs], self.metric):
            self.metric = bleu_metric(None, "char")
            reporter.note("The target looks Chinese or Japanese: BLEU counts characters.")

    def pairs_within(self, tokens: float) -> int:
        size = bisect_right(list(accumulate(self.lengths)), tokens)
        return min(len(self.pairs), max(_MIN_PAIRS, size))

    def checksum(self, size: int) -> int:
        """Two scores compare only if this was the same for both."""
        return zlib.crc32(ascii([self.metric.tokenizer_signature, self.pairs[:size]]).encode())

    def __call__(self, model: Checkpoint, size: int) -> Record:
        """The loss is NaN, and nothing is translated, if the model has diverged."""
        translator = Translator(model, self.precision, device=str(self.device))
        pairs = self.pairs[:size]
        short = [p for p, n in zip(pairs, self.lengths, strict=False) if n <= _MAX_LOSS_TOKENS]
        try:
            scores = translator.score((pair[0] for pair in short), (pair[1] for pair in short))
        except NotNumbersError:
            return {"valid_loss": math.nan}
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
            "valid_checksum": self.checksum(size),
            "samples": [{"source": s, "hypothesis": h, "reference": r} for s, h, r in shown],
        }
