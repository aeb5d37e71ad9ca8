"""Folders that earlier releases wrote. Add one for each new format, and never write one again."""

import json
import shutil
from pathlib import Path

import pytest

from nmt_cli import Translator
from nmt_cli.store.migration import MODEL_VERSION
from tests.helpers import ROOT, nmt


@pytest.fixture(
    params=sorted((ROOT / "tests/stored").glob("version-*")), ids=lambda path: path.name
)
def expected(request, tmp_path):
    """What the release that wrote the folders printed for `nmt translate --format jsonl`.

    Version 3 has a shortlist, which that command was told to leave unused.
    """
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "translation.json").read_text(encoding="utf-8"))


def test_a_stored_model_translates_as_it_did(expected):
    langs = expected.get("langs")
    translator = Translator.load("nmt-model", device="cpu", langs=langs)
    (result,) = translator.translate([expected["source"]])
    best = expected["hypotheses"][0]
    assert result.text == best["text"]
    assert result.hypotheses[0].logprob == pytest.approx(best["logprob"], abs=1e-3)
    assert result.hypotheses[0].score == pytest.approx(best["score"], abs=1e-3)


def test_a_stored_run_resumes_on_its_stored_data(expected):
    recipe = json.loads(Path("nmt-model/config.json").read_bytes())["training"]["recipe"]
    notes = nmt("train", "--max-steps", 302).stderr
    assert "Resuming from step 300" in notes
    assert ("no longer has --subword-dropout 0.1" in notes) == ("subword_dropout" in recipe)
    configs = [json.loads(path.read_bytes()) for path in Path("nmt-model").rglob("config.json")]
    assert [config["format_version"] for config in configs] == [MODEL_VERSION] * 3
    assert "no longer" not in nmt("train", "--max-steps", 302).stderr
    translator = Translator.load("nmt-model/checkpoints/step-302", langs=expected.get("langs"))
    assert translator.translate(["The dog runs."])[0].text
