import base64
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from deep_translator import LibreTranslator
from deep_translator.exceptions import AuthorizationException
from libretranslatepy import LibreTranslateAPI
from prometheus_client.parser import text_string_to_metric_families

from nmt_cli.documents.formats import SUFFIXES
from nmt_cli.server.service.downloads import Downloads
from nmt_cli.translation.target.checks import Checker
from tests.server.conftest import CAT, DOG, EN_DE, HUND, KATZE


def test_two_clients_of_libretranslate_work_unchanged(keyed):
    site = keyed
    client = LibreTranslateAPI(site.url, " key0\n")
    assert client.translate(DOG, "auto", "de") == HUND
    assert [each["language"] for each in client.detect(HUND)] == ["de"]
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de"]},
        {"code": "de", "name": "German", "targets": []},
    ]
    other = LibreTranslator("en", "de", api_key="key0", custom_url=site.url)
    assert other.translate_batch([DOG, CAT]) == [HUND, KATZE]
    with pytest.raises(AuthorizationException):
        LibreTranslator("en", "de", api_key="wrong", custom_url=site.url).translate(DOG)
    assert site.translate(DOG).status_code == site.upload("a.txt", DOG).status_code == 400
    codes = [site.translate(DOG, api_key=key).json()["code"] for key in (" ", "wrong")]
    assert codes == ["key_missing", "key_wrong"]


def test_fields_come_as_json_a_form_or_the_query(site):
    fields = EN_DE | {"q": f"{DOG} ☃", "format": "text", "alternatives": "0", "api_key": ""}
    ways = [
        {"json": fields | {"api_key": None, "secret": "unknown to us"}},
        {"data": json.dumps(fields)},
        {"data": fields},
        {"data": f"source=en&target=de&q={DOG} ☃".encode()},  # As from curl -d.
        {"files": {name: (None, value) for name, value in fields.items()}},
        {"params": fields},
    ]
    for way in ways:
        assert site.post(**way).json() == {"translatedText": f"{HUND} ☃"}
    assert site.post("/translate", data=fields).ok  # The address ends in a slash already.
    listed = site.post(data=fields | {"q": [DOG, "", CAT]})
    assert listed.json() == {"translatedText": [HUND, "", KATZE]}
    assert site.post(params=fields, json={"target": None}).ok


def test_a_client_that_offers_http2_is_answered(site):
    """Java's own client does, by default."""
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    assert site.post(json=EN_DE | {"q": DOG}, headers=headers).json() == {"translatedText": HUND}


def test_a_text_into_its_own_language_comes_back_as_it_is(site):
    for code in "en", "de":
        same = {"source": code, "target": code}
        assert site.translate([DOG], **same).json() == {"translatedText": [DOG]}
        assert site.upload("a.txt", DOG, download="true", **same).text == DOG
    assert site.translate(DOG, source="fr", target="fr").status_code == 400


def test_a_wrong_path_or_method_gets_an_error_body(site):
    missing, wrong = site.post("nothing"), site.get("translate", params=EN_DE | {"q": DOG})
    assert (missing.status_code, missing.json()) == (
        404,
        {"error": "Not Found", "code": "not_found"},
    )
    assert (wrong.status_code, wrong.headers["Allow"]) == (405, "POST")
    assert "POST" in wrong.json()["error"]


def test_sentences_are_split_and_the_layout_stays(site):
    layout = "\n  {0} {1}\r\n\r\n\t{1} \u2028{0}\n"
    expected = [layout.format(HUND, KATZE), "", " \n"]
    for flags in (False, True):
        reply = site.translate([layout.format(DOG, CAT), "", " \n"], flags=flags)
        assert reply.json()["translatedText"] == expected


def test_html_keeps_its_tags_and_lines(site):
    layout = '<p class="a">{}</p>\n<pre>a\n  b</pre>\n<script>\n// A dog.\n</script><b>{}</b>'
    reply = site.translate([layout.format(DOG, CAT), DOG], format="html").json()
    assert reply["translatedText"] == [layout.format(HUND, KATZE), HUND]


def test_alternatives_and_the_detected_language_have_the_shape_of_q(site, translator):
    results = translator.translate([DOG, CAT], 7, nbest=7)
    others = [list(dict.fromkeys(h.text for h in result.hypotheses))[1:] for result in results]
    detected = {"language": "en", "confidence": pytest.approx(90, abs=10)}
    assert site.translate(DOG, source="auto", alternatives=6).json() == {
        "translatedText": HUND,
        "alternatives": others[0],
        "detectedLanguage": detected,
    }
    assert site.translate([DOG, CAT], source="auto", alternatives=6).json() == {
        "translatedText": [HUND, KATZE],
        "alternatives": others,
        "detectedLanguage": [detected, detected],
    }


