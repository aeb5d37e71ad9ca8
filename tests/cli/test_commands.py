import json
import math
import os
import select
import subprocess
from pathlib import Path

import pytest
import torch

from nmt_cli import Translator
from nmt_cli.cli.views.display import Display
from tests.helpers import NMT, nmt, refused, spawn


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_raw_text_to_bleu(corpus, data, model):
    """The fixtures have run preprocess and train. No test sentence was seen in training."""
    translated = spawn("translate", "-m", model, input=(corpus / "test.en").read_bytes())
    piped = spawn("bleu", corpus / "test.de", "--format", "jsonl", input=translated.stdout)
    alone = spawn("bleu", "--data", data, "-m", model, "--format", "jsonl")
    assert records(piped)[0]["bleu"] > 80
    assert records(alone)[0]["bleu"] == records(piped)[0]["bleu"]
    assert b"translating the test set" in alone.stderr


def test_one_line_out_for_each_line_in(model, translator, sources):
    long_line = " ".join(["the small dog sees a cat"] * 334)
    lines = [sources[0], "", "  \t", "\u200b", long_line, "[/red] </s> 🦊", sources[1]]
    result = nmt("translate", write("in", lines), "-m", model, "--greedy")
    output = result.stdout.split("\n")
    first, last = translator.translate(sources[:2], beam=1)
    assert [*output[:4], *output[6:]] == [first.text, "", "", "", last.text, ""]
    assert len(output[4].split()) > 128  # The length cap of one part.
    assert "line 5: too long" in result.stderr


def test_an_open_pipe_is_answered_at_once_in_an_ascii_locale(model, translator):
    line = "The kings see the girl."
    expected = translator.translate([line])[0].text
    assert not expected.isascii()
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*NMT, "translate", "-m", model], env=env, bufsize=0, **pipes) as process:
        for spelling in (line, line.replace(" ", "\xa0")):
            process.stdin.write(f"{spelling}\n".encode())
            assert select.select([process.stdout], [], [], 60)[0]
            assert process.stdout.readline().decode() == expected + "\n"
        process.stdout.close()  # As `| head` does.
        process.stdin.write(b"More.\n")
        process.stdin.close()
        assert process.stderr.read() == b""


def test_nbest_lists(model, translator, sources):
    options = ["translate", write("in", sources[:2]), "-m", model, "--nbest", 3, "--device", "cpu"]
    expected = translator.translate(sources[:2], nbest=3)
    keys = "text", "logprob", "length", "score", "flags"
    hypotheses = ([{key: getattr(h, key) for key in keys} for h in r.hypotheses] for r in expected)
    assert records(nmt(*options, "--format", "jsonl")) == [
        {"source": source, "hypotheses": own, "flags": [], "origin": "model"}
        for source, own in zip(sources, hypotheses, strict=False)
    ]
    assert [line.split("\t") for line in nmt(*options).stdout.splitlines()] == [
        [str(n), f"{h.score:.4f}", h.text] for n, r in enumerate(expected, 1) for h in r.hypotheses
    ]


