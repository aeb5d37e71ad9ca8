"""Models named hf:ID, with a local folder in place of the hub."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nmt_cli import Translator
from nmt_cli.exchange import repository
from nmt_cli.exchange.hub import locate
from nmt_cli.reporting import Reporter
from nmt_cli.store import checkpoint
from tests.helpers import nmt, refused

MODEL = "hf:org/t5"


@pytest.fixture
def downloads(built, tmp_path, monkeypatch):
    """The names of the files that the hub has been asked for."""
    theirs, names = built("t5")[0], []

    def download(_id, name, _reporter):
        names.append(name)
        return theirs / name if (theirs / name).exists() else None

    monkeypatch.setattr(repository, "_download", download)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return names


def test_two_at_once_import_it_once_and_later_ones_need_no_hub(built, downloads):
    def score(model):
        return Translator.load(model, langs="en-de").score(["A dog."], ["Ein Hund."])

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(score, [MODEL, MODEL]))
    assert downloads.count("config.json") == 1
    downloads.clear()
    assert [*found, score(MODEL)] == [score(built("t5")[1])] * 3
    assert not downloads


def test_every_command_takes_it(corpus, downloads):
    Path("in").write_text("A dog.\n")
    sets = corpus / "test", "--valid", corpus / "valid", "--test", "in,in", "--langs", "en-de"
    nmt("preprocess", *sets, "--reuse", MODEL)
    nmt("translate", "in", "-m", MODEL, "--langs", "en-de", "--max-length", 3)
    nmt("score", "in", "in", "-m", MODEL, "--langs", "en-de")
    nmt("export", "--to", "huggingface", "-m", MODEL, "-o", "exported")
    nmt("average", MODEL, MODEL, "-o", "mean")
    assert "Imported" in nmt("info", "-m", MODEL).stdout
    assert "--init" in refused("train", "-m", MODEL)
    assert downloads.count("config.json") == 1


def test_an_older_release_can_share_the_cache(downloads):
    theirs = Path("cache/nmt/models/org--t5").resolve()
    ours = locate(MODEL, Reporter())
    assert not theirs.exists()  # That release would refuse the format version.
    config = json.loads((ours.rename(theirs) / "config.json").read_bytes())
    del config["architecture"]["family"]
    (theirs / "config.json").write_text(json.dumps(config | {"format_version": 4}))
    downloads.clear()
    found = checkpoint.load_config(locate(MODEL, Reporter()))
    assert (found.label_smoothing, found.architecture.overflows_fp16) == (0, True)
    assert not downloads


def test_a_malformed_id_is_refused(downloads):
    assert "not a hub id" in refused("info", "hf:org/t5/main")
    assert not downloads
