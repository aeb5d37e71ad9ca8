"""Holds models, and finds the way from one language to another."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from threading import Lock
from typing import Any

from nmt_cli.errors import NmtError, option
from nmt_cli.exchange import hub
from nmt_cli.reporting import Reporter
from nmt_cli.routing import published
from nmt_cli.routing.base import NoRouteError, Route
from nmt_cli.routing.chain import Chain
from nmt_cli.routing.network import ENGLISH, Leg, Model, Network, Reach
from nmt_cli.routing.pool import Folders, Pool
from nmt_cli.store.identity import HUB_PREFIX, identify, is_auto
from nmt_cli.subwords.directions import Direction
from nmt_cli.text.languages import AUTO, Languages, likeness, spelling_among
from nmt_cli.text.pieces import Piece
from nmt_cli.translation.pipeline import TranslatedPieces
from nmt_cli.translation.results import Translation
from nmt_cli.translation.translator import Langs, Translator, parse_langs

MAX_BYTES = 4 * 10**9
_SHOWN = 6  # A message names at most this many languages of a list.

Name = str | os.PathLike[str]


class Router:
    """Several models, each loaded when it is first needed. Threads may share a router.

    >>> Router(["de-en", "hf:google-t5/t5-small"]).translate(["Ein Hund."], langs="de-fr")
    """

    def __init__(
        self,
        models: Name | Sequence[Name],
        *,
        langs: Langs = None,
        ensembles: bool = True,
        max_bytes: int | None = MAX_BYTES,
        reporter: Reporter | None = None,
        **loading: Any,
    ) -> None:
        """Read each model's languages, but not its weights. An hf:ID is imported if need be.

        `models` has folders, hf:IDs, or "auto" for published models where the others have no way.
        With `ensembles`, a direction that every model has goes to all of them together; otherwise
        the first that has it serves it. The loaded models' weight files add up to `max_bytes` at
        most: the least recently used makes room, once no call is using it. `reporter` hears of
        downloads. `langs` is the default direction. Other keywords are `Translator.load`'s.
        """
        names = [models] if isinstance(models, str | os.PathLike) else list(models)
        if not names or not all(isinstance(name, str | os.PathLike) for name in names):
            raise NmtError(f"Name a model folder, not {models!r}.")
        self._ensembles, self._loading = ensembles, loading
        self._names, self._langs = names, parse_langs(langs)
        self._reporter = reporter or Reporter()
        self.has_auto = any(map(is_auto, names))
        self._models = [self._read(os.fspath(name)) for name in names if not is_auto(name)]
        self._network = Network(self._models)
        self._pool = Pool(self._load, max_bytes)
        self._chain = lru_cache(1024)(self._find_chain)
        self._detecting = lru_cache(64)(self._make_detecting)
        self._asking_hub = Lock()

    @cached_property
    def directions(self) -> list[Reach]:
        """List what `route` finds, as groups of `sources` and `targets`, in the usual tags.

        A source is in one group only. It may be among its own targets, which is a direction only
        if it is `monolingual`. "auto" adds the languages for which its table has a model.
        """
        named = self._network.reaches
        if not self.has_auto:
            return named
        listed, reaches = published.REACH.sources, []
        for sources, targets in named:
            both = tuple(dict.fromkeys((*targets, *listed)))
            reaches.append(Reach(tuple(code for code in sources if code in listed), both))
            reaches.append(Reach(tuple(code for code in sources if code not in listed), targets))
        taken = {code for reach in named for code in reach.sources}
        reaches.append(Reach(tuple(code for code in listed if code not in taken), listed))
        return [reach for reach in reaches if reach.sources]

    @property
    def languages(self) -> list[str]:
        """The named models' sources and targets, which a `Detector` should prefer."""
        sides = (side for reach in self._network.reaches for side in reach)
        return list(dict.fromkeys(code for side in sides for code in side))

    @property
    def monolingual(self) -> set[str]:
        """The languages that a model translates into themselves."""
        return self._network.monolingual

    @property
    def loaded(self) -> list[Folders]:
        """The folders of the models that are in memory, the least recently used first."""
        return self._pool.loaded

    @cached_property
    def identity(self) -> str | None:
        """A document's record stores this, to tell which models translated it."""
        return identify(self._names)

    @property
    def default(self) -> Languages | None:
        """`langs`, or else the models' common direction, or that in which they form a chain."""
        if self._langs:
            return self._langs
        defaults = [model.default for model in self._models if model.default]
        if not defaults or len(defaults) < len(self._models):
            return None
        if all(all(map(likeness, defaults[0], each)) for each in defaults):
            return defaults[0]
        whole = Languages(defaults[0].source, defaults[-1].target)
        is_chain = all(likeness(one.target, other.source) for one, other in pairwise(defaults))
        return whole if is_chain and not likeness(*whole) else None

    def route(self, langs: Langs = None) -> Route:
        """Return what translates "de-fr", or "auto-fr", or raise `NoRouteError`.

        It has `Translator`'s `translate`, `translate_pieces`, `stream`, `direction` and `identity`,
        and holds no weights itself. With "auto" as a model, this call may wait for a download.
        """
        wanted = parse_langs(langs) or self.default
        if not wanted:
            raise NoRouteError(f"Choose a direction, as in {option('langs', self._example())}.")
        if wanted.source == AUTO:
            return self._detecting(wanted.target)
        try:
            return self._chain(wanted, True)
        except NoRouteError:
            if legs := self._network.guess(wanted):
                return Chain(wanted, self._as_ensemble(legs), self._pool)
            raise

    def direction(self, langs: Langs = None) -> Direction:
        return self.route(langs).direction()

    def translate(
        self, lines: Iterable[str], beam: int = 5, *, langs: Langs = None, **keywords: Any
    ) -> list[Translation]:
        """Return a result for each line. The keywords are those of `Translator.translate`."""
        return self.route(langs).translate(lines, beam, **keywords)

    def stream(
        self, lines: Iterable[str], beam: int = 5, *, langs: Langs = None, **keywords: Any
    ) -> Iterator[Translation]:
        """Translate lazily. The keywords are those of `Translator.stream`."""
        return self.route(langs).stream(lines, beam, **keywords)

    def translate_pieces(
        self, passages: Iterable[Sequence[Piece]], *, langs: Langs = None, **keywords: Any
    ) -> list[TranslatedPieces]:
        """Translate texts with inline codes, for documents. This is not part of the public API."""
        return self.route(langs).translate_pieces(passages, **keywords)

    def _read(self, name: str) -> Model:
        return Model.read(name, hub.locate(name, self._reporter))

    def _load(self, folders: Folders) -> Translator:
        return Translator.load(folders, **self._loading)

    def _make_detecting(self, target: str) -> Route:
        from nmt_cli.routing.detecting import Detecting
        from nmt_cli.text.detection import Detector

        if not any(spelling_among(target, reach.targets) for reach in self.directions):
            raise self._no_route(Languages(AUTO, target))
        reaches = [each for each in self._network.reaches if spelling_among(target, each.targets)]
        detector = Detector([target, *(code for reach in reaches for code in reach.sources)])
        return Detecting(target, detector, self._chain, lambda: self.identity)

    def _find_chain(self, wanted: Languages, may_download: bool) -> Chain:
        legs = self._network.find(wanted)
        if not legs and self.has_auto:
            with self._asking_hub:
                legs = self._published_route(wanted, may_download)
        if not legs:
            raise self._no_route(wanted)
        return Chain(wanted, self._as_ensemble(legs), self._pool)

    def _as_ensemble(self, legs: list[Leg]) -> list[Leg]:
        """If every model has a one-leg route's direction, make them all translate it."""
        direction = legs[0].languages
        if len(legs) > 1 or len(self._models) < 2 or not self._ensembles:
            return legs
        alone = (Network([model]) for model in self._models)
        if all(each.find(direction) or each.guess(direction) for each in alone):
            return [Leg(tuple(self._models), direction)]
        return legs

    def _published_route(self, wanted: Languages, may_download: bool) -> list[Leg] | None:
        """Find one published model for the direction, or else a route through English."""
        if direct := self._published_model(wanted, may_download):
            return direct
        if any(likeness(ENGLISH, language) for language in wanted) or likeness(*wanted):
            return None
        legs = []
        for half in (Languages(wanted.source, ENGLISH), Languages(ENGLISH, wanted.target)):
            if not (found := self._network.find(half) or self._published_model(half, may_download)):
                return None
            legs += found
        return legs

    def _published_model(self, wanted: Languages, may_download: bool) -> list[Leg] | None:
        for hub_id in hub.available(published.candidates(wanted), may_download, self._reporter):
            network = Network([self._read(HUB_PREFIX + hub_id)])
            if legs := network.find(wanted) or network.guess(wanted):
                self._reporter.note(f"Using {HUB_PREFIX}{hub_id} for {wanted}.")
                return legs
        return None

    def _example(self) -> str:
        reaches = self._network.reaches
        pairs = (Languages(s, t) for each in reaches for s in each.sources for t in each.targets)
        return str(next((pair for pair in pairs if pair.source != pair.target), "en-de"))

    def _no_route(self, wanted: Languages) -> NoRouteError:
        message = f"No model translates {wanted}, alone or after another."
        if reaches := self._network.reaches[:_SHOWN]:
            ways = (
                f"from {_abridged(sources)} into {_abridged(targets)}"
                for sources, targets in reaches
            )
            message += f" They translate {'; '.join(ways)}."
        if self.has_auto:
            again = f"To ask it again, delete {hub.refusals_folder()}."
            return NoRouteError(f"{message} The hub has none that nmt would choose. {again}")
        return NoRouteError(f"{message} {option('model', AUTO)} finds a published one.")


def _abridged(codes: Sequence[str]) -> str:
    more = f" and {len(codes) - _SHOWN} more" if len(codes) > _SHOWN else ""
    return ", ".join(codes[:_SHOWN]) + more
