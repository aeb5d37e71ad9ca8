"""Every preset, as its differences from the paper's base model."""

import math
from dataclasses import replace

from nmt_cli.model.architecture import Architecture
from nmt_cli.store.training_record import Plan, Recipe

LARGE_CORPUS = 100_000  # A corpus is large from this many pairs.
_MINI_CORPUS = 20_000
# A preset needs a budget of this many minutes on one core, in fp32, to overtake the one below it.
_MINI_MINUTES, _MINI_MINUTES_WITH_RARE_TOKENS, _SMALL_MINUTES = 32, 128, 480

METRICS = ("auto", "bleu", "chrf", "chrf++", "loss")

_BASE = Recipe()
_BIG = replace(
    _BASE,
    width=1024,
    feed_forward=4096,
    heads=16,
    dropout=0.3,
    max_steps=300_000,
    save_every=600,  # The paper's hardware made this many steps in ten minutes.
    average=20,
)
_TINY = replace(
    _BASE,
    encoder_layers=4,
    decoder_layers=3,
    width=128,
    feed_forward=256,
    heads=4,
    initializer="small",
    dropout=0.15,
    word_dropout=0.15,
    dropout_ramp=32,
    negatives=768,
    batch_tokens=1536,
    length_band=64,  # A small batch of one length is a biased sample.
    optimizer="muon",
    learning_rate=4e-3,
    embedding_rate=3.0,
    warmup=150,
    schedule="linear",
    weight_decay=0.2,
    clip_norm=1.0,
    max_steps=None,
    valid_every=2000,
    save_every=500,
    average=1,
    fit_after=1000,
)
_MINI = replace(_TINY, width=192, feed_forward=512, heads=6, dropout=0.2, learning_rate=3e-3)
_SMALL = replace(
    _TINY,
    encoder_layers=6,
    decoder_layers=3,
    width=256,
    feed_forward=1024,
    negatives=2048,
    batch_tokens=4096,
    learning_rate=2e-3,
    warmup=400,
    weight_decay=0.1,
    save_every=1000,
)
PRESETS = {"tiny": _TINY, "mini": _MINI, "small": _SMALL, "base": _BASE, "big": _BIG}

FINE_TUNE = "fine-tune"  # It is stored in place of a preset's name. The shape is the model's own.
_FINE_TUNE = replace(
    _BASE,
    negatives=1024,
    batch_tokens=1024,
    length_band=64,
    warmup=100,
    schedule="linear",
    clip_norm=1.0,
    valid_every=1000,
    save_every=500,
    average=1,
)
_FINE_TUNE_EPOCHS = 10
_FINE_TUNE_STEPS = 50, 10_000


def fine_tuning(shape: Architecture, tokens: int, batch_tokens: int | None, gpu: bool) -> Recipe:
    """Return the recipe for a corpus of `tokens` a side. A wider model needs a lower rate."""
    least, most = _FINE_TUNE_STEPS
    steps = _FINE_TUNE_EPOCHS * tokens // (batch_tokens or _FINE_TUNE.batch_tokens)
    rate = 1e-4 * (512 / shape.width) ** 1.5
    return replace(
        _FINE_TUNE,
        max_steps=min(max(steps, least), most),
        learning_rate=shape.traits.weight_scale * rate,
        embedding_rate=shape.traits.tied_embedding_scale if shape.tied_output else 1.0,
        label_smoothing=shape.traits.label_smoothing,
        negatives=0 if gpu else _FINE_TUNE.negatives,
    )


def saves_for_the_average(plan: Plan) -> bool:
    """Tell whether checkpoints come at the paper's interval, which a fast GPU covers in a minute.

    The average needs only their weights. An interval that the user chose is for resuming.
    """
    preset = PRESETS.get(plan.preset)
    return bool(preset and preset.average > 1 and preset.save_every == plan.recipe.save_every)


def recipe_for(name: str, source: str, target: str, gpu: bool) -> Recipe:
    """Return the preset, adjusted to the languages and the device."""
    if (name, source, target) == ("big", "en", "fr"):  # The paper uses less dropout here.
        return replace(_BIG, dropout=0.1)
    # The presets that sample the softmax are so small that a GPU gains nothing from it.
    return replace(PRESETS[name], negatives=0) if gpu else PRESETS[name]


def for_rare_tokens(recipe: Recipe) -> Recipe:
    """Adjust `tiny`, `mini` or `small` to a large or multilingual corpus.

    With Adam's usual epsilon and the layers' decay, a rare token forgets all between two uses. On
    a small corpus, which is read many times, that forgetting regularises. The logit adjustment
    keeps a model that is too small for its corpus from falling back on frequent words.
    """
    return replace(
        recipe,
        initializer="lexical",
        embedding_rate=5.0,
        embedding_epsilon=5e-4,
        embedding_decay=0.01,
        logit_adjustment=0.25,
    )


def choose_preset(
    pairs: int, rare_tokens: bool, gpu: bool, minutes: float | None, cores: int
) -> str:
    """Choose the largest model that the corpus supports and the device can train in the time."""
    if gpu and pairs >= 1_000_000 and (minutes is None or minutes >= 60):
        return "base"
    budget = math.inf if gpu else (minutes or 0) * cores
    if pairs >= LARGE_CORPUS and budget >= _SMALL_MINUTES:
        return "small"
    needed = _MINI_MINUTES_WITH_RARE_TOKENS if rare_tokens else _MINI_MINUTES
    return "mini" if pairs >= _MINI_CORPUS and budget >= needed else "tiny"
