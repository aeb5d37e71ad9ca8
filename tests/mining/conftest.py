import pytest


@pytest.fixture(scope="session")
def pairs(corpus):
    sides = ((corpus / f"train.{code}").read_text("utf-8").splitlines() for code in ("en", "de"))
    return list(zip(*sides, strict=True))
