"""Checking that the models of an ensemble can translate together."""

from collections.abc import Sequence
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.text.languages import UNNAMED, likeness


def check_ensemble(folders: Sequence[Path], models: Sequence[Checkpoint]) -> None:
    first, ours = models[0], models[0].config.languages
    for folder, model in zip(folders[1:], models[1:], strict=True):
        theirs = model.config.languages
        if model.subwords.files != first.subwords.files:
            raise NmtError(
                f"{folders[0]} and {folder} have different vocabularies, so they cannot form an "
                "ensemble. Train its members on one data folder, or from one model's subwords."
            )
        named = UNNAMED not in (ours, theirs) and not first.subwords.directions.groups
        if named and not all(map(likeness, ours, theirs)):
            raise NmtError(
                f"{folders[0]} translates {ours} and {folder} {theirs}, so they cannot form an "
                "ensemble."
            )
