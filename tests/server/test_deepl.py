"""DeepL's own client, and the calls that Weblate and Discourse make."""

import random
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import deepl
import pytest
import requests
from deepl.api_data import MultilingualGlossaryDictionaryEntries as Entries

from nmt_cli.documents.segments import Segment
from nmt_cli.server import limits
from nmt_cli.server.service.tagged import TaggedText, TagRules
from tests.server.conftest import CAT, DOG, HUND, KATZE, relabelled, wait_for

EN_DE = {"source_lang": "EN", "target_lang": "DE"}


@pytest.fixture(autouse=True)
def _no_retries(monkeypatch):
    monkeypatch.setattr(deepl.http_client, "max_network_retries", 0)
    monkeypatch.setattr("nmt_cli.server.service.queue._PATIENCE_SECONDS", 60)


def connect(site, key="any"):
    return deepl.DeepLClient(key, server_url=site.url)


@pytest.fixture
def client(site):
    return connect(site)


def refusal(call, *arguments, **keywords):
    with pytest.raises(deepl.DeepLException) as caught:
        call(*arguments, **keywords)
    return caught.value.http_status_code, str(caught.value)


def test_texts_languages_and_usage(keyed):
    client = connect(keyed, "key1")
    results = client.translate_text([CAT, KATZE, ""], target_lang="de")
    assert [each.text for each in results] == [KATZE, KATZE, ""]
    assert [each.detected_source_lang for each in results[:2]] == ["EN", "DE"]
    assert results[0].billed_characters == len(CAT)
    assert client.translate_text(DOG, source_lang="EN", target_lang="EN-GB").text == DOG
    assert [each.code for each in client.get_source_languages()] == ["EN"]
    (target,) = client.get_target_languages()
    assert (target.code, target.name, target.supports_formality) == ("DE", "German", False)
    usage = client.get_usage()
    assert (usage.character.count, usage.any_limit_reached) == (len(CAT + KATZE + DOG), False)
    assert connect(keyed, "key2").get_usage().character.count == 0


def test_a_key_comes_in_the_header_or_as_a_field(keyed):
    with pytest.raises(deepl.AuthorizationException):
        connect(keyed, "wrong").get_usage()
    form = EN_DE | {"text": [DOG, CAT]}
    missing = keyed.post("v2/translate", data=form)
    assert (missing.status_code, missing.json()["message"]) == (403, "Invalid API key")
    assert keyed.post("v2/translate", data=form | {"auth_key": "key3"}).json() == {
        "translations": [{"detected_source_language": "EN", "text": t} for t in (HUND, KATZE)]
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"formality": "less"}, "'formality' is not supported for given 'target_lang'."),
        ({"model_type": "quality_optimized"}, "'model_type' is not supported"),
        ({"custom_instructions": ["Be brief."]}, "'custom_instructions' is not supported"),
        ({"style_rule": "id"}, "'style_id' is not supported"),
        ({"target_lang": "JA"}, "Value for 'target_lang' not supported."),
        ({"source_lang": None, "target_lang": "JA"}, "Value for 'target_lang' not supported."),
        ({"source_lang": "JA"}, "Value for 'source_lang' not supported."),
        ({"tag_handling": "pdf"}, "tag_handling"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(client, options, cause):
    status, message = refusal(client.translate_text, DOG, **EN_DE | options)
    assert (status, cause in message) == (400, True)


def test_a_preference_or_a_hint_passes(client):
    options = {"formality": "prefer_less", "model_type": "prefer_quality_optimized"}
    result = client.translate_text(
        DOG, **EN_DE, **options, context="Pets", preserve_formatting=True
    )
    assert (result.text, result.model_type_used) == (HUND, "latency_optimized")


def test_sentences_are_split_as_asked(client, translator):
    text = f"The dog sees\nthe ball. {CAT}\n\n{DOG}"
    lines = translator.translate(text.split("\n"), split_sentences=True)
    expected = {
        "1": "\n".join(line.text for line in lines),
        "nonewlines": f"{HUND} {KATZE}\n\n{HUND}",
        "0": translator.translate([" ".join(text.split())])[0].text,
    }
    for way, translation in expected.items():
        assert client.translate_text(text, **EN_DE, split_sentences=way).text == translation


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        ("<doc>\n <t a='&amp;'>{0}</t><p>{1}</p>\n</doc>", {}),
        ("{0}<hr/>{1}", {"splitting_tags": "hr"}),
        (
            "<p>{0}</p><keep>{2} &#38; <b>x</b></keep>",
            {"ignore_tags": ["x,keep"], "splitting_tags": "p"},
        ),
        ("<!-- {2} --><b>{0}</b>\n{1}", {"outline_detection": False}),
        ('<p title="{0}">{1}</p><pre>{2}</pre><p translate="no">{2}</p>', {"tag_handling": "html"}),
        ("<p>{0}</p><div>{2}</div><pre>{2}</pre>", {"tag_handling": "html", "ignore_tags": "div"}),
    ],
)
def test_tags_stay_and_ignored_elements_keep_their_text(client, layout, options):
    dog, hund = DOG.rstrip("."), client.translate_text(DOG.rstrip("."), **EN_DE).text
    options = EN_DE | {"tag_handling": "xml"} | options
    result = client.translate_text(layout.format(dog, CAT, DOG), **options)
    assert result.text == layout.format(hund, KATZE, DOG)


