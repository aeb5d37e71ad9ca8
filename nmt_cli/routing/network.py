"""The directions that some models have, and the shortest way from one language to another."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

from nmt_cli.store import checkpoint
from nmt_cli.text.languages import (
    UNNAMED,
    Languages,
    is_group,
    likeness,
    spelling_among,
    suitability,
    tag_of,
)

ENGLISH = "en"
_ANY_LANGUAGE = "mul"  # OPUS-MT's models for all languages have this source.


class Reach(NamedTuple):
    """Each of `sources` can be translated into each of `targets`, except into itself."""

    sources: tuple[str, ...]
    targets: tuple[str, ...]


@dataclass(frozen=True)
class Model:
    """What a model's folder tells without its weights. Languages are in the model's own codes."""

    name: str  # This is the path or hf:ID that the user gave.
    folder: Path
    reaches: tuple[Reach, ...]
    default: Languages | None

    @classmethod
    def read(cls, name: str, folder: Path) -> Self:
        config = checkpoint.load_config(folder)
        subwords = checkpoint.subwords_of(folder, config)
        named, directions = config.languages, subwords.directions
        if not directions.groups:
            return cls(name, folder, (Reach(named[:1], named[1:]),), named)
        reaches = []
        for sources, targets, *_ in directions.groups:
            # If no sources are listed, the config names OPUS-MT's, and MADLAD's are its targets.
            sources = sources or (named[:1] if subwords.language_codes else targets)
            reaches.append(Reach(sources, targets))
        default = directions.default.languages if directions.default else None
        if len(reaches) == len(reaches[0].sources) == len(reaches[0].targets) == 1:
            default = Languages(*reaches[0].sources, *reaches[0].targets)
        return cls(name, folder, tuple(reaches), default)


class Leg(NamedTuple):
    """One step of a route. Several models are an ensemble."""

    models: tuple[Model, ...]
    languages: Languages

    @property
    def folders(self) -> tuple[Path, ...]:
        return tuple(model.folder for model in self.models)


class _Node(NamedTuple):
    model: Model
    sources: tuple[str, ...]
    targets: tuple[str, ...]


class Network:
    """A graph whose nodes are the models' reaches. A common language joins two nodes."""

    def __init__(self, models: Sequence[Model]) -> None:
        self._nodes = [_Node(model, *reach) for model in models for reach in model.reaches]

    @cached_property
    def monolingual(self) -> set[str]:
        """These languages have a model that rewrites them, as one for simplification does."""
        nodes = (node for node in self._nodes if len(node.sources) == 1)
        return {_tags(node.sources)[0] for node in nodes if node.sources == node.targets}

    @cached_property
    def reaches(self) -> list[Reach]:
        """List every direction, in the tags that clients expect. No source is listed twice."""
        source_tags = [_tags(node.sources) for node in self._nodes]
        target_tags = [_tags(node.targets) for node in self._nodes]
        starts: dict[str, list[int]] = {}
        for index, tags in enumerate(source_tags):
            for tag in tags:
                starts.setdefault(tag, []).append(index)
        sources_by_start: dict[tuple[int, ...], list[str]] = {}
        for tag, indices in starts.items():
            sources_by_start.setdefault(tuple(indices), []).append(tag)
        reaches = []
        for first, sources in sources_by_start.items():
            ends = [path[-1] for paths in self._paths(first) for path in paths]
            targets = dict.fromkeys(tag for end in ends for tag in target_tags[end])
            others = [tag for tag in targets if [tag] != sources or tag in self.monolingual]
            reaches.append(Reach(tuple(sources), tuple(others or targets)))
        return reaches

    def find(self, wanted: Languages) -> list[Leg] | None:
        """Return the shortest route. Among equals, the closest codes win, then the first model."""
        starts = [i for i, node in enumerate(self._nodes) if _source_code(node, wanted.source)]
        for paths in self._paths(starts):
            if routes := [legs for path in paths if (legs := self._legs(path, wanted))]:
                return max(routes, key=lambda legs: _preference(legs, wanted))
            if likeness(*wanted):  # A round trip is no translation.
                break
        return None

    def guess(self, wanted: Languages) -> list[Leg] | None:
        """Trust the caller that a model which does not name its languages has this direction.

        Such a model has a group as its source, as OPUS-MT's ROMANCE does, or src and tgt.
        """
        for node in self._nodes:
            source = _source_code(node, wanted.source)
            if _is_unnamed(node.sources) and (tag_of(wanted.source) or node.sources[0] in UNNAMED):
                source = wanted.source
            target = _code(wanted.target, node.targets)
            if _is_unnamed(node.targets):
                target = wanted.target
            if source and target and source != target:
                return [Leg((node.model,), Languages(source, target))]
        return None

    def _paths(self, starts: Iterable[int]) -> Iterator[list[list[int]]]:
        """Yield the paths of one node, then of two, and so on. Each node ends one path at most."""
        paths = [[start] for start in starts]
        seen = {path[0] for path in paths}
        while paths:
            yield paths
            longer = []
            for path in paths:
                for following in self._pivots[path[-1]]:
                    if following not in seen:
                        seen.add(following)
                        longer.append([*path, following])
            paths = longer

    @cached_property
    def _pivots(self) -> list[dict[int, tuple[str, str]]]:
        """For each node, map those that can follow it to the two codes of their common language."""
        return [
            {
                index: pivot
                for index, second in enumerate(self._nodes)
                if second.model is not first.model and (pivot := _pivot(first, second))
            }
            for first in self._nodes
        ]

    def _legs(self, path: list[int], wanted: Languages) -> list[Leg] | None:
        nodes = [self._nodes[index] for index in path]
        source = _source_code(nodes[0], wanted.source)
        target = _code(wanted.target, nodes[-1].targets)
        if not (source and target) or (source == target and len(nodes[0].targets) > 1):
            return None
        between = [code for one, other in pairwise(path) for code in self._pivots[one][other]]
        codes = [source, *between, target]
        directions = map(Languages, codes[::2], codes[1::2])
        return [Leg((node.model,), each) for node, each in zip(nodes, directions, strict=True)]


