"""Where a model comes from and how it was trained: the `training` part of its config.json."""

from dataclasses import dataclass

from nmt_cli.model.architecture import SIZES, Architecture


@dataclass(frozen=True)
class Recipe:
    """The values of a preset. `nmt train --help` describes each."""

    encoder_layers: int
    decoder_layers: int
    width: int
    feed_forward: int
    heads: int
    initializer: str
    dropout: float
    label_smoothing: float
    batch_tokens: int
    length_band: int
    optimizer: str
    learning_rate: float | None  # None takes the paper's peak, (width * warmup)^-0.5.
    embedding_rate: float
    warmup: int
    schedule: str
    adam_beta1: float
    adam_beta2: float
    adam_epsilon: float
    weight_decay: float
    clip_norm: float
    max_steps: int | None  # With None, the run goes on while validation improves.
    valid_every: int
    save_every: int
    average: int
    patience: int
    word_dropout: float
    dropout_ramp: int
    negatives: int
    logit_adjustment: float
    embedding_epsilon: float | None  # With None, the embedding uses `adam_epsilon`.
    embedding_decay: float | None  # With None, the embedding uses `weight_decay`.
    fit_after: int  # A run of fewer steps has not learned lengths yet, so it fits no penalties.
    metric: str
    language_temperature: float
    synthetic_share: float

    def fits_penalties(self, steps: int) -> bool:
        return 0 < self.fit_after <= steps

    def architecture(self, vocab_size: int) -> Architecture:
        return Architecture(vocab_size, **{name: getattr(self, name) for name in SIZES})


@dataclass(frozen=True)
class Plan:
    """Everything that tells one run from another."""

    preset: str
    recipe: Recipe
    max_minutes: float | None
    seed: int
    data_checksum: str
    init_checksum: str | None = None  # It identifies the weights that fine-tuning started from.

    @property
    def open_ended(self) -> bool:
        return self.recipe.max_steps is None and self.max_minutes is None


@dataclass(frozen=True)
class SourceShares:
    """The shares of the training sources that have no letters, and that need byte tokens."""

    letterless: float
    bytes: float


@dataclass(frozen=True)
class TrainingRecord:
    plan: Plan | None = None  # An imported model has none.
    imported_from: str | None = None
    licence: str | None = None
    sources: SourceShares | None = None
    retired: dict[str, float] | None = None  # The run used these settings, which nmt no longer has.
