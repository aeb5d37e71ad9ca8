import runpy
import subprocess
import sys
from pathlib import Path

import marian
import pytest
import torch
from click.testing import CliRunner

from nmt_cli import Translator, checkpoint
from nmt_cli.cli.main import nmt as commands
from nmt_cli.decoding.batching import pack
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Transformer

ROOT = Path(__file__).parent.parent
NMT = [sys.executable, "-m", "nmt_cli"]
# The smallest useful model, for tests of everything but its quality.
MICRO = [
    *("--width", "16", "--feed-forward", "32", "--heads", "2"),
    *("--encoder-layers", "1", "--decoder-layers", "1"),
    *("--batch-tokens", "256", "--device", "cpu", "--precision", "fp32"),
]

write_corpus = runpy.run_path(str(ROOT / "examples/quickstart/generate.py"))["write_corpus"]


def nmt(*arguments):
    """Run a command in this process. It must succeed."""
    result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def refused(*arguments):
    """The message of a command that must fail without a traceback or a result."""
    result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code != 0
    assert result.stdout == ""
    assert result.stderr.count("Error:") == 1
    return result.stderr[result.stderr.index("Error:") :]


def spawn(*arguments, **options):
    """Run a command as its own process, for what needs real pipes, signals or limits."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    command = [*NMT, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=300, **options)


def random_model(vocab_size=50, seed=0, width=32, heads=4):
    """Biases and norms are random too, so that a dropped term shows."""
    torch.manual_seed(seed)
    model = Transformer(Architecture(vocab_size, 2, 2, width, 48, heads)).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    return model


def translations(model, lines, length):
    return [r.text for r in Translator.load(model).translate(lines, 1, max_length=length)]


@torch.no_grad()
def our_logits(folder, source, previous):
    """For one pair of ids."""
    model, cpu = checkpoint.load(folder).model, torch.device("cpu")
    states = model(pack([source], cpu), pack([previous], cpu))
    return torch.nn.functional.linear(states, model.output_weight, model.output_bias)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_corpus(folder, train=3000, valid=20, test=60)
    return folder


@pytest.fixture(scope="session")
def data(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    sets = ["--valid", corpus / "valid", "--test", corpus / "test"]
    nmt("preprocess", corpus / "train.en", corpus / "train.de", *sets, "--data", folder)
    return folder


@pytest.fixture(scope="session")
def model(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    shape = ["--width", 64, "--feed-forward", 128, "--encoder-layers", 2, "--decoder-layers", 1]
    recipe = ["--max-steps", 400, "--batch-tokens", 600, "--learning-rate", 0.008, "--dropout", 0]
    result = spawn("train", "--data", data, "--model", folder, *shape, *recipe)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="session")
def translator(model):
    return Translator.load(model, device="cpu")


@pytest.fixture(scope="session")
def sources(corpus):
    return (corpus / "test.en").read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="session")
def opus(corpus, tmp_path_factory):
    return marian.build(tmp_path_factory.mktemp("opus") / "theirs", corpus)


@pytest.fixture(scope="session")
def imported(opus):
    nmt("import", opus, "-o", opus.with_name("ours"))
    return opus.with_name("ours")


@pytest.fixture(scope="session", params=marian.VARIANTS)
def variant(request, corpus, tmp_path_factory):
    """A model that transformers built, and its import."""
    folder = tmp_path_factory.mktemp("variant")
    marian.build(folder / "theirs", corpus, **marian.VARIANTS[request.param])
    nmt("import", folder / "theirs", "-o", folder / "ours")
    return folder / "theirs", folder / "ours"
