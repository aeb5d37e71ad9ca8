"""For tests that need no real validation, which takes most of a short run's time."""

from nmt_cli.reporting import ValidationResult
from nmt_cli.training.run.validation import Validator


def script_bleu(monkeypatch, scores):
    scores = iter(scores)

    def validate(validator, _model, size, info):
        figures = {"valid_loss": 1.0, "valid_bleu": float(next(scores)), "valid_chrf": 0.0}
        figures |= {"valid_pairs": size, "valid_checksum": validator.checksum(size)}
        return ValidationResult(step=info.step, averaged=info.averaged, **figures), []

    monkeypatch.setattr(Validator, "__call__", validate)
