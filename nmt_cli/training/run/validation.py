"""Loss and greedy BLEU on the validation set."""

import math
import random
import zlib
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from nmt_cli.errors import NotNumbersError
from nmt_cli.evaluation.tokenizers import validation_metric
from nmt_cli.reporting import Reporter, Sample
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.data_folder import SIDES, DataFolder
from nmt_cli.training.update.learner import Learner
from nmt_cli.translation.translator import Translator

_SAMPLES = 3
_MIN_PAIRS = 16
_MAX_LOSS_TOKENS = 1024  # Longer pairs count for BLEU alone.


class Scores(NamedTuple):
    loss: float
    bleu: float
    samples: list[Sample]


class Validator:
    def __init__(self, data: DataFolder, learner: Learner, reporter: Reporter) -> None:
        self.device, subwords = learner.device, learner.batches.subwords
        self.precision = learner.precision if self.device.type == "cuda" else "fp32"
        self.pairs = list(zip(*data.text("valid"), strict=True))
        random.Random(0).shuffle(self.pairs)  # So that the first n are a fair sample.
        self.lengths = [max(map(len, map(subwords.encode, pair, SIDES))) for pair in self.pairs]
        references = [target for _, target in self.pairs]
        self.metric, note = validation_metric(references, data.info.languages.target)
        if note:
            reporter.note(note)

    def pairs_within(self, tokens: float) -> int:
        size = bisect_right(list(accumulate(self.lengths)), tokens)
        return min(len(self.pairs), max(_MIN_PAIRS, size))

    def checksum(self, size: int) -> int:
        """Two scores compare only if this was the same for both."""
        return zlib.crc32(ascii([self.metric.tokenizer_signature, self.pairs[:size]]).encode())

    def __call__(self, model: Checkpoint, size: int) -> Scores | None:
        """On the first `size` pairs. None if the model has diverged."""
        translator = Translator(model, self.precision, device=str(self.device))
        pairs = self.pairs[:size]
        short = [p for p, n in zip(pairs, self.lengths, strict=False) if n <= _MAX_LOSS_TOKENS]
        try:
            scores = translator.score((pair[0] for pair in short), (pair[1] for pair in short))
        except NotNumbersError:
            return None
        loss = -sum(s.logprob for s in scores) / max(1, sum(s.length for s in scores))
        if not math.isfinite(loss):
            return None
        sources, references = zip(*pairs, strict=True)
        hypotheses = [result.text for result in translator.translate(sources, 1, raw=True)]
        shown = zip(sources[:_SAMPLES], hypotheses, references, strict=False)
        bleu = self.metric.corpus_score(hypotheses, [references]).score
        return Scores(loss, bleu, [Sample(*sample) for sample in shown])
