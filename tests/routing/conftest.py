import shutil
from dataclasses import replace

import pytest

from nmt_cli.store import checkpoint
from nmt_cli.text.languages import Languages


@pytest.fixture
def relabelled(model, tmp_path):
    """Copy the English-German model, and name other languages in the copy."""

    def copy(langs):
        folder = tmp_path / langs
        shutil.copytree(model, folder, ignore=shutil.ignore_patterns("checkpoints"))
        config = replace(checkpoint.load_config(folder), languages=Languages.parse(langs))
        checkpoint.save_config(folder, config)
        return folder

    return copy