def test_score(model, corpus):
    command = ["score", corpus / "test.en", corpus / "test.de", "-m", model]
    plain = records(nmt(*command, "--format", "jsonl"))
    assert len(plain) == 60
    assert list(plain[0]) == ["logprob", "length", "score"]
    for row in records(nmt(*command, "--format", "jsonl", "--per-token")):
        assert sum(row["token_logprobs"]) == pytest.approx(row["logprob"])
        assert row["tokens"][row["length"] - 1 :] == ["</s>"]
    (summary,) = records(nmt(*command, "--format", "jsonl", "--summary"))
    entropy = -sum(row["logprob"] for row in plain) / sum(row["length"] for row in plain)
    assert summary["cross_entropy"] == pytest.approx(entropy)
    assert summary["perplexity"] == pytest.approx(math.exp(entropy))
    first = [float(column) for column in nmt(*command).stdout.splitlines()[0].split("\t")]
    assert first == pytest.approx(list(plain[0].values()), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--beam", 4, "--nbest", 5], "--nbest"),
        (["--greedy", "--nbest", 2], "--nbest"),
        (["--beam", 257], "256"),
        (["--beam", 0], "--beam"),
        (["--greedy", "--beam", 4], "--greedy"),
        (["--alpha", "nan"], "--alpha"),
        (["--device", "tpu"], "Unknown device"),
        (["nowhere.txt"], "nowhere.txt"),
        pytest.param(
            ["--device", "cuda"],
            "--device cpu",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_translate_refuses(model, options, message):
    assert message in refused("translate", "-m", model, *options)


def test_langs_picks_a_direction_as_a_language_code_does(imported, sources):
    code = Translator.load(imported).language_codes[-1]
    plain, coded = write("plain", sources[:2]), write("coded", [f"{code} {s}" for s in sources[:2]])
    langs = "--langs", f"en-{code.strip('<>')}"
    for command, *rest in (["translate", "--max-length", 5, "--nbest", 1], ["score", plain]):
        picked = nmt(command, plain, *rest, "-m", imported, *langs)
        assert picked.stdout == nmt(command, coded, *rest, "-m", imported).stdout
        assert picked.stdout != nmt(command, plain, *rest, "-m", imported).stdout
        assert "Warning" not in picked.stderr
        assert "no direction" in refused(command, plain, *rest, "-m", imported, "--langs", "ja-ko")


def test_nmt_toml_gives_defaults_and_the_command_line_wins(model, sources):
    write("in", sources[:1])
    settings = [
        f'model = "{model}"',
        'input = "in"',
        "nbest = 1",
        "greedy = true",
        'format = "jsonl"',
    ]
    write("nmt.toml", ["\ufeff[translate]", *settings])
    assert records(nmt("translate"))[0]["source"] == sources[0]
    assert len(records(nmt("translate", "--beam", 3, "--nbest", 3))[0]["hypotheses"]) == 3
    Path("nmt.toml").rename("other.toml")
    assert records(nmt("--config", "other.toml", "translate"))[0]["source"] == sources[0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["[train]", "max-minuts = 1"], "Did you mean max-minutes?"),
        (["[train]", "max_minutes = 1"], "Did you mean max-minutes?"),
        (["[trian]"], "Did you mean [train]?"),
        (["beam = 5"], "under its command's table"),
        (["[translate]", "beam = 2.5"], "beam in [translate]"),
        (["[translate]", "beam = [1, 2]"], "one value"),
        (["[translate]", "beam 5"], "line 2"),
        (["[translate]", 'model = ""'], "the path is empty"),
        (["[translate]", 'input = "a\\u0000"'], "NUL"),
        (["[bleu]", "hyp = " + "[" * 100 + "]" * 100], "a list of values"),
        (["[bleu]", "hyp = " + "[" * 10_000 + "]" * 10_000], "nested too deeply"),
        (["[bleu]", "hyp" + ".a" * 100_000 + " = 1"], "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_in_nmt_toml(lines, message):
    write("nmt.toml", lines)
    error = refused("translate")
    assert "nmt.toml" in error
    assert message in error


def test_info(model, data):
    assert "3,000 training, 20 validation, 60 test" in nmt("info", data).stdout
    text = nmt("info", model).stdout
    assert "2+1 layers, width 64" in text
    steps = [line.split()[0] for line in text[text.index("\n\n") :].strip().splitlines()]
    assert steps == ["step", "80", "160", "240", "320", "400"]
    assert "neither" in refused("info", ".")


def test_a_typed_option_wins_over_its_rival_in_nmt_toml(model, sources):
    write("nmt.toml", ["[score]", "summary = true", "[average]", "last = 9"])
    text = write("text", sources[:2])
    assert nmt("score", text, text, "-m", model, "--per-token").stdout.count("</s>") == 2
    assert f"the average of {model}." in nmt("average", model, "-o", "out").stderr


def test_info_does_not_hide_a_mistyped_model(data):
    assert "typo is neither" in refused("info", "-m", "typo", "--data", data)


@pytest.mark.parametrize("no_color", [{}, {"NO_COLOR": "1"}])
def test_a_terminal_gets_a_live_bar_in_colour_unless_asked(no_color, monkeypatch, capsys):
    monkeypatch.delenv("NO_COLOR", raising=False)
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", **no_color}.items():
        monkeypatch.setenv(name, value)
    with Display() as display:
        display.progress("Reading", 1, 4, "pairs")
        display.warn("Careful")
    shown = capsys.readouterr().err
    assert "1/4 pairs" in shown
    assert ("\x1b[33m" in shown) == (not no_color)
