"""The learning rate, and the strength of dropout."""

from nmt_cli.store.training_record import Recipe

WARMUP_SHARE = 0.1  # The warm-up takes at most this share of a run.
COOLDOWN_SHARE = {"linear": 0.7, "inverse-sqrt": 0.3}


def learning_rate(recipe: Recipe, step: int, progress: float, timed: bool) -> float:
    """Return the rate of update `step`, counted from 1, when `progress` of the run is done.

    Limited by steps alone, `inverse-sqrt` is the paper's formula. Everything else is fitted to
    the run: warm by a tenth of it, and down to zero at its end. A run with no limit is at 0 until
    its end is set, and then joins that curve at two thirds.
    """
    peak: float = recipe.learning_rate or (recipe.width * recipe.warmup) ** -0.5
    warm = step / recipe.warmup
    decay: float = min(1.0, warm**-0.5) if recipe.schedule == "inverse-sqrt" else 1.0
    if timed or recipe.schedule == "linear":
        warm = max(warm, progress / WARMUP_SHARE)
        decay *= min(1.0, (1 - progress) / COOLDOWN_SHARE[recipe.schedule])
    return peak * min(1.0, warm) * decay


def dropout_strength(recipe: Recipe, epoch: int) -> float:
    """Return the share of the recipe's dropout to use. It rises each time the epochs double.

    It is 0 in the first epoch, since text that is seen for the first time cannot be overfitted.
    """
    if epoch >= recipe.dropout_ramp:
        return 1.0
    return epoch.bit_length() / ((recipe.dropout_ramp - 1).bit_length() + 1)
