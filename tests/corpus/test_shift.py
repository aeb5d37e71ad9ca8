import random

import pytest

from nmt_cli.corpus import shift


def sides(count, ratio=1.1, seed=0):
    """Lengths as translations have them: in proportion, give or take a fifth."""
    rng = random.Random(seed)
    lengths = [rng.randint(10, 200) for _ in range(count)]
    targets = ["y" * round(length * ratio * rng.uniform(0.8, 1.2)) for length in lengths]
    return ["x" * length for length in lengths], targets


def shifts(sources, targets):
    entries = [(n, *pair) for n, pair in enumerate(zip(sources, targets, strict=True), 1)]
    found = []
    assert list(shift.watch_for_shift(iter(entries), found.append)) == entries
    return found


@pytest.mark.parametrize("ratio", [0.3, 1.1, 3])
@pytest.mark.parametrize(("line", "lost"), [(1, 1), (400, 1), (400, 4), (990, 1), (1700, 1)])
def test_lost_lines_are_found(line, lost, ratio, monkeypatch):
    monkeypatch.setattr(shift, "_WINDOW", 1000)
    sources, targets = sides(2000, ratio)
    assert shifts(sources, targets) == []
    targets = targets[: line - 1] + targets[line - 1 + lost :] + ["y"] * lost
    (found,) = shifts(sources, targets)
    assert (found.line, found.offset, found.until) == (pytest.approx(line, abs=5), -lost, None)


def test_a_shift_that_ends():
    sources, targets = sides(1000)
    sources.insert(500, sources.pop(300))
    (found,) = shifts(sources, targets)
    assert (found.line, found.until) == pytest.approx((301, 501), abs=5)
    assert found.offset == 1


def test_lengths_that_say_nothing_are_no_shift():
    assert shifts(sides(15_000)[0], sides(15_000, seed=1)[1]) == []
    assert shifts(["Same"] * 500, ["Gleich"] * 500) == []
    assert shifts([""] * 500, [""] * 500) == []
