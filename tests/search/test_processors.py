"""A processor from outside the package, against the plain search."""

import random
from dataclasses import dataclass

import pytest

from nmt_cli.search.processors.interface import Processor
from nmt_cli.search.processors.penalties import Penalties
from nmt_cli.search.processors.sampling import Sampler
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from tests.search.table import EOS, TableEngine, found_for, penalty, plain_search, random_table

TABLE = random_table(30)


@dataclass(frozen=True)
class HeadStart(Processor):
    """The next token of `match` gets a bonus. The state counts the tokens of it seen so far."""

    match: tuple[int, ...]
    bonus: float

    def start(self):
        return 0

    def named(self, state):
        return [self.match[state]]

    def rescore(self, extensions, states):
        for row, state in enumerate(states):
            if state is not None:
                extensions.bonuses[row, extensions.tokens[row] == self.match[state]] += self.bonus

    def after(self, state, token):
        seen = state + 1 if token == self.match[state] else state
        return seen if seen < len(self.match) else None


def matched(match, tokens):
    """Count how many tokens at the start of `match` occur in `tokens`, in their order."""
    rest = iter(tokens)
    return sum(token in rest for token in match)


@pytest.mark.parametrize("rows", [1, 9, 1000])
def test_a_new_processor_steers_the_search_and_leaves_the_logprob_alone(rows):
    rng, requests = random.Random(0), []
    for n in range(24):
        head_start = HeadStart((*rng.choices(range(1, 30), k=3), EOS), rng.choice([0.5, 2, 6]))
        processors = [Penalties(1, 2), head_start][n % 2 :]
        requests.append(Request((n,), 7, rng.randint(1, 4), (5, 6)[: n % 3], None, processors))
    Scheduler(TableEngine(TABLE, rows=rows)).run([*requests, Request((99,), 9, 2)])
    for request in requests:

        def bonus(tokens, own=request.processors):
            penalized = penalty(tokens, 1, 2) if len(own) == 2 else 0
            return own[-1].bonus * matched(own[-1].match, tokens) - penalized

        settings = request.source, request.cap, request.beam, request.prefix
        expected = plain_search(TABLE, *settings, bonus=bonus)
        assert found_for(request) == pytest.approx(expected, abs=1e-4)


def test_samples_are_drawn_from_the_steered_distribution():
    request = Request((1,), 9, 5, processors=[HeadStart((7, 8, EOS), 50), Sampler()])
    Scheduler(TableEngine(TABLE)).run([request])
    assert [tokens for tokens, *_ in request.finished] == [[7, 8, EOS]] * 5


def test_requests_with_equal_processors_share_one_call(monkeypatch):
    sizes = []
    monkeypatch.setattr(Penalties, "rescore", lambda _, own, states: sizes.append(len(own.tokens)))
    requests = [Request((n,), 2, processors=[Penalties(1, 2)]) for n in range(10)]
    Scheduler(TableEngine(TABLE)).run(requests)
    assert sizes == [10]