def test_any_tagged_text_is_read_without_losing_a_part():
    def copied(source, place):
        return Segment(place, source, source, changed=True)

    parts = [
        "<a>",
        "</a>",
        "<x>",
        "</x>",
        "<x/>",
        "<p>",
        "</p>",
        "a b",
        " \n",
        "&amp;",
        "&lt;",
        "&u;",
    ]
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices(parts, k=rng.randrange(12)))
        for markup in "xml", "html":
            rules = TagRules(markup, frozenset("x"), frozenset("p"), frozenset("a"))
            assert TaggedText(text, rules).translated(copied).decode("utf-8-sig") == text


def test_a_glossary_of_v2_is_made_used_and_deleted(keyed, translator):
    client, stranger = connect(keyed, "key4"), connect(keyed, "key5")
    terms = {"dog": "Köter", 'a "b"': "c, d"}
    made = client.create_glossary("Pets", "EN", "DE", terms)
    assert (made.name, made.entry_count, made.ready) == ("Pets", 2, True)
    assert client.get_glossary_entries(client.get_glossary(made.glossary_id)) == terms
    expected = translator.translate([DOG], glossary=terms)[0].text
    assert client.translate_text_with_glossary(DOG, made).text == expected != HUND
    assert stranger.list_glossaries() == []
    for call in stranger.get_glossary_entries, stranger.delete_glossary:
        assert refusal(call, made)[0] == 404
    assert refusal(stranger.translate_text_with_glossary, DOG, made)[0] == 404
    csv = '\ufeff"a, b",c\r\nd,e,en,fr\r\nf,g,EN,DE\r\n'
    other = client.create_glossary_from_csv("More", "EN", "DE", csv)
    assert client.get_glossary_entries(other) == {"a, b": "c", "f": "g"}
    client.delete_glossary(made)
    assert [each.name for each in client.list_glossaries()] == ["More"]


def test_a_glossary_of_v3_is_edited_and_needs_no_store(serve, model):
    client = connect(serve(relabelled(model, "other", "de", "en")))
    both = [Entries("EN", "DE", {"dog": "Köter"}), Entries("DE", "EN-US", {"Hund": "cur"})]
    made = client.create_multilingual_glossary("Pets", both)

    def entries():
        return client.get_multilingual_glossary_entries(made, "EN", "DE").dictionaries[0].entries

    client.update_multilingual_glossary_dictionary(made, Entries("EN", "DE", {"cat": "Mieze"}))
    assert entries() == "dog\tKöter\ncat\tMieze"
    assert "Mieze" in client.translate_text(CAT, **EN_DE, glossary=made).text
    info = client.replace_multilingual_glossary_dictionary(
        made, Entries("EN", "DE", {"cat": "Tier"})
    )
    assert (info.entry_count, entries()) == (1, "cat\tTier")
    assert "Tier" in client.translate_text(CAT, **EN_DE, glossary_ids=[made]).text
    assert client.update_multilingual_glossary_name(made, "Beasts").name == "Beasts"
    client.delete_multilingual_glossary_dictionary(made, source_lang="EN", target_lang="DE")
    assert refusal(client.translate_text, CAT, **EN_DE, glossary=made)[0] == 400
    (left,) = client.get_multilingual_glossary(made.glossary_id).dictionaries
    assert (left.source_lang, left.target_lang) == ("DE", "EN")
    client.delete_multilingual_glossary(made)
    assert client.list_multilingual_glossaries() == []


