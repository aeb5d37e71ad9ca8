"""A model's shortlist, and its file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nmt_cli.errors import DamagedError, option
from nmt_cli.model.architecture import Weights
from nmt_cli.store import checkpoint, manifest
from nmt_cli.store.checkpoint import SHORTLIST, ModelConfig
from nmt_cli.subwords.directions import Direction


@dataclass(frozen=True)
class Shortlist:
    common: NDArray[np.int64]  # The tokens that every sentence gets, end-of-sentence first.
    translations: NDArray[np.int32]  # Each source token's further tokens, padded with -1.
    # The pieces that start a source and a target in the one direction that it was learned for.
    prefixes: tuple[str, ...] = ()

    def suits(self, direction: Direction) -> bool:
        return self.prefixes in ((), (*direction.source_prefix, *direction.target_prefix))

    def within(self, size: int) -> "Shortlist":
        """Leave out the tokens that a data folder has added to a model's `size`."""
        table = self.translations[:size]
        table = np.where(table < size, table, -1)
        return replace(self, common=self.common[self.common < size], translations=table)

    def tokens_for(self, source: Sequence[int]) -> NDArray[np.int32]:
        """Return a sentence's own tokens, in order. None of them is a common one."""
        tokens = set(self.translations[list(source)].ravel().tolist())
        return np.array(sorted(token for token in tokens if token >= 0), np.int32)


def save_shortlist(folder: Path, config: ModelConfig, shortlist: Shortlist) -> None:
    tensors: Weights = {"common": shortlist.common, "translations": shortlist.translations}
    facts = config.subwords | ({"prefixes": shortlist.prefixes} if shortlist.prefixes else {})
    checkpoint.save_tensors(folder / SHORTLIST, tensors, facts)


def load_shortlist(folder: Path, config: ModelConfig) -> Shortlist:
    path, size = folder / SHORTLIST, config.architecture.vocab_size
    remedy = f"Learn it with nmt shortlist, or translate with {option('shortlist', False)}."
    try:
        tensors, facts = checkpoint.load_tensors(path), checkpoint.load_facts(path)
    except DamagedError as error:
        raise DamagedError(error.cause, remedy) from error
    with manifest.reading(path, remedy):
        prefixes = tuple(facts.pop("prefixes", ()))
        if facts != config.subwords:
            raise ValueError("it is of another vocabulary")
        common, table = tensors["common"], tensors["translations"]
        shaped = (common.ndim, table.shape[:-1]) == (1, (config.subwords["size"],))
        whole = common.dtype.kind == table.dtype.kind == "i"
        if not (shaped and whole and common.min() >= 0 and max(common.max(), table.max()) < size):
            raise ValueError("it lists tokens that the model lacks")
        if len(set(common.tolist())) < len(common):
            raise ValueError("it lists a token twice")
        return Shortlist(common.astype(np.int64), table.astype(np.int32), prefixes)
