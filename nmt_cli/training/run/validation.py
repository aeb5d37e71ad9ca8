"""Loss, and greedy BLEU and chrF, on each direction's validation set."""

import math
import random
import zlib
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from itertools import accumulate, zip_longest
from statistics import fmean
from typing import NamedTuple

import torch
from sacrebleu.metrics.chrf import CHRF

from nmt_cli.errors import NotNumbersError
from nmt_cli.evaluation.tokenizers import validation_metric
from nmt_cli.reporting import Reporter, Sample, Scores, ValidationResult, WeightsInfo
from nmt_cli.store.checkpoint import Checkpoint, Penalties
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.store.weights_info import LEAST_BLEU
from nmt_cli.text.languages import Languages
from nmt_cli.training.run.penalties import fit_penalties
from nmt_cli.training.update.learner import Learner
from nmt_cli.translation.results import Translation
from nmt_cli.translation.translator import Translator

Validation = tuple[ValidationResult, list[Sample]]

_SAMPLES = 3
_MAX_LOSS_TOKENS = 1024  # Longer pairs count for BLEU and chrF alone.
_ENOUGH_PAIRS = 100  # chrF needs this many. The loss has a figure for every token, and needs fewer.
# Validation takes at least 200 pairs, or as few as 16 a direction if the model is large.
_FEWEST_PAIRS, _PAIRS_TIMES_PARAMETERS = (16, 200), 2_000_000_000


class _Pair(NamedTuple):
    languages: Languages
    source: str
    target: str
    length: int  # It counts the tokens of the longer side.


class Validator:
    def __init__(self, data: DataFolder, learner: Learner, reporter: Reporter) -> None:
        self.device, subwords = learner.device, learner.batches.subwords
        self.precision = learner.precision if self.device.type == "cuda" else "fp32"
        self.metric, self.multilingual = learner.recipe.metric, data.info.multilingual
        self._adjusted = learner.adjustment is not None
        self._chrf, self._bleu = CHRF(word_order=2 if self.metric == "chrf++" else 0), {}
        shuffled: list[list[_Pair]] = []
        for languages, pairs in data.by_direction("valid").items():
            random.Random(0).shuffle(pairs)  # Then the first n are a fair sample.
            shuffled.append([])
            for source, target in pairs:
                length = max(len(subwords.encode(source)), len(subwords.encode(target, "target")))
                shuffled[-1].append(_Pair(languages, source, target, length))
            references = [target for _, target in pairs]
            self._bleu[languages], note = validation_metric(references, languages.target)
            if note:
                reporter.note(f"{languages}: {note}" if self.multilingual else note)
        self.pairs = [pair for turn in zip_longest(*shuffled) for pair in turn if pair]
        fewest, most = _FEWEST_PAIRS
        affordable = _PAIRS_TIMES_PARAMETERS // learner.optimizer.weights.numel()
        self._fewest = max(fewest * len(shuffled), min(affordable, most))

    def pairs_within(self, tokens: float) -> int:
        size = bisect_right(list(accumulate(pair.length for pair in self.pairs)), tokens)
        return min(len(self.pairs), max(self._fewest, size))

    def checksum(self, size: int) -> int:
        """Two scores compare only if this was the same for both."""
        tokenizers = " ".join(bleu.tokenizer_signature for bleu in self._bleu.values())
        pairs = [(pair.source, pair.target) for pair in self.pairs[:size]]
        settings = [tokenizers, pairs, self.metric]
        if self._adjusted:  # Before version 5, the loss left out the logit adjustment.
            settings.append("adjusted")
        return zlib.crc32(ascii(settings).encode())

    def __call__(self, model: Checkpoint, size: int, info: WeightsInfo) -> Validation:
        """Validate on the first `size` pairs. Raise NotNumbersError if the model has diverged."""
        translator = self._translator(model, self.precision)
        scores, samples = {}, []
        for languages, pairs in self._by_direction(size).items():
            scores[str(languages)], own = self._score(translator, languages, pairs)
            samples += own[: 1 if self.multilingual else _SAMPLES]
        loss, bleu, chrf = map(fmean, zip(*map(astuple, scores.values()), strict=True))
        metric = self.metric
        if metric == "auto":
            fallback = "chrf" if size >= _ENOUGH_PAIRS else "loss"
            is_small_sample = size < min(_ENOUGH_PAIRS, len(self.pairs))
            metric = "bleu" if bleu >= LEAST_BLEU and not is_small_sample else fallback
        result = ValidationResult(
            step=info.step,
            averaged=info.averaged,
            valid_loss=loss,
            valid_bleu=bleu,
            valid_chrf=chrf,
            metric=metric,
            directions=scores if self.multilingual else None,
            valid_pairs=size,
            valid_checksum=self.checksum(size),
        )
        return result, samples[:_SAMPLES]

    def fit_penalties(self, model: Checkpoint, size: int) -> dict[str, Penalties]:
        """Return the penalties of each direction that gains by any."""
        translator = self._translator(model, "auto")
        fitted = {}
        size = max(size, _ENOUGH_PAIRS * len(self._bleu))
        for languages, pairs in self._by_direction(size).items():
            if len(pairs) < _ENOUGH_PAIRS:
                continue
            langs = languages if self.multilingual else None
            sources, references = [p.source for p in pairs], [p.target for p in pairs]
            search = partial(_whole_beams, translator, sources, langs)
            tokenize = self._bleu[languages].tokenizer
            if found := fit_penalties(search, references, self._chrf, tokenize):
                fitted[str(translator.direction(langs).languages)] = found
        return fitted

    def _translator(self, model: Checkpoint, precision: str) -> Translator:
        threads = torch.get_num_threads()
        return Translator(model, precision, device=str(self.device), threads=threads)

    def _by_direction(self, size: int) -> dict[Languages, list[_Pair]]:
        grouped: dict[Languages, list[_Pair]] = {}
        for pair in self.pairs[:size]:
            grouped.setdefault(pair.languages, []).append(pair)
        return grouped

    def _score(
        self, translator: Translator, languages: Languages, pairs: Sequence[_Pair]
    ) -> tuple[Scores, list[Sample]]:
        langs = languages if self.multilingual else None
        short = [pair for pair in pairs if pair.length <= _MAX_LOSS_TOKENS]
        sources, targets = [pair.source for pair in short], [pair.target for pair in short]
        scores = translator.score(sources, targets, langs=langs)
        loss = -sum(s.logprob for s in scores) / max(1, sum(s.length for s in scores))
        if not math.isfinite(loss):
            raise NotNumbersError
        sources, references = [pair.source for pair in pairs], [pair.target for pair in pairs]
        texts = [result.text for result in translator.translate(sources, 1, langs=langs, raw=True)]
        metrics = self._bleu[languages], self._chrf
        bleu, chrf = (metric.corpus_score(texts, [references]).score for metric in metrics)
        return Scores(loss, bleu, chrf), list(map(Sample, sources, texts, references))


def _whole_beams(
    translator: Translator, sources: list[str], langs: Languages | None, penalties: Penalties
) -> list[Translation]:
    return translator.translate(sources, 5, nbest=5, langs=langs, raw=True, **vars(penalties))
