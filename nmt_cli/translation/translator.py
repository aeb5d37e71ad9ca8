"""The Python entry point: text in, translations or scores out."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

from nmt_cli.engines.pytorch import kernels
from nmt_cli.engines.pytorch.engine import Engine
from nmt_cli.errors import LineError, NmtError, NotNumbersError, PairTooLongError
from nmt_cli.model import hardware
from nmt_cli.search.beam import Finished
from nmt_cli.search.options import LengthNorm, SearchSettings, check_whole
from nmt_cli.shortlist.table import Shortlist, load_shortlist
from nmt_cli.store import checkpoint
from nmt_cli.text.normalization import check_unicode, normalize
from nmt_cli.translation import splitting
from nmt_cli.translation.results import Hypothesis, Score, Trace, Translation
from nmt_cli.translation.tracing import PRUNED, Recorder

MAX_SCORED_TOKENS = 16_384  # A side. Attention's time grows with the square of the length.

Result = TypeVar("Result")


class Translator:
    """A trained model. Make one with `Translator.load`. Several threads may use it at once."""

    def __init__(
        self,
        loaded: checkpoint.Checkpoint,
        precision: str,
        lexicon: Shortlist | None = None,
        device: str = "cpu",
    ) -> None:
        self._config, self._subwords = loaded.config, loaded.subwords
        self._engine = Engine(loaded, precision, lexicon, device)

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = "nmt-model",
        *,
        device: str = "auto",
        precision: str = "auto",
        shortlist: bool | None = None,
    ) -> Self:
        """Open a model folder. `device` and `precision` take the command line's values.

        By default, a CPU uses the model's shortlist if it has one, unless `precision` is fp32.
        """
        if not isinstance(model, str | os.PathLike):
            raise NmtError(f"Name a model folder, not {model!r}.")
        if precision not in ("auto", "int8", *hardware.DTYPES):
            raise NmtError(f"Unknown precision {precision!r}. Use auto, fp32, bf16, fp16 or int8.")
        where = hardware.choose_device("cpu" if (precision, device) == ("int8", "auto") else device)
        if precision == "int8" and where.type != "cpu":
            raise NmtError("--precision int8 runs on the CPU only. Add --device cpu.")
        loaded = checkpoint.load(Path(model))
        if shortlist and where.type != "cpu":
            raise NmtError("--shortlist runs on the CPU only. Add --device cpu.")
        if shortlist is None and where.type == "cpu" and precision != "fp32":
            shortlist = Path(model, checkpoint.SHORTLIST).exists()
        lexicon = load_shortlist(Path(model), loaded.config) if shortlist else None
        if precision == "auto":
            precision = kernels.fastest_precision(where, loaded.config.architecture.width)
        return cls(loaded, precision, lexicon, str(where))

    @property
    def precision(self) -> str:
        """The one in use, which is never auto."""
        return self._engine.precision

    @property
    def shortlist(self) -> bool:
        """Whether `translate` uses one. `score` never does."""
        return self._engine.listed is not None

    @property
    def languages(self) -> tuple[str, str]:
        """The source's and the target's."""
        return self._config.languages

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
        split_sentences: bool = False,
        on_progress: Callable[[float], None] | None = None,
    ) -> list[Translation]:
        """A result for each line, in order. `beam=1` is greedy decoding.

        `on_progress` is called now and then with the share of the work that is done.
        """
        settings = SearchSettings(beam, nbest, max_length, batch_size)
        norm = LengthNorm(length_norm, alpha)
        texts = list(_iterate(lines))
        cuts = _each_line(partial(self._cut, split_sentences=split_sentences), texts)
        encoded = [self._subwords.encode(part) for parts, _ in cuts for part in parts]
        found = iter(self._engine.search(encoded, settings, on_progress))
        return [
            Translation(
                text, self._rank([next(found) for _ in parts], norm, nbest), len(parts) or 1, n
            )
            for text, (parts, n) in zip(texts, cuts, strict=True)
        ]

    def stream(
        self,
        lines: Iterable[str],
        beam: int = 5,
        *,
        nbest: int = 1,
        length_norm: str = "average",
        alpha: float | None = None,
        max_length: int | None = None,
        batch_size: int | None = None,
        split_sentences: bool = False,
        read_ahead: int = 1000,
    ) -> Iterator[Translation]:
        """`translate`, lazily: it takes `read_ahead` lines, yields their results, and goes on."""
        check_whole(read_ahead=read_ahead)
        if read_ahead < 1:
            raise NmtError("read_ahead must be at least 1.")
        remaining, done = _iterate(lines), 0
        while block := list(islice(remaining, read_ahead)):
            try:
                yield from self.translate(
                    block,
                    beam,
                    nbest=nbest,
                    length_norm=length_norm,
                    alpha=alpha,
                    max_length=max_length,
                    batch_size=batch_size,
                    split_sentences=split_sentences,
                )
            except LineError as error:
                raise LineError(done + error.index, error.cause) from error
            done += len(block)

    def trace(
        self,
        line: str,
        beam: int = 5,
        *,
        nbest: int = 1,
        length_norm: str = "average",
        alpha: float | None = None,
        max_length: int | None = None,
        split_sentences: bool = False,
    ) -> tuple[Translation, list[Trace]]:
        """One line's translation, and every step of the search for each of its parts."""
        settings = SearchSettings(beam, nbest, max_length, None)
        norm = LengthNorm(length_norm, alpha)
        ((parts, n),) = _each_line(partial(self._cut, split_sentences=split_sentences), [line])
        found, traces = [], []
        for part in parts:
            recorder, source = Recorder(self._subwords), self._subwords.encode(part)
            found += self._engine.search_batch([source], settings, recorder, PRUNED)
            traces.append(Trace(part, recorder.steps, self._rank(found[-1:], norm, beam)))
        return Translation(line, self._rank(found, norm, nbest), len(parts) or 1, n), traces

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
            _each_line(self._subwords.encode, _iterate(sources)),
            _each_line(partial(self._subwords.encode, side="target"), _iterate(targets)),
        )
        if len(sides[0]) != len(sides[1]):
            raise NmtError(f"There are {len(sides[0])} sources but {len(sides[1])} targets.")
        for index, pair in enumerate(zip(*sides, strict=True)):
            if max(map(len, pair)) > MAX_SCORED_TOKENS:
                raise PairTooLongError(index, MAX_SCORED_TOKENS)
        scores = []
        for ids, logprobs in zip(sides[1], self._engine.force(*sides), strict=True):
            total, pieces = sum(logprobs), [self._subwords.pieces[i] for i in ids]
            if math.isnan(total):
                raise NotNumbersError
            scores.append(Score(total, len(ids), norm(total, len(ids)), pieces, logprobs))
        return scores

    def _cut(self, line: str, split_sentences: bool) -> tuple[list[str], int]:
        """Parts that fit the model, each with the line's language code, and the sentences' count.

        A blank line has no parts.
        """
        code, text = self._subwords.split_code(normalize(line))
        language = self._config.languages.source

        def fits(part: str) -> bool:
            return len(self._subwords.encode(code + part)) - 1 <= self._config.max_source_length

        sentences = splitting.split_sentences(text, language) if split_sentences else [text]
        parts = [p for s in sentences for p in splitting.split_to_fit(s, fits, language)]
        return [code + part for part in parts if normalize(part)], len(sentences) or 1

    def _rank(self, parts: list[list[Finished]], norm: LengthNorm, nbest: int) -> list[Hypothesis]:
        """A line's best hypotheses. For a split line, the nth joins the nth of every part."""
        if not parts:
            return [Hypothesis("", 0.0, 0, 0.0)]
        ranked = [sorted(p, key=lambda h: -norm(h.logprob, len(h.tokens)))[:nbest] for p in parts]
        hypotheses = []
        for row in zip(*ranked, strict=False):
            text = splitting.join(self._subwords.decode(h.tokens) for h in row)
            logprob, length = sum(h.logprob for h in row), sum(len(h.tokens) for h in row)
            hypotheses.append(Hypothesis(text, logprob, length, norm(logprob, length)))
        return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)


def _each_line(work: Callable[[str], Result], lines: Iterable[str]) -> list[Result]:
    results = []
    for index, line in enumerate(lines):
        try:
            if not isinstance(line, str):
                raise NmtError(f"a line must be a string, not {type(line).__name__}.")
            check_unicode(line)
            results.append(work(line))
        except NmtError as error:
            raise LineError(index, str(error)) from error
    return results


def _iterate(lines: Iterable[str]) -> Iterator[str]:
    if isinstance(lines, str):
        raise NmtError("Pass a list of lines, not one string: [text].")
    try:
        return iter(lines)
    except TypeError:
        raise NmtError(f"Pass an iterable of lines, not {type(lines).__name__}.") from None
