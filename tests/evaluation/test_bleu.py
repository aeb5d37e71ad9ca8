import math
import os
import random
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import sacrebleu

from nmt_cli import NmtError
from nmt_cli.evaluation.metrics import bleu_metric, evaluate
from tests.evaluation.helpers import scored, write
from tests.helpers import nmt, refused, spawn


def test_bleu_by_the_formula():
    (result,) = scored(write("ref", "a b c d e f g"), "--hyp", write("hyp", "a b c d e x"))
    expected = 100 * math.exp(1 - 7 / 6) * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25
    assert list(result) == ["system", "bleu", "chrf", "signatures"]
    assert result["bleu"] == pytest.approx(expected)


def test_several_references_and_systems_match_sacrebleu():
    a, b = ["The cat sat on the mat.", "It rains a lot."], ["A cat sat on a mat.", "It pours."]
    systems = {"one": ["A cat sat on the mat.", "It pours a lot."], "two": ["The cat sat.", ""]}
    hyps = [word for name, lines in systems.items() for word in ("--hyp", write(name, *lines))]
    results = scored(write("a", *a), write("b", *b), *hyps)
    for result, (name, lines) in zip(results, systems.items(), strict=True):
        assert result["system"] == name
        assert result["bleu"] == sacrebleu.corpus_bleu(lines, [a, b]).score
        assert result["chrf"] == sacrebleu.corpus_chrf(lines, [a, b]).score
        assert result["signatures"]["bleu"].startswith("nrefs:2|case:mixed")


def test_lowercase():
    (result,) = scored(write("ref", "A B C D"), "--hyp", write("hyp", "a b c d"), "--lowercase")
    assert (result["bleu"], result["chrf"]) == pytest.approx((100, 100))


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


@pytest.mark.parametrize(
    "arguments", [["train", "--help"], ["bleu", "--hyp", "hyp", "--hyp", "hyp", "--paper"]]
)
def test_torch_is_not_imported(arguments, data, corpus):
    Path("nmt-data").symlink_to(data)
    Path("hyp").symlink_to(corpus / "test.de")
    command = [sys.executable, "-X", "importtime", "-m", "nmt_cli", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in imported
    assert "torch" not in imported


@pytest.fixture
def rivals():
    """Arguments for a baseline, a system about as good, and a far better one."""
    draw = random.Random(0)
    lines = [draw.choices(["red", "fox", "runs", "far", "a", "dog"], k=8) for _ in range(40)]
    for name, noise in {"ref": 0, "old": 0.3, "near": 0.3, "far": 0.1}.items():
        write(name, *(" ".join("x" if draw.random() < noise else w for w in s) for s in lines))
    return ["ref", "--hyp", "old", "--hyp", "near", "--hyp", "far"]


@pytest.mark.parametrize("seed", [None, 7])
def test_the_comparison_matches_sacrebleus_command(rivals, seed, monkeypatch):
    monkeypatch.delenv("SACREBLEU_SEED", raising=False)
    command = shlex.split("sacrebleu ref -i old near far -m bleu chrf --paired-bs -f text -w 4 -nc")
    env = os.environ | ({"SACREBLEU_SEED": str(seed)} if seed else {})
    table = subprocess.check_output([sys.executable, "-m", *command], env=env, encoding="utf-8")
    monkeypatch.setenv("SACREBLEU_SEED", "none")
    results = scored(*rivals, *(["--seed", seed] if seed else []))
    cells = [{"score": r[m], **r["bootstrap"][m]} for r in results for m in ("bleu", "chrf")]
    assert re.findall(r"\S+ \([\d.]+ ± \S+\)", table) == [
        "{score:.4f} ({mean:.4f} ± {ci:.4f})".format(**cell) for cell in cells
    ]
    assert re.findall(r"p = ([\d.]+)", table) == [f"{c['p_value']:.4f}" for c in cells[2:]]
    assert cells[0]["p_value"] is None
    assert os.environ["SACREBLEU_SEED"] == "none"


def test_seed_zero_is_a_seed(rivals):
    assert scored(*rivals, "--seed", 0) == scored(*rivals, "--seed", 0)


def test_the_table_has_a_line_for_each_system(rivals):
    name = "[bold]:fox_face:\x1b[2J" + "n" * 100
    Path(name).write_bytes(Path("old").read_bytes())
    result = nmt("bleu", *rivals, "--hyp", name)
    old, near, far, copy = (line.split() for line in result.stdout.splitlines()[2:6])
    lines = [Path(file).read_text().splitlines() for file in ("far", "ref")]
    assert far[:2] == ["far", f"{sacrebleu.corpus_bleu(lines[0], lines[1:]).score:.2f}"]
    assert (old.count("baseline"), near.count("*"), far.count("*")) == (2, 0, 2)
    assert (copy[0], copy[-1]) == (name.replace("\x1b", r"\x1b"), "1.0000")
    assert "mean little" in result.stderr


def counted_bleu(hypotheses, references):
    """Papineni et al.'s formula, on text that is tokenised already."""
    pairs = [(h.split(), r.split()) for h, r in zip(hypotheses, references, strict=True)]

    def grams(words, n):
        return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))

    precisions = [
        sum((grams(h, n) & grams(r, n)).total() for h, r in pairs)
        / sum(grams(h, n).total() for h, _ in pairs)
        for n in (1, 2, 3, 4)
    ]
    ratio = sum(len(r) for _, r in pairs) / sum(len(h) for h, _ in pairs)
    return 100 * min(1, math.exp(1 - ratio)) * math.prod(precisions) ** 0.25


