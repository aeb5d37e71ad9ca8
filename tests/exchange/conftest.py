import pytest

from tests.exchange import families
from tests.helpers import nmt


@pytest.fixture(scope="session")
def built(corpus, once):
    """A model that transformers built, and its import with English to German as the default."""

    def folders(kind):
        theirs = once(f"theirs-{kind}", lambda folder: families.build(folder, corpus, kind))
        command = "import", theirs, "--langs", "en-de", "-o"
        return theirs, once(f"ours-{kind}", lambda folder: nmt(*command, folder))

    return folders
