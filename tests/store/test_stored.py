"""Folders that earlier releases wrote. Add one for each new format, and never write one again."""

import json
import shutil

import pytest

from nmt_cli import Translator
from tests.helpers import ROOT, nmt


@pytest.fixture(params=sorted((ROOT / "tests/stored").iterdir()), ids=lambda path: path.name)
def expected(request, tmp_path):
    """What the release that wrote the folders printed for `nmt translate --format jsonl`."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "translation.json").read_text(encoding="utf-8"))


def test_a_stored_model_translates_as_it_did(expected):
    translator = Translator.load("nmt-model", device="cpu", langs=expected.get("langs"))
    (result,) = translator.translate([expected["source"]])
    best = expected["hypotheses"][0]
    assert result.text == best["text"]
    assert result.hypotheses[0].logprob == pytest.approx(best["logprob"], abs=1e-3)
    assert result.hypotheses[0].score == pytest.approx(best["score"], abs=1e-3)


def test_a_stored_run_resumes_on_its_stored_data(expected):
    assert "Resuming from step 300" in nmt("train", "--max-steps", 302).stderr
    translator = Translator.load("nmt-model/checkpoints/step-302", langs=expected.get("langs"))
    assert translator.translate(["The dog runs."])[0].text
