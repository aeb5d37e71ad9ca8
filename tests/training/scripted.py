"""For tests that need no real validation, which takes most of a short run's time."""

from nmt_cli.training.run.validation import Scores, Validator


def script_bleu(monkeypatch, scores):
    scores = iter(scores)
    monkeypatch.setattr(Validator, "__call__", lambda *_: Scores(1.0, float(next(scores)), []))
