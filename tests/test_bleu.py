import json
import math
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import sacrebleu
from conftest import nmt, refused, spawn

from nmt_cli import NmtError
from nmt_cli.evaluation.metrics import bleu_metric, evaluate


def write(name, *lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def scored(*arguments):
    output = nmt("bleu", *arguments, "--format", "jsonl").stdout
    return [json.loads(line) for line in output.splitlines()]


def test_bleu_by_the_formula():
    (result,) = scored(write("ref", "a b c d e f g"), "--hyp", write("hyp", "a b c d e x"))
    expected = 100 * math.exp(1 - 7 / 6) * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25
    assert list(result) == ["system", "bleu", "chrf", "signatures"]
    assert result["bleu"] == pytest.approx(expected)


def test_several_references_and_systems_match_sacrebleu():
    a, b = ["The cat sat on the mat.", "It rains a lot."], ["A cat sat on a mat.", "It pours."]
    systems = {"one": ["A cat sat on the mat.", "It pours a lot."], "two": ["The cat sat.", ""]}
    options = [word for name, lines in systems.items() for word in ("--hyp", write(name, *lines))]
    results = scored(write("a", *a), write("b", *b), *options)
    for result, (name, lines) in zip(results, systems.items(), strict=True):
        assert result["system"] == name
        assert result["bleu"] == sacrebleu.corpus_bleu(lines, [a, b]).score
        assert result["chrf"] == sacrebleu.corpus_chrf(lines, [a, b]).score
        assert result["signatures"]["bleu"].startswith("nrefs:2|case:mixed")


def test_lowercase():
    (result,) = scored(write("ref", "A B C D"), "--hyp", write("hyp", "a b c d"), "--lowercase")
    assert (result["bleu"], result["chrf"]) == pytest.approx((100, 100))


@pytest.mark.parametrize(
    ("name", "options", "tokenizer"),
    [
        ("ref.zh", [], "zh"),
        ("ref.zho.txt", [], "zh"),
        ("ref", ["--langs", "en,zh-TW"], "zh"),
        ("ref.zh", ["--tokenize", "char"], "char"),
        ("ref", [], "13a"),
        ("ref.zh-en", [], "13a"),
    ],
)
def test_the_tokenizer_follows_the_target_language(name, options, tokenizer):
    result = nmt(
        "bleu", write(name, "今天天气很好"), "--hyp", write("hyp", "今天天气不好"), *options
    )
    assert f"tok:{tokenizer}|" in result.stdout
    assert ("--langs" in result.stderr) == (tokenizer == "13a")


@pytest.mark.skipif(find_spec("MeCab") is not None, reason="MeCab is installed")
def test_a_missing_tokenizer_gives_the_install_command():
    assert "sacrebleu[ja]" in refused("bleu", write("ref.ja", "猫"), "--hyp", write("hyp", "猫"))


def test_a_shorter_list_is_never_scored():
    assert "hyp has 1 lines, but ref has 2" in refused(
        "bleu", write("ref", "a", "b"), "--hyp", write("hyp", "a")
    )
    with pytest.raises(NmtError, match="1 hypotheses but 2 references"):
        evaluate(["a"], [["a", "b"]], bleu_metric("en"))


def test_an_empty_pipe_is_an_error(data, model):
    result = spawn("bleu", "--data", data, "--model", model, input=b"")
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"standard input is empty" in result.stderr


def test_piped_hypotheses_meet_the_stored_test_set(data, corpus):
    result = spawn("bleu", "--data", data, input=(corpus / "test.de").read_bytes())
    assert result.stdout.startswith(b"BLEU 100.00")


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["bleu", "--hyp", "hyp"]])
def test_torch_is_not_imported(arguments, data, corpus):
    Path("nmt-data").symlink_to(data)
    Path("hyp").symlink_to(corpus / "test.de")
    command = [sys.executable, "-X", "importtime", "-m", "nmt_cli", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in imported
    assert "torch" not in imported
