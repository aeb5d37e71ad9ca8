"""What tests of several folders share."""

import runpy
import subprocess
import sys
from pathlib import Path

import torch
from click.testing import CliRunner

from nmt_cli import Translator
from nmt_cli.cli.main import nmt as commands
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.layout import Packed
from nmt_cli.model.transformer import Transformer
from nmt_cli.store import checkpoint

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


def pack(sentences):
    tokens = torch.tensor([token for sentence in sentences for token in sentence])
    return Packed.of(tokens, torch.tensor([len(sentence) for sentence in sentences]))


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
    results = Translator.load(model).translate(lines, 1, max_length=length, raw=True)
    return [result.text for result in results]


@torch.no_grad()
def our_logits(folder, source, previous):
    """For one pair of ids."""
    loaded = checkpoint.load(folder)
    model = Transformer.from_weights(loaded.config.architecture, loaded.weights)
    states = model(pack([source]), pack([previous]))
    return torch.nn.functional.linear(states, model.output_weight, model.output_bias)