def _code(language: str, codes: Sequence[str]) -> str | None:
    return language if language in codes else spelling_among(language, codes)


def _source_code(node: _Node, language: str) -> str | None:
    if node.sources == (_ANY_LANGUAGE,) and tag_of(language):
        return language
    return _code(language, node.sources)


def _is_unnamed(codes: Sequence[str]) -> bool:
    return len(codes) == 1 and (codes[0] in UNNAMED or is_group(codes[0]))


def _pivot(first: _Node, second: _Node) -> tuple[str, str] | None:
    """Find a language that `first` writes and `second` reads. Models know English best."""
    for language in (ENGLISH, *first.targets):
        written = _code(language, first.targets)
        if written and (read := _code(written, second.sources)):
            return written, read
    return None


def _preference(legs: list[Leg], wanted: Languages) -> tuple[object, ...]:
    """Rank a route: a model of the source language beats a catch-all, then closer codes win."""
    is_catch_all = legs[0].models[0].reaches[0].sources == (_ANY_LANGUAGE,)
    codes = legs[0].languages.source, legs[-1].languages.target
    # Two spellings of one language, such as de and deu_Latn, must not outrank the models' order.
    tags = [tag_of(code) or code for code in codes]
    return not is_catch_all, *map(suitability, wanted, tags)


def _tags(codes: Sequence[str]) -> list[str]:
    """Return the usual tag of each code. Codes that would share a tag stay as they are."""
    tags = [tag_of(code) or code for code in codes]
    counts = Counter(tags)
    return [tag if counts[tag] == 1 else code for code, tag in zip(codes, tags, strict=True)]
