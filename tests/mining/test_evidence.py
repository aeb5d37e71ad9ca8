"""The lexicon and the path, against brute force."""

import math
from functools import cache

import numpy as np
import pytest

from nmt_cli.mining.aligning.habits import USUAL_SHAPES
from nmt_cli.mining.aligning.path import Band, GapCosts, best_path
from nmt_cli.mining.learning import learn_lexicons
from nmt_cli.mining.stems import StemLists, kinds_of


def stems(text):
    return StemLists.of([text]).stems.tolist()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Himalaya", "himalayenne"),
        ("ÉTAGE", "etagen"),
        ("8,848", "8.848"),
        ("٢٠٢٤", "2024"),
        ("„ja“", "« ja »"),
        ("猫和狗", "猫 和 狗"),
    ],
)
def test_spellings_of_one_word_share_their_stems(one, other):
    assert stems(one) == stems(other)
    assert stems(one) != stems("else")


@pytest.fixture(scope="module")
def lexicons(pairs):
    return learn_lexicons(*map(StemLists.of, zip(*pairs[:600], strict=True)))


@pytest.mark.parametrize(("word", "meaning"), [("Hund", "dog"), ("weil", "because")])
def test_a_word_is_explained_by_its_translation(lexicons, word, meaning):
    lexicon = lexicons[1]
    row = lexicon.stems.tolist().index(*stems(word))
    assert [lexicon.counterparts[row, lexicon.weights[row].argmax()]] == stems(meaning)


def test_a_pair_cannot_vouch_for_itself(pairs):
    odd = [*pairs[:200], ("quux frob quux", "zork blee")]
    sources, targets = map(StemLists.of, zip(*odd, strict=True))
    evidence = learn_lexicons(sources, targets)[1].evidence(targets, sources)
    assert (evidence[-2:] <= 0).all()
    assert evidence[:-2].mean() > 0.5


def by_formula(lexicon, stem, others):
    known = lexicon.stems.tolist()
    row = known.index(stem) if stem in known else len(known) + kinds_of(stem)
    counterparts = [stem, *lexicon.counterparts[row, 1:]]
    support = sum(
        w * others.count(c) for c, w in zip(counterparts, lexicon.weights[row], strict=True)
    )
    return math.log(lexicon.unexplained[row] + support / max(len(others), 1))


def test_evidence_follows_its_formula_for_pairs_and_for_runs(lexicons, pairs):
    sources, targets = zip(
        *pairs[700:704], ("Bern 12", "Bern 12 neu"), ("", "ja"), ("no", ""), strict=True
    )
    own, others, lexicon = StemLists.of(targets), StemLists.of(sources), lexicons[1]
    both = zip(sources, targets, strict=True)
    expected = [by_formula(lexicon, stem, stems(s)) for s, t in both for stem in stems(t)]
    assert lexicon.evidence(own, others) == pytest.approx(expected)
    table = lexicon.evidence_table(own, others, 3)
    for more, last, index in np.ndindex(table.shape):
        run = [stem for text in sources[last - more : last + 1] for stem in stems(text)]
        if last >= more:
            total = sum(by_formula(lexicon, stem, run) for stem in stems(targets[index]))
            assert table[more, last, index] == pytest.approx(total, abs=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_the_path_is_the_best_in_its_band(seed):
    random, shapes, gaps = np.random.default_rng(seed), list(USUAL_SHAPES), GapCosts(-3, -0.5)
    sources, targets = random.integers(1, 45, 2).tolist()
    table = random.normal(-4, 2, (len(shapes), sources + 1, targets + 1))

    def gains(rows, columns):
        return table[:, rows.start : rows.stop, columns.start : columns.stop]

    band = Band.diagonal(sources, targets, seed % 7 + 1)
    if seed % 2:
        band = Band.around(best_path(band, shapes, gains, gaps).groups, 2)

    @cache
    def best(row, column, by_gap):
        if min(row, column) < 0 or not band.starts[row] <= column < band.ends[row]:
            return -math.inf
        if by_gap:
            before = (row - 1, column), (row, column - 1)
            return max(best(*cell, gap) + gaps[gap] for cell in before for gap in (False, True))
        totals = (
            best(row - height, column - width, gap) + table[index, row, column]
            for index, (height, width) in enumerate(shapes)
            for gap in (False, True)
        )
        return max(totals) if row or column else 0

    groups, evidence = best_path(band, shapes, gains, gaps)
    assert evidence == pytest.approx(max(best(sources, targets, gap) for gap in (False, True)))
    assert [n for group in groups for n in group.sources] == list(range(sources))
    assert [n for group in groups for n in group.targets] == list(range(targets))
    total, after_gap = 0, False
    for rows, columns in groups:
        shape = len(rows), len(columns)
        total += (
            table[shapes.index(shape), rows.stop, columns.stop] if all(shape) else gaps[after_gap]
        )
        after_gap = not all(shape)
    assert total == pytest.approx(evidence)