# Raw text and its tokens, in which ~ is the hyphen of a compound.
PAPER_HYPOTHESES = {
    'Er sagte: "Die E-Mail kam am 3. Mai".': 'Er sagte : " Die E ~ Mail kam am 3. Mai " .',
    "Typ-A-Haus vis-à-vis - bzw. Dort.": "Typ ~ A-Haus vis ~ à ~ vis - bzw. Dort .",
}
PAPER_REFERENCES = {
    "Er sagte: „Die E-Mail kam am 4. Mai“.": 'Er sagte : " Die E ~ Mail kam am 4. Mai " .',
    "Typ-A-Auto vis - à-vis, bzw. dort…": "Typ ~ A-Auto vis - à ~ vis , bzw. dort ...",
}


@pytest.mark.parametrize("name", ["ref.de", "ref.deu.txt"])
def test_the_papers_bleu_by_an_independent_count(name):
    arguments = [write(name, *PAPER_REFERENCES), "--hyp", write("hyp", *PAPER_HYPOTHESES)]
    (result,), (usual,) = scored(*arguments, "--paper"), scored(*arguments)
    expected = counted_bleu(PAPER_HYPOTHESES.values(), PAPER_REFERENCES.values())
    assert result["bleu"] == pytest.approx(expected)
    assert result["chrf"] == usual["chrf"]
    assert "|tok:moses-de-split|" in result["signatures"]["bleu"]
    assert "not comparable with sacreBLEU" in result["note"]
    assert result["note"] in nmt("bleu", *arguments, "--paper").stdout


def test_the_papers_bleu_is_not_smoothed():
    result = nmt("bleu", write("ref", "a b c d"), "--hyp", write("hyp", "a b c x"), "--paper")
    assert result.stdout.startswith("BLEU 0.00")
    assert "--langs" in result.stderr


def test_paper_and_tokenize_are_rivals():
    arguments = [write("ref.de", "a"), "--hyp", "ref.de", "--tokenize", "char"]
    assert "cannot go with" in refused("bleu", *arguments, "--paper")
    write("nmt.toml", "[bleu]", "paper = true")
    assert "tok:char" in nmt("bleu", *arguments).stdout


@pytest.mark.parametrize("blank", ["", " ", "\u200b"])
@pytest.mark.parametrize("extra", [[], ["--paper"], ["--hyp", "hyp"]], ids=str)
def test_a_blank_reference_is_a_missing_one(blank, extra):
    first, second = ["a b c d e f g h i j", "k l m n"], [blank, "k l m n"]
    hyp = write("hyp", "a b c d", "k l m n")
    for references in ([first, second], [second, first]):
        files = map(write, "AB", *zip(*references, strict=True))
        for result in scored(*files, "--hyp", hyp, "--langs", "de-en", *extra):
            assert result["bleu"] == pytest.approx(100 * math.exp(1 - 14 / 8))
            assert result["signatures"]["bleu"].startswith("nrefs:var|")
            assert result.get("bootstrap", {"bleu": {"mean": 0}})["bleu"]["mean"] < 70


def test_a_line_with_no_reference_counts_as_in_sacrebleu():
    references, hypotheses = ["a b c d", ""], ["a b c d", "x y"]
    (result,) = scored(write("ref", *references), "--hyp", write("hyp", *hypotheses))
    assert result["bleu"] == sacrebleu.corpus_bleu(hypotheses, [references]).score
    assert result["signatures"]["bleu"].startswith("nrefs:1|")
    assert "only blank lines" in refused("bleu", write("blank", "", " "), "--hyp", "hyp")


def test_a_word_order_of_two_is_sacrebleus_chrf_plus_plus():
    hypotheses, references = ["Ein Hund rennt weg.", "Katze"], ["Ein Hund läuft weg.", "Die Katze"]
    Path("hyp").write_text("\n".join(hypotheses))
    Path("ref").write_text("\n".join(references), encoding="utf-8")
    expected = sacrebleu.corpus_chrf(hypotheses, [references], word_order=2).score
    assert (
        f"chrF++ {expected:.2f}"
        in nmt("bleu", "ref", "--hyp", "hyp", "--chrf-word-order", 2).stdout
    )


def test_langs_picks_the_stored_set_that_it_names_exactly():
    for code in ("pt_BR", "pt"):
        for split in ("train", "test"):
            for side in ("en", code):
                lines = (f"{split} {side} number {n} is here\n" for n in range(3))
                Path(f"{split}.en-{code}.{side}").write_text("".join(lines))
    nmt("preprocess", "--multilingual")
    for code in ("pt_BR", "pt"):
        scored = nmt("bleu", "--hyp", f"test.en-{code}.{code}", "--langs", f"en-{code}")
        assert scored.stdout.startswith("BLEU 100.00")
