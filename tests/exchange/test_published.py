"""The published t5-small, which comes from the hub or from its cache."""

import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from nmt_cli import Translator
from nmt_cli.exchange.hub import locate
from nmt_cli.native.library import usable_levels
from nmt_cli.reporting import Reporter
from nmt_cli.store import checkpoint
from nmt_cli.text.languages import Languages
from nmt_cli.translation.source.parts import Part
from nmt_cli.translation.source.scripts import Scripts
from nmt_cli.translation.source.tracked import Tracked
from nmt_cli.translation.target import respelling
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.rejoining import continuing, left_open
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


@pytest.fixture(scope="module")
def t5():
    return Translator.load(f"hf:{MODEL}", device="cpu", precision="fp32")


@pytest.mark.parametrize(
    ("langs", "source", "expected"),
    [
        ("en-de", "Open the settings.", "Öffnen Sie die Einstellungen."),
        ("en-de", "Doctors <b>help</b> people.", "Ärzte <b>helfen</b> Menschen."),
        ("en-de", "Egypt and Austria sell oil.", "Ägypten und Österreich verkaufen Öl."),
        ("en-de", "He said спасибо to me.", "Er sagte спасибо zu mir."),
        ("en-de", "Thanks, Михаил Сергеевич", "Vielen Dank, Михаил Сергеевич"),
        ("en-fr", "Are you ready?", "Êtes-vous prêt"),
        ("en-fr", "The heart of the work", "Le cœur du travail"),
        ("en-fr", "Corn and cocaine", "Maïs et cocaïne"),
        ("en-fr", "We meet at 3 pm.", "Nous nous réunissons à 15 h."),
        ("en-ro", "The country is big.", "Ţara este mare."),
        ("en-de", "Add item details, such as a name, pricing and tax rates.", "Fügen Sie "),
    ],
)
def test_t5_small_loses_no_letter_and_translates(t5, langs, source, expected):
    (result,) = t5.translate([source], langs=langs)
    assert (result.text[: len(expected)], result.flags) == (expected, [])


def test_a_letter_that_cannot_be_found_is_reworded_or_shown(t5, monkeypatch):
    monkeypatch.setattr(respelling, "_CHARACTERS", {})
    (shown,) = t5.translate(["Egypt is big."], langs="en-de")
    assert (shown.text, shown.flags) == ("\ufffdgypten ist groß.", ["low_confidence"])
    (raw,) = t5.translate(["Egypt is big."], langs="en-de", raw=True)
    assert (raw.text, raw.flags) == ("gypten ist groß.", ["low_confidence"])
    (reworded,) = t5.translate(["Are you ready?"], langs="en-fr")
    assert (reworded.text[:5], reworded.flags) == ("Vous ", [])


def test_a_script_that_fine_tuning_has_added_is_not_foreign(t5):
    line, config = "Мой заказ не пришёл", t5._config
    letters = [chr(code) for code in range(ord("а"), ord("я") + 1)]
    extended = t5._subwords.with_tokens({"source": letters, "target": []}, [])
    tuned = SimpleNamespace(training=SimpleNamespace(plan=True))
    assert Scripts(t5._subwords, tuned).is_foreign(line, "src")
    assert not Scripts(extended, tuned).is_foreign(line, "src")
    assert not Scripts(extended, config).is_foreign(line, "ru")
    assert Scripts(extended, config).is_foreign(line, "ja")


def test_t5_small_does_not_run_away_or_hide_that(t5):
    (result,) = t5.translate(["Free"], langs="en-fr")
    assert len(result.text) < 12 and result.flags == ["low_confidence"]


def test_t5_small_keeps_the_end_of_a_long_sentence(t5):
    line = (  # Model-written.
        "When the council met on Monday to discuss the budget for the coming year, the mayor "
        "explained that the old bridge over the river needed repairs, that the schools in the "
        "northern districts had too few teachers, that the hospital was waiting for new equipment "
        "and that the buses were often late, she asked the members to approve a small increase in "
        "local taxes, and after a long and sometimes angry debate they agreed to vote in November."
    )
    (result,) = t5.translate([line], 1, langs="en-fr")
    assert result.parts > 1 and result.text.endswith("novembre.")
    assert not re.search(r"\. |, [A-Z]", result.text)
    assert "novembre" not in t5.translate([line], 1, langs="en-fr", raw=True)[0].text


@pytest.mark.parametrize(
    ("sources", "texts", "expected"),
    [
        (["It rained,", "but we left."], ["Es regnete.", "Aber wir gingen."], "Es regnete, aber"),
        (["It rained;", "people left."], ["Es regnete", "Leute gingen."], "Es regnete; Leute"),
        (["Apples etc,", "Tom said."], ["Äpfel usw.", "Das sagte Tom."], "Äpfel usw. Das"),
    ],
)
def test_the_parts_of_a_sentence_are_joined_as_one(t5, sources, texts, expected):
    parts = [Part(Tracked.of(source), [1]) for source in sources]
    first, second = map(Draft, parts, [t5._subwords] * 2, texts)
    assert f"{left_open(first).text} {continuing(second).text}".startswith(expected)
