import os

import pytest


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """These tests write thousands of files, and none of them cuts the power."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
