"""Detection, routes, and the codes that clients use. The sample sentences are model-written."""

import json
import string
from itertools import islice, product
from types import SimpleNamespace

import pytest

from nmt_cli import NmtError, Router, Translator
from nmt_cli.routing.network import Reach
from nmt_cli.server.protocols.deepl import DeepL, LanguagesRequest
from nmt_cli.server.protocols.libretranslate import LibreTranslate
from nmt_cli.server.service.directions import Directions
from tests.server.conftest import CAT, DOG, HUND, KATZE, relabelled

GERMAN = "Bitte schicken Sie mir die Rechnung noch einmal zu."
FINNISH = "Voisitteko lähettää minulle laskun uudelleen, kiitos paljon."


def served(*reaches):
    """Return the directions of models that are never loaded."""
    reaches = [
        Reach(tuple(sources.split()), tuple(targets.split())) for sources, targets in reaches
    ]
    router = SimpleNamespace(directions=reaches, languages=[], monolingual=set(), default=None)
    return Directions(router)


def listing(directions, **query):
    protocol = LibreTranslate(SimpleNamespace(directions=directions))
    return protocol.languages(SimpleNamespace(query_params=query)).body


def test_a_model_that_rewrites_one_language_is_served(serve, model):
    site = serve(relabelled(model, "en-en", "en", "en"))
    assert site.translate(DOG, target="en").json()["translatedText"] == HUND
    assert site.get("languages").json()[0]["targets"] == ["de", "en"]
    assert Directions(Router("en-en")).summary() == "en→en"


def test_each_text_of_a_list_has_its_own_language(site):
    texts = [CAT, GERMAN, FINNISH, "12:30"]
    reply = site.translate(texts, source="auto", flags=True).json()
    assert reply["translatedText"] == [KATZE, *texts[1:]]
    for detected in reply["detectedLanguage"], site.post("detect", json={"q": texts}).json():
        assert [each["language"] for each in detected] == ["en", "de", "fi", "en"]
        assert [each["confidence"] > 80 for each in detected] == [True, True, True, False]
    told = [(each["origin"], each["flags"]) for (each,) in reply["sentences"]]
    assert told == [("model", []), ("source", []), ("source", ["language"]), ("source", [])]


@pytest.mark.parametrize("layout", ["{}\n\n{}\n\n{}\n", "<p>{}</p><p>{}</p>\n<p>{}"])
def test_within_a_text_or_a_file_only_the_lines_that_need_it_are_translated(site, layout):
    text, expected = (layout.format(line, GERMAN, FINNISH) for line in (CAT, KATZE))
    kind = "html" if "<" in layout else "text"
    assert site.translate(text, source="auto", format=kind).json()["translatedText"] == expected
    name = "a.html" if "<" in layout else "a.txt"
    assert site.upload(name, text, source="auto", download="true").text == expected
    (doubt,) = site.upload(name, text, source="auto", embed="true").json()["toCheck"]
    assert (doubt["source"], doubt["flags"]) == (FINNISH, ["language"])


def test_html_that_states_its_language_is_detected_too(site):
    reply = site.translate(f'<p lang="en">{CAT}</p>', source="auto", format="html").json()
    assert reply["translatedText"] == f'<p lang="de">{KATZE}</p>'


def test_a_text_lends_its_language_to_its_short_lines(site):
    text = f"{GERMAN}\nHand\n{KATZE}"
    reply = site.translate(text, source="auto", flags=True).json()
    assert reply["translatedText"] == text
    assert [each["language"] for each in reply["sentences"]] == ["de"] * 3


def test_an_unserved_language_is_refused_and_named(site):
    replies = [
        site.translate(FINNISH, source="auto"),
        site.translate(f"<p>{FINNISH}", source="auto", format="html"),
        site.upload("a.txt", FINNISH, source="auto"),
    ]
    for reply in replies:
        assert (reply.status_code, reply.json()["code"]) == (400, "language_unserved")
        assert (reply.json()["language"], "Finnish" in reply.json()["error"]) == ("fi", True)
    assert site.translate(DOG, source="auto", target="fi").json()["code"] == "direction_unserved"


