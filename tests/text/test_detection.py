"""Language detection, on model-written sentences."""

import json
import random
from pathlib import Path

import pytest

from nmt_cli.text.detection import UNKNOWN, Detector
from tests.helpers import nmt, refused

SENTENCES = {
    "en": "My order has not arrived yet, and I would like a refund.",
    "de": "Meine Bestellung ist noch nicht angekommen.",
    "fr": "Je n'ai toujours pas reçu ma commande.",
    "es": "Todavía no he recibido mi pedido y quiero que me devuelvan el dinero.",
    "ko": "주문한 상품이 아직 도착하지 않았습니다.",
    "ar": "لم يصل طلبي بعد وأريد استرداد المبلغ.",
    "ru": "Мой заказ до сих пор не пришёл.",
}


@pytest.mark.parametrize(("language", "text"), SENTENCES.items())
def test_a_clear_case_is_told_whatever_is_preferred(language, text):
    for spelling in (text, text.upper(), f'<a href="x">{text}</a> https://example.org/the/page'):
        found = Detector(["en", "deu", "pt-BR"]).detect(spelling)
        assert found.language == language
        assert 0.6 < found.confidence <= 1


@pytest.mark.parametrize("text", ["", " ", "12,50 €", "🦊", "https://example.org", "{name} <b>"])
def test_a_text_without_words_is_unknown(text):
    assert Detector(["en"]).detect(text) == UNKNOWN


@pytest.mark.parametrize(("preferred", "language"), [("de-AT", "de"), ("nld", "nl")])
def test_a_close_call_goes_to_the_preferred_language_with_little_confidence(preferred, language):
    found = Detector([preferred]).detect("Ja")
    assert found.language == language
    assert found.confidence < 0.9


def test_a_document_lends_its_language_to_short_lines_only():
    detector = Detector(["en", "de", "fr", "nl"])
    lines = [SENTENCES["de"], "Danke.", "Hallo", "42", SENTENCES["de"], SENTENCES["fr"]]
    assert detector.detect("Danke.").language != "de"
    found = [each.language for each in detector.detect_parts(lines)]
    assert found == ["de", "de", "de", None, "de", "fr"]
    assert detector.detect_parts([]) == []


def test_any_text_gets_an_answer():
    rng, detector = random.Random(0), Detector()
    for _ in range(200):
        limit = rng.choice([0x80, 0x3000, 0x110000])
        text = "".join(chr(rng.randrange(limit)) for _ in range(rng.randrange(30)))
        language, confidence = detector.detect(text)
        assert language in (*detector.languages, None)
        assert 0 <= confidence <= 1


def test_the_command_answers_each_line():
    Path("in").write_text(f"{SENTENCES['de']}\n\n{SENTENCES['ko']}\n", encoding="utf-8")
    lines = nmt("detect", "in", "--among", "en,de", "--format", "jsonl").stdout.splitlines()
    records = list(map(json.loads, lines))
    assert [record["language"] for record in records] == ["de", None, "ko"]
    assert records[1] == {"language": None, "confidence": 0}
    assert nmt("detect", "in").stdout == "de\t1.00\nund\t0.00\nko\t1.00\n"
    assert "'xx'" in refused("detect", "in", "--among", "en,xx")
