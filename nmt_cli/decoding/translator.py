"""The Python entry point: text in, translations or scores out."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self, TypeVar

import torch

from nmt_cli import checkpoint, hardware
from nmt_cli.decoding import kernels
from nmt_cli.decoding.batching import map_batches, pack
from nmt_cli.decoding.decoder import CachedDecoder
from nmt_cli.decoding.results import Hypothesis, Score, Translation
from nmt_cli.decoding.search import Finished, search
from nmt_cli.decoding.settings import LengthNorm, SearchSettings
from nmt_cli.decoding.splitting import split_to_fit
from nmt_cli.errors import LineError, NmtError, PairTooLongError
from nmt_cli.model.transformer import Transformer
from nmt_cli.text import normalize

MAX_SCORED_TOKENS = 16_384  # A side. Attention's time grows with the square of the length.
_SCORED_ROWS = 512  # Of logits at a time.

Result = TypeVar("Result")


class Translator:
    """A trained model. Make one with `Translator.load`."""

    def __init__(self, loaded: checkpoint.Checkpoint, precision: str) -> None:
        self._config, self._subwords, self._precision = loaded.config, loaded.subwords, precision
        # A model of its own around the same weights: `loaded` may still be training.
        self._model = Transformer.from_weights(loaded.model.shape, loaded.model.state_dict())
        kernels.accelerate(self._model, precision)
        self._device = self._model.embedding.device
        bias = self._model.masked_bias(torch.tensor(self._subwords.masked, device=self._device))
        self._output = kernels.fast_linear(self._model.output_weight, bias, precision)
        self._batch_tokens = 1 << (16 if self._device.type == "cuda" else 13)

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = "nmt-model",
        *,
        device: str = "auto",
        precision: str = "auto",
    ) -> Self:
        """Open a model folder. `device` and `precision` take the command line's values."""
        if precision not in ("auto", "int8", *hardware.DTYPES):
            raise NmtError(f"Unknown precision {precision!r}. Use auto, fp32, bf16, fp16 or int8.")
        where = hardware.choose_device("cpu" if (precision, device) == ("int8", "auto") else device)
        if precision == "int8" and where.type != "cpu":
            raise NmtError("--precision int8 runs on the CPU only. Add --device cpu.")
        if precision == "auto":
            precision = hardware.fastest_float(where) if where.type == "cuda" else "fp32"
        loaded = checkpoint.load(Path(model))
        loaded.model.to(where)
        return cls(loaded, precision)

    @property
    def language_codes(self) -> tuple[str, ...]:
        """A multilingual model's codes, such as >>fra<<. One of them starts each source."""
        return self._subwords.language_codes

    def translate(
        self,
        lines: Iterable[str],
        beam: int = 5,
        *,
        nbest: int = 1,
        length_norm: str = "average",
        alpha: float | None = None,
        max_length: int | None = None,
        batch_size: int | None = None,
        on_progress: Callable[[float], None] | None = None,
    ) -> list[Translation]:
        """A result for each line, in order. `beam=1` is greedy decoding.

        `on_progress` is called after each batch with the share of the work that is done.
        """
        settings = SearchSettings(beam, nbest, max_length, batch_size)
        norm = LengthNorm(length_norm, alpha)
        texts = _listed(lines)
        parts = _each_line(self._encode_in_parts, texts)
        sources = [part for line in parts for part in line]
        searched = map_batches(
            lambda batch: self._search([sources[i] for i in batch], settings),
            [len(source) for source in sources],
            self._batch_tokens // max(2, beam),  # The cache grows with the beam.
            batch_size,
            on_progress,
        )
        found = iter(searched)
        return [
            Translation(text, self._rank([next(found) for _ in line], norm, nbest), len(line) or 1)
            for text, line in zip(texts, parts, strict=True)
        ]

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        length_norm: str = "average",
        alpha: float | None = None,
    ) -> list[Score]:
        """The model's log-probability of each target, given its source."""
        norm = LengthNorm(length_norm, alpha)
        sides = (
            _each_line(self._subwords.encode, _listed(sources)),
            _each_line(lambda text: self._subwords.encode(text, "target"), _listed(targets)),
        )
        if len(sides[0]) != len(sides[1]):
            raise NmtError(f"There are {len(sides[0])} sources but {len(sides[1])} targets.")
        lengths = [max(map(len, pair)) for pair in zip(*sides, strict=True)]
        for index, length in enumerate(lengths):
            if length > MAX_SCORED_TOKENS:
                raise PairTooLongError(index, MAX_SCORED_TOKENS)
        forced = map_batches(
            lambda batch: self._force([sides[0][i] for i in batch], [sides[1][i] for i in batch]),
            lengths,
            self._batch_tokens // 4,
        )
        scores = []
        for ids, logprobs in zip(sides[1], forced, strict=True):
            total, pieces = sum(logprobs), [self._subwords.pieces[i] for i in ids]
            scores.append(Score(total, len(ids), norm(total, len(ids)), pieces, logprobs))
        return scores

    def _encode_in_parts(self, line: str) -> list[list[int]]:
        """Parts that fit the model, each with the line's language code. A blank line has none."""
        code, text = self._subwords.split_code(normalize(line))

        def fits(part: str) -> bool:
            return len(self._subwords.encode(code + part)) - 1 <= self._config.max_source_length

        return [self._subwords.encode(code + part) for part in split_to_fit(text, fits) if part]

    @torch.inference_mode()
    def _search(self, sources: list[list[int]], settings: SearchSettings) -> list[list[Finished]]:
        decoder = CachedDecoder(self._model, self._output, self._subwords, settings.beam)
        caps = [settings.cap(len(source) - 1) for source in sources]
        with hardware.computing(self._device, self._precision):
            results = search(decoder, sources, caps, settings.beam)
        if not all(results):
            raise NmtError(
                "The model's probabilities are not numbers. Try --precision fp32; "
                "if that fails too, its weights are damaged."
            )
        return results

    def _rank(self, parts: list[list[Finished]], norm: LengthNorm, nbest: int) -> list[Hypothesis]:
        """A line's best hypotheses. For a split line, the nth joins the nth of every part."""
        if not parts:
            return [Hypothesis("", 0.0, 0, 0.0)]
        ranked = [sorted(p, key=lambda h: -norm(h.logprob, len(h.tokens)))[:nbest] for p in parts]
        hypotheses = []
        for row in zip(*ranked, strict=False):
            text = " ".join(filter(None, (self._subwords.decode(h.tokens) for h in row)))
            logprob, length = sum(h.logprob for h in row), sum(len(h.tokens) for h in row)
            hypotheses.append(Hypothesis(text, logprob, length, norm(logprob, length)))
        return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)

    @torch.inference_mode()
    def _force(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        """The log-probability of each target token, given the ones before it."""
        previous = pack([[self._subwords.bos, *ids[:-1]] for ids in targets], self._device)
        target = torch.tensor([token for ids in targets for token in ids], device=self._device)
        with hardware.computing(self._device, self._precision):
            states = self._model(pack(sources, self._device), previous)
            chunks = zip(states.split(_SCORED_ROWS), target.split(_SCORED_ROWS), strict=True)
            logprobs = [
                self._output(x).log_softmax(-1, dtype=torch.float32).gather(1, gold[:, None])
                for x, gold in chunks
            ]
        sentences = torch.cat(logprobs)[:, 0].cpu().split([len(ids) for ids in targets])
        return [sentence.tolist() for sentence in sentences]


def _each_line(work: Callable[[str], Result], lines: list[str]) -> list[Result]:
    results = []
    for index, line in enumerate(lines):
        try:
            results.append(work(line))
        except NmtError as error:
            raise LineError(index, str(error)) from error
    return results


def _listed(lines: Iterable[str]) -> list[str]:
    if isinstance(lines, str):
        raise NmtError("Pass a list of lines, not one string: [text].")
    return list(lines)
