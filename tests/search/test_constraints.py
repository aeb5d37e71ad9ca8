import itertools
import math
import random

import pytest

from nmt_cli.search.processors.constraint import Constraint
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from tests.search.table import EOS, TableEngine, expected_for, follows, found_for, random_table

TABLE = random_table(5)


def random_constraint(rng):
    """Its last place may allow end-of-sentence."""

    def path():
        places = [rng.sample(range(1, 5), rng.randint(1, 2)) for _ in range(rng.randint(1, 2))]
        return tuple(map(frozenset, [*places, rng.sample(range(5), 2)]))

    return Constraint(tuple(path() for _ in range(rng.randint(1, 3))))


@pytest.mark.parametrize("seed", range(8))
def test_a_wide_beam_finds_every_allowed_sequence_and_no_other(seed):
    constraint, forced = random_constraint(random.Random(seed)), (3,) * (seed % 2)
    bodies = (body for n in (1, 2, 3, 4) for body in itertools.product((1, 2, 3, 4), repeat=n))
    allowed = {
        s: sum(math.log(TABLE((seed,), forced + s[:i])[token]) for i, token in enumerate(s))
        for s in ((*body, EOS) for body in bodies)
        if follows(s, constraint.paths)
    }
    request = Request((seed,), 5, len(allowed), forced, processors=[constraint])
    Scheduler(TableEngine(TABLE)).run([request])
    assert found_for(request) == pytest.approx(allowed, abs=1e-4)


@pytest.mark.parametrize("rows", [7, 1000])
def test_constrained_and_free_requests_share_batches(rows):
    rng = random.Random(0)
    requests = [
        Request((n,), rng.randint(2, 8), rng.choice([1, 2, 5]), (2,) * rng.randrange(3))
        for n in range(60)
    ]
    for request in rng.sample(requests, 25):
        request.processors = [random_constraint(rng)]
    Scheduler(TableEngine(TABLE, rows=rows)).run(requests)
    for request in requests:
        assert found_for(request) == pytest.approx(expected_for(TABLE, request), abs=1e-4)