def test_a_bad_or_excessive_glossary_is_refused_and_nothing_of_it_stays(keyed, monkeypatch):
    client = connect(keyed, "key6")
    for entries in "a", "a,b\na,c", "a,b,c", "a,", 'a,"b\nc"', "a," + "b" * 501, "\n":
        assert refusal(client.create_glossary_from_csv, "x", "EN", "DE", entries)[0] == 400
    assert refusal(client.create_glossary, "x", "EN", "JA", {"a": "b"})[0] == 400
    for name, status in (
        ("GLOSSARIES", 456),
        ("GLOSSARY_CHARACTERS", 456),
        ("DICTIONARY_TERMS", 413),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(limits, name, 0)
            assert refusal(client.create_glossary, "x", "EN", "DE", {"a": "b"})[0] == status
    assert client.list_glossaries() == []
    monkeypatch.setattr(limits, "BODY_BYTES", 10)
    for method, path in ("PATCH", "v3/glossaries/a"), ("GET", "v2/languages"):
        assert (
            requests.request(method, keyed.url + path, data="a" * 11, timeout=60).status_code == 413
        )


def test_a_document_is_translated_and_only_its_key_can_fetch_it_once(keyed):
    client, stranger = connect(keyed, "key7"), connect(keyed, "key8")
    Path("a.html").write_text(f"<p>{DOG}</p>")
    status = client.translate_document_from_filepath("a.html", "b.html", target_lang="DE")
    assert (Path("b.html").read_text(), status.billed_characters) == (f"<p>{HUND}</p>", len(DOG))
    handle = client.translate_document_upload(CAT, filename="a.txt", **EN_DE)
    guessed = deepl.DocumentHandle(handle.document_id, "0" * 64)
    assert refusal(stranger.translate_document_download, handle)[0] == 404
    assert refusal(client.translate_document_get_status, guessed)[0] == 404
    assert client.translate_document_download(handle).text == KATZE
    assert refusal(client.translate_document_download, handle)[0] == 404
    for options in {"filename": "a.exe"}, {"filename": "a.txt", "output_format": "pdf"}:
        assert refusal(client.translate_document_upload, DOG, **EN_DE, **options)[0] == 400
    with pytest.raises(deepl.DocumentTranslationException, match=r"a\.docx"):
        client.translate_document(b"broken", BytesIO(), filename="a.docx", **EN_DE)


def test_another_replica_follows_a_document_that_is_not_ready(
    serve, stalled, tmp_path, monkeypatch
):
    monkeypatch.setattr("nmt_cli.server.service.queue._PATIENCE_SECONDS", 0)
    monkeypatch.setattr(limits, "QUEUED_DOCUMENTS", 1)
    one, other = (connect(serve(folder=tmp_path / "shared")) for _ in range(2))
    handle = one.translate_document_upload(DOG, filename="a.txt", **EN_DE)
    assert str(other.translate_document_get_status(handle)) == "translating"
    assert refusal(other.translate_document_download, handle)[0] == 503
    assert refusal(one.translate_document_upload, DOG, filename="a.txt", **EN_DE)[0] == 429
    stalled.set()
    wait_for(lambda: other.translate_document_get_status(handle).done)
    assert other.translate_document_download(handle).text == HUND


def test_weblates_calls_for_deepl(keyed):
    def call(method, path, **options):
        headers = {"Authorization": "DeepL-Auth-Key key9"}
        reply = requests.request(method, keyed.url + path, headers=headers, timeout=60, **options)
        reply.raise_for_status()
        return reply.json()

    for resource in "translate_text", "glossary":
        listed = call("GET", "v3/languages", params={"resource": resource})
        sides = {
            each["lang"]: (each["usable_as_source"], each["usable_as_target"]) for each in listed
        }
        assert sides == {"en": (True, False), "de": (False, True)}
        assert not any("formality" in each["features"] for each in listed)
    assert call("GET", "v2/languages", params={"type": "target"})[0]["language"] == "DE"
    pair = {"source_lang": "en", "target_lang": "de"}
    assert call("GET", "v2/glossary-language-pairs") == {"supported_languages": [pair]}
    dictionary = pair | {"entries": "dog\tKöter", "entries_format": "tsv"}
    call("POST", "v3/glossaries", json={"name": "weblate:1:EN:DE:0", "dictionaries": [dictionary]})
    (glossary,) = call("GET", "v3/glossaries")["glossaries"]
    options = {"formality": "default", "tag_handling": "xml", "ignore_tags": ["x"], "context": "UI"}
    texts = ['The dog sees <x id="13"></x>.', f"{CAT}\n&quot;&lt;1&gt;&quot; &amp;"]
    fields = EN_DE | options | {"text": texts, "glossary_id": glossary["glossary_id"]}
    first, second = (
        each["text"] for each in call("POST", "v2/translate", json=fields)["translations"]
    )
    assert first.count('<x id="13"></x>') == first.count("Köter") == 1
    assert ElementTree.fromstring(f"<a>{second}</a>").text == f'{KATZE}\n"<1>" &'


def test_weblates_and_discourses_calls_for_libretranslate(site):
    assert site.translate([DOG, CAT], api_key="").json()["translatedText"] == [HUND, KATZE]
    codes = [each["code"] for each in site.get("languages").json()]
    for text in CAT, KATZE:  # Discourse detects first, and may then ask for de into de.
        source = site.post("detect", data={"q": text, "api_key": ""}).json()[0]["language"]
        assert source in codes
        fields = {"source": source, "target": "de", "format": "html", "api_key": ""}
        reply = site.post(data=fields | {"q": f"<p>{text}</p>"})
        assert reply.json() == {"translatedText": f"<p>{KATZE}</p>"}
