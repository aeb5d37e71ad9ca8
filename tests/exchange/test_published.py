"""The published t5-small, which comes from the hub or from its cache."""

import subprocess
import sys

import pytest
import torch

from nmt_cli import Translator
from nmt_cli.engines.native.library import usable_levels
from nmt_cli.exchange.hub import locate
from nmt_cli.reporting import Reporter
from nmt_cli.store import checkpoint
from nmt_cli.text.languages import Languages
from tests.exchange import marian
from tests.helpers import our_logits

MODEL = "google-t5/t5-small"
PROMPT = "translate English to German: "
LINES = [  # Model-written.
    "The house is wonderful.",
    "“Prices rose by 3.5% in March,” the bank's director said – again.",
    "Zoë's café (40 m²) opens at 7:30 a.m. 🦊",
]


def test_t5_small_has_transformers_ids_logits_and_translations(tmp_path, monkeypatch):
    theirs, tokenizer = marian.load(MODEL)  # Before the next line moves the hub's cache too.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    translator = Translator.load(f"hf:{MODEL}", precision="fp32", langs="English-deu")
    inputs = tokenizer([PROMPT + line for line in LINES], return_tensors="pt", padding=True)
    ids = theirs.generate(**inputs, num_beams=1, max_new_tokens=50)
    texts = tokenizer.batch_decode(
        ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
    )
    found = [result.text for result in translator.translate(LINES, beam=1, raw=True)]
    assert found == [" ".join(text.split()) for text in texts]
    assert found[0] == "Das Haus ist wunderbar."
    assert translator.translate(LINES[:1], langs="en-fr")[0].text == "La maison est merveilleuse."

    default = Translator.load(f"hf:{MODEL}", device="cpu", langs="en-de")
    assert default.precision == ("fp32" if usable_levels()[-1] == "plain" else "int8")
    assert default.translate(LINES[:1])[0].text == found[0]
    rough, exact = (each.score(LINES, found) for each in (default, translator))
    assert [s.score for s in rough] == pytest.approx([s.score for s in exact], abs=0.03)

    folder = locate(f"hf:{MODEL}", Reporter())
    subwords = checkpoint.subwords_of(folder, checkpoint.load_config(folder))
    special = {*subwords.banned, subwords.unk, subwords.eos}
    assert special == {*tokenizer.all_special_ids, *range(len(tokenizer), len(subwords))}
    direction = subwords.directions.pick(Languages("en", "de"))
    sources = [subwords.encode(line, "source", direction) for line in LINES]
    assert sources == tokenizer([PROMPT + line for line in LINES]).input_ids
    with torch.no_grad():
        expected = theirs(torch.tensor(sources[1:2]), decoder_input_ids=ids[1:2]).logits[0]
    logits = our_logits(folder, sources[1], ids[1].tolist())
    torch.testing.assert_close(logits, expected, atol=1e-3, rtol=0)

    script = (
        "import sys; sys.modules['huggingface_hub'] = sys.modules['torch'] = None\n"
        f"from nmt_cli.cli.main import nmt; nmt(['info', 'hf:{MODEL}'])"
    )
    cached = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "en-de, en-fr, en-ro" in cached.stdout, cached.stderr
