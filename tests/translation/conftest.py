from dataclasses import replace

import pytest

from nmt_cli import Translator
from nmt_cli.store import checkpoint
from tests.engines.reference import random_checkpoint


@pytest.fixture(scope="session")
def untrained(model):
    loaded = checkpoint.load(model)
    weights = random_checkpoint(loaded.config.architecture).weights
    return Translator(replace(loaded, weights=weights), "fp32")


@pytest.fixture(scope="session")
def marian(imported):
    return Translator.load(imported)


@pytest.fixture(params=["translator", "untrained", "marian"])
def any_model(request):
    return request.getfixturevalue(request.param)
