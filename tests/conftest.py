import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from nmt_cli import Translator
from tests.exchange import marian
from tests.helpers import nmt, write_corpus


def pytest_make_parametrize_id(val, argname):
    """Keep a file's content out of test ids, which must be the same in every worker.

    The bytes of a gzip or zip file hold the time at which it was made.
    """
    is_content = isinstance(val, bytes) or (isinstance(val, str) and len(val) > 60)
    return argname if is_content else None


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def _scratch_cache(tmp_path_factory):
    """Keeps the tests out of the user's nmt cache. Downloads and the compiler keep theirs."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with pytest.MonkeyPatch.context() as patch:
        for name, folder in (("HF_HOME", "huggingface"), ("ZIG_GLOBAL_CACHE_DIR", "zig")):
            patch.setenv(name, os.environ.get(name, str(usual / folder)))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Builds a folder once for all workers. NMT_TEST_FIXTURES names a place to keep them longer."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    root = Path(os.environ.get("NMT_TEST_FIXTURES", root))

    def folder(name, build):
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                shutil.rmtree(root / name, ignore_errors=True)
                build(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return folder


@pytest.fixture(scope="session")
def corpus(once):
    return once("corpus", lambda folder: write_corpus(folder, train=3000, valid=20, test=60))


@pytest.fixture(scope="session")
def data(corpus, once):
    sides = corpus / "train.en", corpus / "train.de"
    sets = "--valid", corpus / "valid", "--test", corpus / "test"
    return once("data", lambda folder: nmt("preprocess", *sides, *sets, "--data", folder))


@pytest.fixture(scope="session")
def model(data, once):
    shape = ["--width", 64, "--feed-forward", 128, "--encoder-layers", 2, "--decoder-layers", 1]
    recipe = ["--max-steps", 400, "--batch-tokens", 600, "--learning-rate", 0.008, "--dropout", 0]
    return once("model", lambda path: nmt("train", "--data", data, "-m", path, *shape, *recipe))


@pytest.fixture(scope="session")
def translator(model):
    return Translator.load(model, device="cpu")


@pytest.fixture(scope="session")
def sources(corpus):
    return (corpus / "test.en").read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="session")
def opus(corpus, once):
    return once("theirs", lambda folder: marian.build(folder, corpus))


@pytest.fixture(scope="session")
def imported(opus, once):
    return once("ours", lambda folder: nmt("import", opus, "-o", folder))


@pytest.fixture(scope="session", params=marian.VARIANTS)
def variant(request, corpus, tmp_path_factory):
    """A model that transformers built, and its import."""
    folder = tmp_path_factory.mktemp("variant")
    marian.build(folder / "theirs", corpus, **marian.VARIANTS[request.param])
    nmt("import", folder / "theirs", "-o", folder / "ours")
    return folder / "theirs", folder / "ours"
