"""The Python entry point: text in, translations or scores out."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, starmap
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar, Unpack

from nmt_cli.engines.choice import choose_device, cpu_only, make_engine
from nmt_cli.errors import LineError, NmtError, NotNumbersError, PairTooLongError, option
from nmt_cli.exchange.hub import locate
from nmt_cli.reporting import Reporter
from nmt_cli.search.options import SearchKeywords, SearchOptions, check_whole
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.shortlist.table import Shortlist, load_shortlist
from nmt_cli.store import checkpoint
from nmt_cli.subwords.directions import Direction
from nmt_cli.text.languages import Languages
from nmt_cli.text.normalization import check_unicode, normalize
from nmt_cli.translation import splitting
from nmt_cli.translation.results import Extension, Hypothesis, Score, Trace, TraceStep, Translation

if TYPE_CHECKING:
    import torch

MAX_THREADS = 1024
MAX_SCORED_TOKENS = 16_384  # A side. Attention's time grows with the square of the length.

Result = TypeVar("Result")
Langs = str | tuple[str, str] | None  # "en-de" or ("en", "de"), in any spelling.


class _Line(NamedTuple):
    text: str
    parts: dict[Request, str]  # Each is searched apart. A blank line has none.
    sentences: int


class Translator:
    """A trained model. Make one with `Translator.load`. Several threads may use it at once."""

    def __init__(
        self,
        loaded: checkpoint.Checkpoint,
        precision: str,
        shortlist: Shortlist | None = None,
        device: str = "cpu",
        threads: int | None = None,
        langs: Langs = None,
    ) -> None:
        self._config, self._subwords = loaded.config, loaded.subwords
        self._langs, self._directions = _parse(langs), dict[Languages | None, Direction]()
        if self._langs:
            self.direction()  # An unknown one is refused before the weights are read.
        self._engine = make_engine(loaded, device, precision, shortlist, threads)
        self._scoring = Scheduler(self._engine)
        self._searching = Scheduler(self._engine, shortlist=True) if shortlist else self._scoring
        self._shortlist = shortlist
        self._reload: Callable[[], Self] | None = None

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = "nmt-model",
        *,
        device: "str | int | torch.device | None" = "auto",
        precision: str = "auto",
        shortlist: bool | None = None,
        threads: int | None = None,
        langs: Langs = None,
    ) -> Self:
        """Open a model folder, or hf:ID. The keywords take the command line's values.

        By default, a CPU uses the model's shortlist if it has one, unless `precision` is fp32.
        """
        if not isinstance(model, str | os.PathLike):
            raise NmtError(f"Name a model folder, not {model!r}.")
        check_whole(threads=threads or 0)
        if threads is not None and not 1 <= threads <= MAX_THREADS:
            raise NmtError(f"{option('threads')} must be from 1 to {MAX_THREADS}, not {threads}.")
        where = choose_device(device, precision)
        folder = locate(model, Reporter())
        if shortlist and where != "cpu":
            raise cpu_only(option("shortlist", True))
        if shortlist is None and where == "cpu" and precision != "fp32":
            shortlist = (folder / checkpoint.SHORTLIST).exists()
        with checkpoint.open_lazily(folder) as loaded:
            listed = load_shortlist(folder, loaded.config) if shortlist else None
            translator = cls(loaded, precision, listed, where, threads, langs)
        settings: dict[str, Any] = {"device": where, "precision": translator.precision}
        settings |= {"shortlist": bool(shortlist), "threads": threads, "langs": langs}
        translator._reload = partial(cls.load, folder.resolve(), **settings)
        return translator

    def __reduce__(self) -> tuple[Callable[[], Self], tuple[()]]:
        """A worker process opens the same folder, with the same settings."""
        if not self._reload:
            raise NmtError("Only a Translator from Translator.load can be sent to a process.")
        return self._reload, ()

    @property
    def precision(self) -> str:
        """The one in use, which is never auto."""
        return self._engine.precision

    @property
    def shortlist(self) -> bool:
        """Whether `translate` uses one. `score` never does."""
        return self._searching is not self._scoring

    @property
    def languages(self) -> tuple[str, str]:
        """The source's and the target's."""
        return self._langs or self._config.languages

    @property
    def language_codes(self) -> tuple[str, ...]:
        """A multilingual model's codes, such as >>fra<<. One of them may start a source."""
        return self._subwords.language_codes

    def direction(self, langs: Langs = None) -> Direction:
        """The one that `langs` picks, or the default. Raises if the model has no such one."""
        wanted = _parse(langs) or self._langs
        if wanted not in self._directions:
            self._directions[wanted] = self._subwords.direction(wanted, self._config.languages)
        return self._directions[wanted]

    def translate(
        self,
        lines: Iterable[str],
        beam: int = 5,
        *,
        langs: Langs = None,
        on_progress: Callable[[float], None] | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> list[Translation]:
        """A result for each line, in order. `beam=1` is greedy decoding.

        `on_progress` is called now and then with the share of the work that is done.
        """
        options = SearchOptions(beam, **keywords)
        searched = self._search(lines, options, self.direction(langs), on_progress)
        return [self._result(line, options) for line in searched]

    def stream(
        self,
        lines: Iterable[str],
        beam: int = 5,
        *,
        langs: Langs = None,
        read_ahead: int = 1000,
        **keywords: Unpack[SearchKeywords],
    ) -> Iterator[Translation]:
        """`translate`, lazily: it takes `read_ahead` lines, yields their results, and goes on."""
        check_whole(read_ahead=read_ahead)
        if read_ahead < 1:
            raise NmtError("read_ahead must be at least 1.")
        remaining, done = _iterate(lines), 0
        while block := list(islice(remaining, read_ahead)):
            try:
                yield from self.translate(block, beam, langs=langs, **keywords)
            except LineError as error:
                raise LineError(done + error.index, error.cause) from error
            done += len(block)

    def trace(
        self, line: str, beam: int = 5, *, langs: Langs = None, **keywords: Unpack[SearchKeywords]
    ) -> tuple[Translation, list[Trace]]:
        """One line's translation, and every step of the search for each of its parts."""
        options = SearchOptions(beam, **keywords)
        (searched,) = self._search([line], options, self.direction(langs), traced=True)
        traces = [
            Trace(part, self._steps(request), self._rank([request], options, beam))
            for request, part in searched.parts.items()
        ]
        return self._result(searched, options), traces

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        langs: Langs = None,
        length_norm: str = "average",
        alpha: float | None = None,
    ) -> list[Score]:
        """The model's log-probability of each target, given its source."""
        options = SearchOptions(length_norm=length_norm, alpha=alpha)
        direction = self.direction(langs)
        encode = partial(self._subwords.encode, direction=direction)
        sides = (
            _each_line(encode, _iterate(sources)),
            _each_line(partial(encode, side="target"), _iterate(targets)),
        )
        if len(sides[0]) != len(sides[1]):
            raise NmtError(f"There are {len(sides[0])} sources but {len(sides[1])} targets.")
        for index, pair in enumerate(zip(*sides, strict=True)):
            if max(map(len, pair)) > MAX_SCORED_TOKENS:
                raise PairTooLongError(index, MAX_SCORED_TOKENS)
        requests = [Request(source, prefix=target) for source, target in zip(*sides, strict=True)]
        self._scoring.run(requests)
        scores, given = [], len(direction.target_prefix)  # A language tag is given, not predicted.
        for request in requests:
            logprobs, pieces = request.prefix_logprobs[given:], self._subwords.pieces
            total, tokens = sum(logprobs), [pieces[token] for token in request.prefix[given:]]
            if math.isnan(total):
                raise NotNumbersError
            score = options.score(total, len(tokens))
            scores.append(Score(total, len(tokens), score, tokens, logprobs))
        return scores

    def _search(
        self,
        texts: Iterable[str],
        options: SearchOptions,
        direction: Direction,
        on_progress: Callable[[float], None] | None = None,
        traced: bool = False,
    ) -> list[_Line]:
        prepare = partial(self._prepare, options=options, direction=direction, traced=traced)
        lines = _each_line(prepare, _iterate(texts))
        requests = [request for line in lines for request in line.parts]
        listed = self._shortlist and self._shortlist.suits(direction)
        (self._searching if listed else self._scoring).run(requests, on_progress)
        if not all(request.finished for request in requests):
            raise NotNumbersError
        return lines

    def _prepare(
        self, line: str, options: SearchOptions, direction: Direction, traced: bool
    ) -> _Line:
        """Cut a line into parts that fit the model. Each gets the direction, or the line's code."""
        code, text = self._subwords.split_code(normalize(line))
        language, ids = direction.languages.source, dict[str, list[int]]()
        prefix = self._subwords.ids_of(direction.target_prefix, "target")

        def fits(part: str) -> bool:
            ids[part] = self._subwords.encode(code + part, "source", direction)
            return len(ids[part]) - 1 <= self._config.max_source_length

        def request(part: str) -> Request:
            source = ids.get(part) or self._subwords.encode(code + part, "source", direction)
            cap = options.cap(len(source) - 1 - len(direction.source_prefix))
            return Request(source, cap, options.beam, prefix, options.batch_size, traced)

        sentences = splitting.split_sentences(text, language) if options.split_sentences else [text]
        parts = [p for s in sentences for p in splitting.split_to_fit(s, fits, language)]
        return _Line(
            line, {request(p): code + p for p in parts if normalize(p)}, len(sentences) or 1
        )

    def _result(self, line: _Line, options: SearchOptions) -> Translation:
        hypotheses = self._rank(list(line.parts), options, options.nbest)
        return Translation(line.text, hypotheses, len(line.parts) or 1, line.sentences)

    def _rank(self, parts: list[Request], options: SearchOptions, count: int) -> list[Hypothesis]:
        """A line's best hypotheses. For a split line, the nth joins the nth of every part."""
        if not parts:
            return [Hypothesis("", 0.0, 0, 0.0)]
        ranked = [
            sorted(part.finished, key=lambda h: -options.score(h.logprob, len(h.tokens)))[:count]
            for part in parts
        ]
        hypotheses = []
        for row in zip(*ranked, strict=False):
            text = splitting.join(self._subwords.decode(h.tokens) for h in row)
            logprob, length = sum(h.logprob for h in row), sum(len(h.tokens) for h in row)
            hypotheses.append(Hypothesis(text, logprob, length, options.score(logprob, length)))
        return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)

    def _steps(self, request: Request) -> list[TraceStep]:
        subwords = self._subwords

        def extension(tokens: list[int], logprob: float) -> Extension:
            *before, last = tokens
            ended = last == subwords.eos
            return Extension(subwords.decode(before), subwords.pieces[last], logprob, ended)

        return [
            TraceStep([*starmap(extension, step.kept)], [*starmap(extension, step.pruned)])
            for step in request.steps
        ]


def _parse(langs: Langs) -> Languages | None:
    match langs:
        case None:
            return None
        case str():
            return Languages.parse(langs)
        case (str(source), str(target)):
            return Languages(source, target)
    raise NmtError(f"{option('langs')} takes two codes, such as en-de, not {langs!r}.")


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
