"""The learning rate."""

from nmt_cli.training.presets import Recipe

WARMUP_SHARE = 0.1  # Of a run that is too short for the whole warm-up.
COOLDOWN_SHARE = {"linear": 0.7, "inverse-sqrt": 0.3}


def learning_rate(recipe: Recipe, step: int, progress: float, timed: bool) -> float:
    """The rate of update `step`, counted from 1, made when `progress` of the run is behind it.

    Without a time budget, `inverse-sqrt` is the paper's formula. Everything else is fitted to
    the run: warm by a tenth of it, and down to zero at its end.
    """
    peak: float = recipe.learning_rate or (recipe.width * recipe.warmup) ** -0.5
    warm = step / recipe.warmup
    decay: float = min(1.0, warm**-0.5) if recipe.schedule == "inverse-sqrt" else 1.0
    if timed or recipe.schedule == "linear":
        warm = max(warm, progress / WARMUP_SHARE)
        decay *= min(1.0, (1 - progress) / COOLDOWN_SHARE[recipe.schedule])
    return peak * min(1.0, warm) * decay
