"""Steering by an approved translation, on a table of probabilities."""

import pytest

from nmt_cli.search.processors.following import Following, Guide, GuideToken
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from tests.search.table import EOS, TableEngine, random_table

TABLE = random_table(30)
SOURCE = [5, 6, 7, EOS]
APPROVED = [9, 4, 12, 8, 20, EOS]


def best(head_start, cost, least_length=0, prefix=()):
    tokens = [GuideToken(token, 1.0, head_start, True, False) for token in APPROVED]
    following = Following([Guide(tokens, 1.0, cost, 0, cost)], least_length, 100, prefix)
    request = Request(SOURCE, 12, 4, prefix, processors=[following])
    Scheduler(TableEngine(TABLE)).run([request])
    return max(request.finished, key=lambda each: each.logprob + each.bonus)


def test_a_firm_guide_is_followed_and_its_score_never_passes_zero():
    found = best(head_start=1000, cost=5)
    assert found.tokens == APPROVED
    assert found.logprob < -1
    assert found.logprob + found.bonus == pytest.approx(0, abs=1e-3)


def test_a_guide_goes_on_after_a_forced_prefix():
    assert best(1000, 5, prefix=APPROVED[:2]).tokens == APPROVED[2:]


def test_a_guide_with_no_strength_changes_nothing():
    plain = Request(SOURCE, 12, 4)
    Scheduler(TableEngine(TABLE)).run([plain])
    assert best(0, 0) == max(plain.finished, key=lambda each: each.logprob)


def test_a_hypothesis_does_not_end_short():
    assert len(best(0, 0).tokens) < 9 <= len(best(0, 0, least_length=8).tokens)