def test_sentences_carry_the_flags_and_alignments_of_the_library(site, translator):
    lines, glossary = [CAT, f"<i>{CAT} The cat</i> sees a ball.", DOG], {"dog": "Köter"}
    q = f"🦊\n{lines[0]}  {lines[1]} {lines[2]}"
    reply = site.translate(q, glossary=glossary, alignment=True, beam=2).json()
    results = translator.translate(
        lines, 2, glossary=glossary, alignment=True, split_sentences=True
    )
    for sentence, result in zip(reply["sentences"][1:], results, strict=True):
        assert q[slice(*sentence["source"])] == result.source
        assert reply["translatedText"][slice(*sentence["target"])] == result.text
        assert sentence["flags"] == result.flags
        assert sentence["alignment"] == result.hypotheses[0].alignment
        assert sentence["origin"] == "model"
    assert "Köter" in results[-1].text
    assert results[-1].flags


def test_each_hypothesis_has_its_own_text_flags_and_alignment(site, translator, monkeypatch):
    monkeypatch.setattr(
        Checker, "flags", lambda _, draft: set() if draft.text == HUND else {"number"}
    )
    (sentence,) = site.translate(DOG, alignment=True, alternatives=4).json()["sentences"]
    (result,) = translator.translate([DOG], nbest=5, alignment=True)
    expected = {each.text: each for each in reversed(result.hypotheses)}
    assert [each["text"] for each in sentence["hypotheses"]] == [HUND, *sentence["alternatives"]]
    assert len(sentence["hypotheses"]) == len(expected) > 1
    for choice in sentence["hypotheses"]:
        assert choice["alignment"] == expected[choice["text"]].alignment
        assert choice["flags"] == ([] if choice["text"] == HUND else ["number"])


def test_a_reply_does_not_depend_on_the_other_callers(site, sources):
    def call(number):
        q = sources if number == 3 else sources[number]
        return site.translate(q, beam=1 + number % 6, alignment=number % 2 == 0).json()

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(call, range(24))) == list(map(call, range(24)))


def test_a_documents_reply_counts_its_segments_and_lists_those_to_check(site, translator):
    content, glossary = f"{CAT}\n\n* * *\n\n{DOG}\n\n{CAT}\n", {"dog": "Köter"}
    reply = site.upload("a.txt", content, embed="true", glossary=json.dumps(glossary)).json()
    (forced,) = translator.translate([DOG], glossary=glossary)
    expected = content.replace(CAT, KATZE).replace(DOG, forced.text)
    assert base64.b64decode(reply["content"]).decode() == expected
    assert (reply["name"], reply["segments"], reply["flagged"]) == ("a.de.txt", 3, 1)
    (doubt,) = reply["toCheck"]
    assert "(term)" in doubt.pop("reason")
    assert doubt == {
        "place": "line 5",
        "source": DOG,
        "translation": forced.text,
        "flags": forced.flags,
    }
    assert "translatedFileUrl" not in reply


def test_a_file_comes_back_directly_or_from_any_replica_that_shares_the_folder(serve, tmp_path):
    one, other = serve(folder=(shared := tmp_path / "shared")), serve(folder=shared)
    layout = "# {}\n\n- {}\n"
    content, expected = layout.format(DOG, CAT), layout.format(HUND, KATZE).encode()
    direct = one.upload("../../Bücher 1.md", content, download="true")
    assert direct.content == expected
    assert direct.headers["Content-Disposition"].endswith("''B%C3%BCcher%201.de.md")
    template = one.upload("APP.POT", f'msgid "{DOG}"\nmsgstr ""\n', download="true")
    assert template.headers["Content-Disposition"].endswith("APP.de.po")
    shared.rmdir()  # It is empty. A system may clear it away while the server runs.

    link = one.upload("a.md", content).json()["translatedFileUrl"]
    assert requests.get(link, timeout=60).content == expected
    assert other.get(path := link.removeprefix(one.url)).content == expected
    (stored,), foreign = shared.iterdir(), shared / "notes"
    foreign.touch()
    for old in stored, foreign:
        os.utime(old, (0, 0))
    Downloads(shared).sweep()
    assert list(shared.iterdir()) == [foreign]
    assert other.get(path).status_code == other.get("download_file/notes/a").status_code == 404


def test_the_server_describes_itself(serve):
    site = serve()
    site.translate([DOG, CAT]), site.translate(""), site.get("no/such/path")
    families = text_string_to_metric_families(site.get("metrics").text)
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    for labels in ("/translate", "200"), ("/translate", "400"), ("other", "404"):
        assert values["nmt_requests_total", *labels] == 1
    assert values["nmt_characters_total",] == len(DOG + CAT)
    assert site.get("health").json() == {"status": "ok"}
    settings = site.get("frontend/settings").json()
    assert settings["supportedFilesFormat"] == list(SUFFIXES)
    assert settings["flags"]["number"] == "A number has changed"
    assert (settings["keyRequired"], settings["language"]["target"]["code"]) == (False, "de")
    assert (settings["suggestions"], "cp1252" in settings["encodings"]) == (False, True)
    description = site.get("openapi.json").json()
    body = description["paths"]["/translate"]["post"]["requestBody"]["content"]["application/json"]
    schema = description["components"]["schemas"][body["schema"]["$ref"].split("/")[-1]]
    assert set(schema["required"]) == {"q", "source", "target"}
