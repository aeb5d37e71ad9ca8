"""What is known of each family of models, and does not show in a model's shape.

A model records only its family's name. So a new trait is a field and its values here: it needs no
new format version, and models that were imported earlier have it too.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    exported_as: str  # The `model_type` that transformers knows it by.
    label_smoothing: float = 0.1  # Its published models were trained with this much.
    # Larger weights need a higher rate in fine-tuning, so these two multiply it.
    weight_scale: float = 1.0
    tied_embedding_scale: float = 1.0  # This applies on top, if the embedding is the output layer.
    overflows_fp16: bool = False  # Its activations pass 65,504, the largest fp16 number.
    longest_source: int | None = None  # In tokens. It loses the end of a longer sentence.


FAMILIES = {
    "nmt": Traits("marian"),  # These are the models that nmt trains from scratch.
    "marian": Traits("marian"),
    "m2m_100": Traits("m2m_100"),
    "t5": Traits(
        "t5",
        label_smoothing=0.0,
        weight_scale=10.0,
        tied_embedding_scale=10.0,
        overflows_fp16=True,
        longest_source=68,
    ),
}
