"""For tests that need no real validation, which takes most of a short run's time."""

from nmt_cli.reporting import Scores
from nmt_cli.training.run.validation import Validation, Validator


def validation_with(bleu):
    return Validation(Scores(1.0, float(bleu), 0.0), {}, "bleu", [])


def script_bleu(monkeypatch, scores):
    scores = iter(scores)
    monkeypatch.setattr(Validator, "__call__", lambda *_: validation_with(next(scores)))
