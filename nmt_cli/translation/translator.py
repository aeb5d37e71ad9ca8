"""The Python entry point: text in, translations or scores out."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count, islice
from threading import Event
from typing import TYPE_CHECKING, Any, Self, Unpack

from nmt_cli.engines.choice import choose_device, make_engine
from nmt_cli.engines.ensemble import Ensemble
from nmt_cli.engines.interface import Forced, Pair
from nmt_cli.errors import LineError, NmtError, option
from nmt_cli.exchange.hub import locate
from nmt_cli.reporting import Reporter
from nmt_cli.search.options import SearchOptions, check_whole
from nmt_cli.search.request import check_wanted
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.store import checkpoint
from nmt_cli.store.identity import identify
from nmt_cli.subwords.directions import Direction
from nmt_cli.text.languages import Languages
from nmt_cli.text.pieces import Piece, written
from nmt_cli.translation.ensembling import check_ensemble
from nmt_cli.translation.inputs import each_line, iterate, prepare_lines
from nmt_cli.translation.options import Keywords, make_options
from nmt_cli.translation.pipeline import Pipeline, TranslatedPieces
from nmt_cli.translation.results import Score, Trace, Translation
from nmt_cli.translation.scoring import score_pairs
from nmt_cli.translation.searching import Searcher
from nmt_cli.translation.source.parts import Line
from nmt_cli.translation.source.preparing import Preparer
from nmt_cli.translation.source.repertoire import Repertoire
from nmt_cli.translation.source.scripts import Scripts
from nmt_cli.translation.target.checks import Checker
from nmt_cli.translation.target.constraining import Constrainer
from nmt_cli.translation.tracing import trace_of

if TYPE_CHECKING:
    import torch

MAX_THREADS = 1024

Model = str | os.PathLike[str]
Langs = str | tuple[str, str] | None  # "en-de" or ("en", "de"), in any spelling.


class Translator:
    """A trained model. Make one with `Translator.load`. Several threads may use it at once."""

    def __init__(
        self,
        loaded: checkpoint.Checkpoint | Sequence[checkpoint.Checkpoint],
        precision: str,
        device: str = "cpu",
        threads: int | None = None,
        langs: Langs = None,
    ) -> None:
        members = [loaded] if isinstance(loaded, checkpoint.Checkpoint) else loaded
        self._config, self._subwords = members[0].config, members[0].subwords
        self._langs, self._directions = parse_langs(langs), dict[Languages | None, Direction]()
        if self._langs:
            self.direction()  # An unknown one is refused before the weights are read.
        engines = [make_engine(each, device, precision, threads) for each in members]
        self._engine = Ensemble(engines) if len(engines) > 1 else engines[0]
        self._scheduler = Scheduler(self._engine)
        self._repertoire = Repertoire(self._subwords, self._config)
        self._scripts = Scripts(self._subwords, self._config)
        self._constrainer = Constrainer(self._subwords)
        self.identity: str | None = None  # The record of documents names the model by it.
        self._reload: Callable[[], Self] | None = None

    @classmethod
    def load(
        cls,
        model: Model | Sequence[Model] = "nmt-model",
        *,
        device: "str | int | torch.device | None" = "auto",
        precision: str = "auto",
        threads: int | None = None,
        langs: Langs = None,
    ) -> Self:
        """Open a model folder, an hf:ID, or a list of them as an ensemble.

        The keywords take the command line's values.
        """
        names: Any = model if isinstance(model, list | tuple) and model else [model]
        if not all(isinstance(name, str | os.PathLike) for name in names):
            raise NmtError(f"Name a model folder, not {model!r}.")
        check_whole(threads=threads or 0)
        if threads is not None and not 1 <= threads <= MAX_THREADS:
            raise NmtError(f"{option('threads')} must be from 1 to {MAX_THREADS}, not {threads}.")
        where = choose_device(device, precision)
        folders = [locate(name, Reporter()) for name in names]
        with ExitStack() as stack:
            loaded = [stack.enter_context(checkpoint.open_lazily(folder)) for folder in folders]
            check_ensemble(folders, loaded)
            translator = cls(loaded, precision, where, threads, langs)
        precision = translator.precision if len(folders) == 1 else precision
        settings: dict[str, Any] = {"device": where, "precision": precision}
        settings |= {"threads": threads, "langs": langs}
        translator.identity = identify(names)
        translator._reload = partial(cls.load, [path.resolve() for path in folders], **settings)
        return translator

    def __reduce__(self) -> tuple[Callable[[], Self], tuple[()]]:
        """A worker process opens the same folder, with the same settings."""
        if not self._reload:
            raise NmtError("Only a Translator from Translator.load can be sent to a process.")
        return self._reload, ()

    @property
    def precision(self) -> str:
        """The precision in use, which is never auto."""
        return self._engine.precision

    @property
    def languages(self) -> tuple[str, str]:
        """The source language and the target language."""
        return self._langs or self._config.languages

    @property
    def language_codes(self) -> tuple[str, ...]:
        """A multilingual OPUS-MT model's codes, such as >>fra<<. One may start a source."""
        return self._subwords.language_codes

    @property
    def directions(self) -> list[Languages]:
        """The model's directions, the default first. `load(langs=…)` leaves only that one."""
        known = self._subwords.directions
        if self._langs or not known.groups:
            return [self.direction().languages]
        pairs = [known.default.languages] if known.default else []
        for sources, targets, *_ in known.groups:
            # With no sources listed, OPUS-MT has one, and MADLAD reads all that it writes.
            sources = sources or (self.languages[:1] if self.language_codes else targets)
            pairs += (Languages(s, t) for s in sources for t in targets if s != t)
        return list(dict.fromkeys(pairs))

    def direction(self, langs: Langs = None) -> Direction:
        """Return the direction that `langs` picks, or the default. An unknown one is an error."""
        wanted = parse_langs(langs) or self._langs
        if wanted not in self._directions:
            self._directions[wanted] = self._subwords.direction(wanted, self._config.languages)
        return self._directions[wanted]

    def translate(
        self,
        lines: Iterable[str],
        beam: int = 5,
        *,
        langs: Langs = None,
        prefixes: Iterable[str | None] | None = None,
        line_numbers: Iterable[int] | None = None,
        on_progress: Callable[[float], None] | None = None,
        cancel: Event | None = None,
        **keywords: Unpack[Keywords],
    ) -> list[Translation]:
        """Return a result for each line, in order. `beam=1` is greedy decoding.

        `prefixes` has the text that each translation must start with, or None. A line's samples
        depend on its number: 1, 2 and so on, or `line_numbers`. `on_progress` is called now and
        then with the share of the work that is done. Another thread may set `cancel`, which ends
        the call with an NmtError.
        """
        pipeline = self._pipeline(beam, keywords, langs, cancel=cancel)
        numbers = count(1) if line_numbers is None else line_numbers
        prepared = prepare_lines(pipeline, lines, prefixes, numbers)
        return list(map(pipeline.as_text, prepared, pipeline.run(prepared, on_progress)))

    def translate_pieces(
        self,
        passages: Iterable[Sequence[Piece]],
        beam: int = 5,
        *,
        langs: Langs = None,
        on_progress: Callable[[float], None] | None = None,
        cancel: Event | None = None,
        **keywords: Unpack[Keywords],
    ) -> list[TranslatedPieces]:
        """Translate texts with inline codes, for documents. This is not part of the public API."""
        pipeline = self._pipeline(beam, keywords | {"markup": "none"}, langs, cancel=cancel)
        prepared = list[Line]()
        for number, pieces in enumerate(passages, 1):
            check_wanted(cancel)
            prepared.append(pipeline.preparer.from_passage(pieces))
            prepared[-1].number = number
        results = []
        for line, searches in zip(prepared, pipeline.run(prepared, on_progress), strict=True):
            check_wanted(cancel)
            best = pipeline.as_pieces(line, searches)[0]
            # A passage that had no codes gets none, even if its text looks like tags.
            results.append(best._replace(pieces=[written(best.pieces)]) if line.text else best)
        return results

    def stream(
        self,
        lines: Iterable[str],
        beam: int = 5,
        *,
        langs: Langs = None,
        prefixes: Iterable[str | None] | None = None,
        read_ahead: int = 1000,
        **keywords: Unpack[Keywords],
    ) -> Iterator[Translation]:
        """Translate lazily: take `read_ahead` lines, yield their results, and go on."""
        check_whole(read_ahead=read_ahead)
        if read_ahead < 1:
            raise NmtError("read_ahead must be at least 1.")
        pipeline = self._pipeline(beam, keywords, langs)
        remaining, done = iterate(lines), 0
        typed = None if prefixes is None else iterate(prefixes)
        while block := list(islice(remaining, read_ahead)):
            block_prefixes = None if typed is None else islice(typed, len(block))
            try:
                prepared = prepare_lines(pipeline, block, block_prefixes, count(done + 1))
            except LineError as error:
                raise LineError(done + error.index, error.cause) from error
            yield from map(pipeline.as_text, prepared, pipeline.run(prepared))
            done += len(block)

    def trace(
        self,
        line: str,
        beam: int = 5,
        *,
        langs: Langs = None,
        line_number: int = 1,
        **keywords: Unpack[Keywords],
    ) -> tuple[Translation, list[Trace]]:
        """Return one line's translation, and every step of the search for each of its parts."""
        pipeline = self._pipeline(beam, keywords, langs, traced=True)
        (prepared,) = prepare_lines(pipeline, [line], None, [line_number])
        (searches,) = pipeline.run([prepared])
        traces = [
            trace_of(pipeline.searcher, search) for search in searches if search.request.observer
        ]
        return pipeline.as_text(prepared, searches), traces

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        langs: Langs = None,
        length_norm: str = "average",
        alpha: float | None = None,
    ) -> list[Score]:
        """Return the model's log-probability of each target, given its source."""
        direction = self.direction(langs)
        options = self._fitted(SearchOptions(length_norm=length_norm, alpha=alpha), direction)
        sides = self._encode(sources, targets, direction)
        return score_pairs(self._scheduler, self._subwords, direction, options, *sides)

    def force(self, sources: Iterable[str], targets: Iterable[str]) -> list[Forced]:
        """Return all that the model says of each pair. This is not part of the public API."""
        return self._scheduler.force(
            list(map(Pair, *self._encode(sources, targets, self.direction())))
        )

    def _encode(
        self, sources: Iterable[str], targets: Iterable[str], direction: Direction
    ) -> tuple[list[list[int]], list[list[int]]]:
        encode = partial(self._subwords.encode, direction=direction)
        return each_line(encode, sources), each_line(partial(encode, side="target"), targets)

    def _pipeline(
        self,
        beam: int,
        keywords: Keywords,
        langs: Langs,
        traced: bool = False,
        cancel: Event | None = None,
    ) -> Pipeline:
        direction = self.direction(langs)
        # The caller's own codes are kept, as a region chooses between a termbase's en-GB and en-US.
        languages = parse_langs(langs) or self._langs or direction.languages
        search, text = make_options(beam, keywords, languages)
        search = self._fitted(search, direction)
        preparer = Preparer(
            self._subwords, self._repertoire, self._scripts, direction, text, self._config
        )
        searcher = Searcher(
            self._subwords, direction, search, self._scheduler, text.raw, traced, cancel
        )
        checker = Checker(direction.languages, self._config.label_smoothing)
        return Pipeline(text, preparer, searcher, self._constrainer, checker)

    def _fitted(self, options: SearchOptions, direction: Direction) -> SearchOptions:
        """Add the penalties that training has fitted, unless the caller has chosen any."""
        fitted = self._config.penalties.get(str(direction.languages))
        if not (fitted and options.leaves_penalties):
            return options
        if options.beam == 1:  # Greedy search takes the most probable token. Alpha only scores.
            return replace(options, alpha=fitted.alpha)
        return replace(options, **vars(fitted))


def parse_langs(langs: Langs) -> Languages | None:
    match langs:
        case None:
            return None
        case str():
            return Languages.parse(langs)
        case (str(source), str(target)):
            return Languages(source, target)
    raise NmtError(f"{option('langs')} takes two codes, such as en-de, not {langs!r}.")