def test_a_word_in_doubt_goes_to_the_only_source(site, translator):
    words = ["ball", "dog", "Ok", "cat"]
    expected = [result.text for result in translator.translate(words)]
    assert site.translate(words, source="auto").json()["translatedText"] == expected


def test_several_models_serve_their_directions_and_the_routes_through_them(serve, imported, model):
    site = serve(relabelled(model, "other", "de", "it"), imported)
    targets = {each["code"]: set(each["targets"]) for each in site.get("languages").json()}
    assert targets == {"en": {"de", "fr", "it"}, "de": {"it"}, "it": set(), "fr": set()}
    assert site.translate(DOG).json()["translatedText"] == HUND
    reply = site.translate(DOG, source="auto", target="fr", beam=1).json()
    assert (
        reply["translatedText"]
        == Translator.load(imported).translate([DOG], 1, langs="en-fra")[0].text
    )
    (onward,) = Translator.load("other").translate([HUND])
    assert site.translate(DOG, target="it").json()["translatedText"] == onward.text
    assert site.upload("a.txt", DOG, target="it", download="true").text == onward.text


def test_a_language_is_found_in_any_spelling():
    spelled = {
        "zh-Hans": ["zh", "zh_CN", "ZH-HANS"],
        "zh-Hant": ["zt", "zh-TW"],
        "de": ["DE", "de-AT"],
        "pt-BR": ["pb", "pt"],
        "he": ["iw"],
        "tgt": [],
    }
    directions = served(("en", " ".join(spelled)), ("de", "en"))
    for code, spellings in spelled.items():
        assert {directions.find("en-US", each) for each in (code, *spellings)} == {("en", code)}
    assert directions.find("en", "en-GB") is None
    with pytest.raises(NmtError, match=r"fr is not supported from de\. target may be en"):
        directions.find("de", "fr")


@pytest.mark.parametrize("group", ["mul", "ROMANCE", "roa", "fr+es"])
def test_a_model_of_a_group_takes_any_source(group):
    directions = served(("de", "en"), (group, "en"))
    assert directions.find("fr-CA", "en") == ("fr", "en")
    for source, target in ("fr", "it"), ("no such", "en"):
        with pytest.raises(NmtError, match="not supported"):
            directions.find(source, target)


def test_the_codes_that_weblate_and_discourse_look_for_are_listed_and_work():
    directions = served(("en", "zh-Hant zh-Hans pt-BR nb he"), ("zh-Hans", "en"))
    listed = {each["code"]: each.get("aliasOf") for each in json.loads(listing(directions))}
    aliases = {code: usual for code, usual in listed.items() if usual}
    assert aliases == {"zh": "zh-Hans", "pt": "pt-BR", "no": "nb", "iw": "he"}
    assert all(directions.find("en", code).target == usual for code, usual in aliases.items())
    deepl = DeepL(SimpleNamespace(directions=directions))
    sources, targets = (
        {each.language for each in deepl.languages(None, LanguagesRequest(side))}
        for side in ("source", "target")
    )
    assert sources == {"EN", "ZH"}
    assert targets == {"ZH", "ZH-HANS", "ZH-HANT", "PT-BR", "NB", "HE", "EN-GB", "EN-US"}


def test_the_list_stays_small_for_400_languages_and_still_tells_every_direction():
    rare = map("".join, islice(product("b", string.ascii_lowercase, string.ascii_lowercase), 397))
    codes = [*rare, "en", "de", "fr"]
    directions = served((" ".join(codes), " ".join(codes)))
    short = listing(directions)
    assert len(short) < 50_000
    by_code = {each["code"]: each for each in json.loads(short)}
    for whole in json.loads(listing(directions, full="true")):
        own = by_code[whole["code"]]
        more = by_code[own["targetsOf"]]["targets"] if "targetsOf" in own else []
        assert set(whole["targets"]) == {*own["targets"], *more} - {own["code"]}
        assert len(whole["targets"]) == 399
