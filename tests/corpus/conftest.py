import pytest

from nmt_cli.cli.main import _as_flag
from nmt_cli.errors import option_spelling


@pytest.fixture(autouse=True)
def _options_as_flags():
    """Corpora are read only for the command line, so its messages are the ones to check."""
    token = option_spelling.set(_as_flag)
    yield
    option_spelling.reset(token)
