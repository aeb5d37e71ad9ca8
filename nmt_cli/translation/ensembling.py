"""Checking that the models of an ensemble can translate together."""

from collections.abc import Sequence
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.subwords.directions import Directions
from nmt_cli.text.languages import UNNAMED, likeness


def check_ensemble(folders: Sequence[Path], models: Sequence[Checkpoint]) -> None:
    """An ensemble has the directions of its first member, so the others must have them too."""
    first, ours = models[0], models[0].config.languages
    groups = first.subwords.directions.groups
    for folder, model in zip(folders[1:], models[1:], strict=True):
        theirs = model.config.languages
        if model.subwords.files != first.subwords.files:
            raise NmtError(
                f"{folders[0]} and {folder} have different vocabularies, so they cannot form an "
                "ensemble. Train its members on one data folder."
            )
        if lacking := [group for group in groups if group not in model.subwords.directions.groups]:
            raise NmtError(
                f"{folders[0]} translates {Directions(tuple(lacking)).describe()[0]}, and {folder} "
                "does not. In an ensemble, name first a model whose directions all the others have."
            )
        if not groups and UNNAMED not in (ours, theirs) and not all(map(likeness, ours, theirs)):
            raise NmtError(
                f"{folders[0]} translates {ours} and {folder} {theirs}, so they cannot form an "
                "ensemble."
            )
