"""Where a model comes from and how it was trained: the `training` part of its config.json."""

from dataclasses import dataclass

from nmt_cli.model.architecture import SIZES, Architecture


@dataclass(frozen=True)
class Recipe:
    """The settings that `nmt train --help` describes. The defaults are the paper's base model."""

    encoder_layers: int = 6
    decoder_layers: int = 6
    width: int = 512
    feed_forward: int = 2048
    heads: int = 8
    initializer: str = "xavier"
    dropout: float = 0.1
    label_smoothing: float = 0.1
    batch_tokens: int = 25_000
    length_band: int = 1
    optimizer: str = "adam"
    learning_rate: float | None = None  # None takes the paper's peak, (width * warmup)^-0.5.
    embedding_rate: float = 1.0
    warmup: int = 4000
    schedule: str = "inverse-sqrt"
    adam_beta1: float = 0.9
    adam_beta2: float = 0.98
    adam_epsilon: float = 1e-9
    weight_decay: float = 0.0
    clip_norm: float = 0.0
    max_steps: int | None = 100_000  # With None, the run goes on while validation improves.
    valid_every: int = 3000
    save_every: int = 1500  # The paper's hardware made this many steps in ten minutes.
    average: int = 5
    patience: int = 0
    word_dropout: float = 0.0
    dropout_ramp: int = 0
    negatives: int = 0
    logit_adjustment: float = 0.0
    embedding_epsilon: float | None = None  # With None, the embedding uses `adam_epsilon`.
    embedding_decay: float | None = None  # With None, the embedding uses `weight_decay`.
    fit_after: int = 0  # A shorter run has not learned lengths yet, so it fits no penalties.
    metric: str = "auto"
    language_temperature: float = 5.0
    synthetic_share: float = 0.5

    def fits_penalties(self, steps: int) -> bool:
        return 0 < self.fit_after <= steps

    def architecture(self, vocab_size: int) -> Architecture:
        return Architecture(vocab_size, **{name: getattr(self, name) for name in SIZES})


@dataclass(frozen=True)
class Plan:
    """A plan holds the settings that tell one training run from another."""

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
