"""Aligns texts in passes, each of which learns from the one before (Moore 2002).

The first pass looks far and wide, by lengths and anchors. The others weigh every word, near the
path that has been found. No band grows past a fixed width, so time is in proportion to length.
"""

from collections.abc import Sequence
from itertools import accumulate, compress
from random import Random

from nmt_cli.mining.aligning.gains import Anchors, Gains, WordTranslations
from nmt_cli.mining.aligning.habits import USUAL_SHAPES, Habits, learn_habits
from nmt_cli.mining.aligning.path import Alignment, Band, Group, best_path
from nmt_cli.mining.aligning.sentences import Texts, length_of
from nmt_cli.mining.learning import learn_lexicons
from nmt_cli.mining.lexicon import Lexicon
from nmt_cli.mining.model import Model
from nmt_cli.mining.stems import StemLists
from nmt_cli.reporting import Reporter

_FIRST_SHAPES = (1, 1), (2, 1), (1, 2)
# The first band reaches this far from the diagonal, and further by the difference in sentences.
_FIRST_REACH, _FURTHEST_REACH = 600, 4000
_REACH = 6
_PASSES = 4
_SETTLED = 0.01  # No pass follows one that has changed less than this share of the groups.
_TRAINING_CHARACTERS = 1_000_000  # The lexicons learn from this much of the texts.


def align(all_texts: Sequence[Texts], model: Model | None, reporter: Reporter) -> list[Alignment]:
    """Return the groups of each pair of texts, in order. What one pair teaches serves all."""
    all_texts = _with_glosses(all_texts, model, reporter) if model else all_texts
    stems = [[StemLists.of([each.words for each in text]) for text in texts] for texts in all_texts]
    total = sum(len(texts.source) for texts in all_texts)
    starts = [0, *accumulate(len(texts.source) for texts in all_texts)]
    found = list[Alignment]()
    for index, texts in enumerate(all_texts):
        reporter.progress("Aligning roughly", starts[index], total, "sentences")
        found.append(_first_pass(texts, Anchors(*stems[index])))
    for number in range(1, _PASSES + 1):
        paths = [alignment.groups for alignment in found]
        both = zip(all_texts, paths, strict=True)
        groups = [texts.of_group(group) for texts, path in both for group in path if all(group)]
        if not groups:
            break
        habits, lexicons = learn_habits(groups, paths), _learn_lexicons(groups)
        for index, texts in enumerate(all_texts):
            reporter.progress(f"Aligning, pass {number}", starts[index], total, "sentences")
            if all(texts):
                shapes = list(USUAL_SHAPES)
                gains = Gains(texts, habits, WordTranslations(stems[index], lexicons), shapes)
                band = Band.around(paths[index], _REACH)
                found[index] = best_path(band, shapes, gains, habits.gaps)
        both_paths = zip(paths, found, strict=True)
        if sum(len(set(new.groups) - set(old)) for old, new in both_paths) <= _SETTLED * len(
            groups
        ):
            break
    return found


def _with_glosses(all_texts: Sequence[Texts], model: Model, reporter: Reporter) -> list[Texts]:
    side = "target" if model.is_backwards else "source"
    lines = [sentence.text for texts in all_texts for sentence in getattr(texts, side)]

    def advance(share: float) -> None:
        reporter.progress("Translating", int(share * len(lines)), len(lines), "sentences")

    glosses = iter(model.glosses(lines, advance))
    return [
        texts._replace(**{side: [s._replace(gloss=next(glosses)) for s in getattr(texts, side)]})
        for texts in all_texts
    ]


def _first_pass(texts: Texts, anchors: Anchors) -> Alignment:
    sources, targets = map(len, texts)
    if not all(texts):
        missing = [Group(range(n, n + 1), range(0)) for n in range(sources)]
        return Alignment(missing + [Group(range(0), range(n, n + 1)) for n in range(targets)], 0)
    reach = min(_FIRST_REACH + abs(sources - targets), _FURTHEST_REACH)
    band = Band.diagonal(sources, targets, reach)
    # The texts' lengths give the ratio if sentences were merged, and their means if some are lost.
    ratio = length_of(texts.target) / length_of(texts.source)
    ratios = [ratio] if 0.9 < sources / targets < 1.1 else [ratio, ratio * sources / targets]
    found = [
        best_path(band, _FIRST_SHAPES, Gains(texts, habits, anchors, _FIRST_SHAPES), habits.gaps)
        for habits in map(Habits, ratios)
    ]
    return max(found, key=lambda alignment: alignment.evidence)


def _learn_lexicons(groups: Sequence[Texts]) -> tuple[Lexicon, Lexicon]:
    texts = (tuple(" ".join(each.words for each in side) for side in group) for group in groups)
    pairs = list(dict.fromkeys(texts))
    Random(0).shuffle(pairs)
    sizes = accumulate(len(source) + len(target) for source, target in pairs)
    pairs = list(compress(pairs, (size <= _TRAINING_CHARACTERS for size in sizes)))
    return learn_lexicons(*(StemLists.of([pair[side] for pair in pairs]) for side in (0, 1)))
