"""The directions that a model translates in, and the pieces that ask it for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypedDict

from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import (
    UNNAMED,
    Languages,
    identify,
    likeness,
    spelling_among,
    suitability,
)

_SHOWN = 5  # A message names at most this many directions.


class NoDirectionError(NmtError):
    def __init__(self, wanted: Languages, remedy: str) -> None:
        super().__init__(f"The model has no direction {wanted}. {remedy}")


class DirectionsRecord(TypedDict):
    groups: list[dict[str, list[str]]]
    default: dict[str, list[str]] | None


class Direction(NamedTuple):
    """One pair of languages, and the pieces that go before a source and before a target."""

    languages: Languages
    source_prefix: tuple[str, ...] = ()
    target_prefix: tuple[str, ...] = ()


class Group(NamedTuple):
    """The directions from each of `sources` to each of `targets`. No sources means any.

    In a prefix, {source} and {target} stand for the two languages as they are spelled here.
    """

    sources: tuple[str, ...]
    targets: tuple[str, ...]
    source_prefix: tuple[str, ...] = ()
    target_prefix: tuple[str, ...] = ()

    def direction(self, source: str, target: str) -> Direction:
        def fill(prefix: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(p.replace("{source}", source).replace("{target}", target) for p in prefix)

        languages = Languages(source, target)
        return Direction(languages, fill(self.source_prefix), fill(self.target_prefix))


@dataclass(frozen=True)
class Directions:
    """A model's directions. One with a single pair of languages needs no prefix, and has none."""

    groups: tuple[Group, ...] = ()
    default: Direction | None = None

    @classmethod
    def from_json(cls, content: DirectionsRecord) -> Self:
        groups = tuple(Group(**{k: tuple(v) for k, v in g.items()}) for g in content["groups"])
        if not (default := content["default"]):
            return cls(groups)
        prefixes = tuple(default["source_prefix"]), tuple(default["target_prefix"])
        return cls(groups, Direction(Languages(*default["languages"]), *prefixes))

    @classmethod
    def tagged(cls, pairs: Sequence[Languages], tag: str) -> Self:
        """Make directions that are each chosen by `tag` before the source."""
        groups = tuple(Group(pair[:1], pair[1:], (tag,)) for pair in pairs)
        return cls(groups, groups[0].direction(*pairs[0]) if len(pairs) == 1 else None)

    def to_json(self) -> DirectionsRecord:
        def fields(row: Group | Direction) -> dict[str, list[str]]:
            return {name: list(value) for name, value in row._asdict().items()}

        default = fields(self.default) if self.default else None
        return {"groups": [fields(group) for group in self.groups], "default": default}

    def describe(self) -> list[str]:
        """Return a line for each group, and one line for all the single pairs."""
        pairs, lines = [], []
        for sources, targets, *_ in self.groups:
            if len(sources) == len(targets) == 1:
                pairs.append(str(Languages(*sources, *targets)))
            elif sources == targets:
                lines.append(f"between any two of {' '.join(targets)}")
            else:
                lines.append(f"from {' '.join(sources) or 'any source'} into {' '.join(targets)}")
        lines += [", ".join(pairs)] if pairs else []
        return lines + ([f"{self.default.languages} by default"] if self.default else [])

    def find(self, wanted: Languages) -> Direction | None:
        for group in self.groups:  # Try the model's own spelling first, to avoid a slow import.
            if wanted.source in (group.sources or wanted[:1]) and wanted.target in group.targets:
                return group.direction(*wanted)
        found = [
            group.direction(source, target)
            for group in self.groups
            if (source := spelling_among(wanted.source, group.sources or wanted[:1]))
            and (target := spelling_among(wanted.target, group.targets))
        ]
        return max(found, key=lambda d: list(map(suitability, wanted, d.languages)), default=None)

    def pick(self, wanted: Languages | None) -> Direction:
        """Return `wanted`. Without it, return the default direction or the only one."""
        if wanted:
            if found := self.find(wanted):
                return found
            nearest = ", ".join(map(str, self._nearest(wanted)))
            raise NoDirectionError(wanted, f"Its nearest are {nearest}. nmt info lists them all.")
        if self.default:
            return self.default
        first, *others = self._nearest(Languages("en", "de"))
        if not others:
            return self.pick(first)
        raise NmtError(
            f"The model has several directions. Choose one, as in {option('langs', str(first))}. "
            "nmt info lists them all."
        )

    def _nearest(self, wanted: Languages) -> list[Languages]:
        def candidates() -> Iterator[Languages]:
            for group in self.groups:
                sources, targets = (
                    sorted(codes, key=lambda code: -_closeness(language, code))[:_SHOWN]
                    for language, codes in zip(wanted, group[:2], strict=True)
                )
                pairs = (Languages(s, t) for s in sources or wanted[:1] for t in targets)
                yield from (pair for pair in pairs if pair.source != pair.target or not sources)

        ranked = sorted(candidates(), key=lambda pair: -sum(map(_closeness, wanted, pair)))
        return list(dict.fromkeys(ranked))[:_SHOWN]


def only_direction(wanted: Languages | None, named: Languages) -> Direction:
    """Return the direction of a model that translates only the pair `named`."""
    if wanted and named != UNNAMED and not all(map(likeness, wanted, named)):
        raise NoDirectionError(wanted, f"It translates {named} only.")
    return Direction(wanted if wanted and named == UNNAMED else named)


def _closeness(language: str, code: str) -> float:
    """Score the same language highest, then a related one, then a similar spelling."""
    from difflib import SequenceMatcher

    if likeness(language, code):
        return 3
    ours, theirs = identify(language), identify(code)
    related = ours and theirs and ours.distance(theirs) < 25  # For example, da is related to nb.
    spellings = [code, (theirs and theirs.language) or code]
    return bool(related) + max(
        SequenceMatcher(None, language.lower(), spelling.lower()).ratio() for spelling in spellings
    )
