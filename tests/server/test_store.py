"""Corrections and the store, and the glossaries and memories that hold for every request."""

import json
import re
import shutil
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import deepl
import pytest

from nmt_cli import Memory, NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.server import limits
from nmt_cli.server.service.store import EVERYONE, FILE, Store, digest
from nmt_cli.server.service.wording import Wording
from nmt_cli.text.languages import Languages
from tests.helpers import nmt, refused
from tests.server.conftest import CAT, DOG, EN_DE, HUND, KATZE, Site, relabelled
from tests.server.test_languages import FINNISH, served

KOETER, MIEZE = "Der Köter erblickt den Ball.", "Die Mieze will das Vöglein."
SAMPLE = Path(__file__).parents[1] / "stored" / "store-1"
TMX = '<tmx version="1.4"><header srclang="en"/><body>{}</body></tmx>'


def suggest(site, q, s, **fields):
    return site.post("suggest", data=EN_DE | {"q": q, "s": s} | fields)


def translated(site, q, **fields):
    return site.translate(q, **fields).json()["translatedText"]


def tmx_unit(**texts):
    sides = (f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in texts.items())
    return f"<tu>{''.join(sides)}</tu>"


def test_a_correction_serves_its_own_keys_next_request_in_both_protocols(keyed):
    key = {"api_key": "key10"}
    assert keyed.get("frontend/settings").json()["suggestions"]
    assert suggest(keyed, DOG, "Falsch.", **key).json() == {"success": True}
    assert translated(keyed, DOG, **key) == "Falsch."
    assert suggest(keyed, DOG, KOETER, source="auto", target="de-DE", **key).ok
    reply = keyed.translate(f"{DOG} {CAT}", flags=True, **key).json()
    assert (
        reply["translatedText"] == translated(keyed, f"{DOG} {CAT}", **key) == f"{KOETER} {KATZE}"
    )
    assert [each["origin"] for each in reply["sentences"]] == ["memory", "model"]
    assert (
        keyed.upload("a.md", f"# {DOG}", download="true", **key).content.decode() == f"# {KOETER}"
    )
    client = deepl.DeepLClient("key10", server_url=keyed.url)
    assert client.translate_text(DOG, target_lang="DE").text == KOETER
    assert translated(keyed, DOG, api_key="key11") == HUND


def test_a_requests_glossary_wins_over_a_correction(keyed):
    key = {"api_key": "key19"}
    assert suggest(keyed, DOG, KOETER, **key).ok
    assert "Dackel" in translated(keyed, DOG, glossary={"dog": "Dackel"}, **key)
    assert translated(keyed, DOG, glossary={"dog": "Köter"}, **key) == KOETER


def test_a_correction_is_taken_line_by_line(keyed):
    key = {"api_key": "key12"}
    assert suggest(keyed, f"{DOG} {CAT}\r\n\n{CAT}", f"Beides.\n{MIEZE}\n", **key).ok
    assert translated(keyed, [CAT, f"{DOG} {CAT}"], flags=True, **key) == [MIEZE, "Beides."]


def test_each_corrected_line_is_stored_for_its_own_language(serve, model):
    site = serve(relabelled(model, "fi-de", "fi", "de"), store=Path("state"))
    text, corrected = f"{CAT}\n{FINNISH}", f"{MIEZE}\nDie Rechnung, bitte."
    assert suggest(site, text, corrected, source="auto").ok
    assert translated(site, text, source="auto") == corrected


def test_a_bad_or_excessive_correction_is_refused(site, keyed, monkeypatch):
    def code(q, s, **fields):
        return suggest(keyed, q, s, api_key="key13", **fields).json()["code"]

    off = suggest(site, DOG, KOETER)
    assert (off.status_code, off.json()["code"]) == (403, "corrections_off")
    assert code(DOG, " ") == code(DOG, "a\nb") == code(" ", " ") == "invalid_request"
    assert code("Hello {name}.", "Hallo.") == "invalid_request"
    assert code(DOG, "a" * 2001) == "text_too_long"
    assert code(DOG, KOETER, target="fr") == code(DOG, KOETER, target="en") == "direction_unserved"
    monkeypatch.setattr(limits, "CORRECTIONS", 1)
    assert code(f"{DOG}\n{CAT}", f"{KOETER}\n{MIEZE}") == "store_full"
    assert translated(keyed, DOG, api_key="key13") == HUND


def test_corrections_are_exported_as_a_corpus(keyed):
    pairs = [('"Stop," he said.', '"Halt", sagte er.'), (DOG, KOETER)]
    for source, target in pairs:
        suggest(keyed, source, target, api_key="key14")
    suggest(keyed, CAT, MIEZE, api_key="key15")
    Path("keys").write_text("key14\n")
    command = "corrections", "--store", keyed.store
    assert f"{CAT}\t{MIEZE}\n" in nmt(*command).stdout
    for name in "out.tsv", "out.jsonl":
        nmt(*command, "--api-key-file", "keys", "--langs", "eng-deu", "-o", name)
        memory = Memory.load(name, "en-de")
        assert [memory.exact([source]).pieces for source, _ in pairs] == [[t] for _, t in pairs]
        assert not memory.exact([CAT])
    assert "corrections for en-de" in refused(*command, "--langs", "de-en")
    assert FILE in refused("corrections", "--store", "missing")
    assert not Path("missing").exists()


def test_what_was_acknowledged_survives_a_kill_and_reaches_another_replica(model, serve):
    Path("keys").write_text("sesame\n")
    options = "-m", model, "--port", "0", "--api-key-file", "keys", "--store", "state"
    replica = serve(keys=["sesame"], store=Path("state"))
    assert translated(replica, DOG, api_key="sesame") == HUND
    command = [sys.executable, "-m", "nmt_cli", "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            site = Site(int(re.search(r":(\d+)$", process.stderr.readline())[1]))

            def write(number):  # The two processes take turns at the database.
                own = site if number % 2 else replica
                return suggest(own, f"Line {number}", f"Zeile {number}", api_key="sesame").ok

            with ThreadPoolExecutor(4) as pool:
                assert all(pool.map(write, range(12)))
            client = deepl.DeepLClient("sesame", server_url=site.url)
            glossary = client.create_glossary("Pets", "EN", "DE", {"cat": "Mieze"})
            assert suggest(site, DOG, KOETER, api_key="sesame").ok
        finally:
            process.kill()
    assert translated(replica, DOG, api_key="sesame") == KOETER
    client = deepl.DeepLClient("sesame", server_url=replica.url)
    assert client.get_glossary_entries(glossary) == {"cat": "Mieze"}
    assert len(nmt("corrections", "--store", "state").stdout.splitlines()) == 14
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path().glob("state/*")}
    assert (modes, stat.S_IMODE(Path("state").stat().st_mode)) == ({FILE: 0o600}, 0o700)
    content = Path("state", FILE).read_bytes()
    assert b"sesame" not in content and digest("sesame").encode() not in content


def test_the_first_format_opens_whole():
    def glossaries(owner):
        return {
            (each.name, str(direction)): json.loads(store.terms(owner, each.id, direction))
            for each in store.glossaries(owner)
            for direction in each.counts
        }

    def pairs(owner, langs):
        return [each[1:] for each in store.corrections(owner, Languages.parse(langs))]

    with closing(Store(shutil.copytree(SAMPLE, Path("store")))) as store:
        cat = 'A "cat" & <b>you</b>', "Eine „Katze“ & <b>du</b>"
        assert pairs(digest("sesame"), "en-de") == [cat, (DOG, KOETER)]
        assert pairs(EVERYONE, "en,zh-Hans") == [("Thank you.", "谢谢。")]
        assert pairs(EVERYONE, "en-de") == []
        assert glossaries(EVERYONE) == {("Shared", "en-fr"): {"ball": "ballon"}}
        assert glossaries(digest("sesame")) == {
            ("Pets", "en-de"): {"dog": "Köter", "cat": "Mieze"},
            ("Pets", "de-en"): {"Hund": "cur"},
        }


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 2", "Upgrade nmt"),
        ("PRAGMA application_id = 0", "another program's"),
        (None, "not a database"),
    ],
)
def test_a_store_that_cannot_be_read_is_refused_and_left_as_it_is(model, statement, cause):
    file = shutil.copytree(SAMPLE, Path("store")) / FILE
    if statement:
        with closing(sqlite3.connect(file)) as database:
            database.execute(statement)
    else:
        file.write_text("My notes. " * 100)
    before = file.read_bytes()
    assert cause in refused("serve", "-m", model, "--port", 0, "--store", "store")
    assert file.read_bytes() == before


def test_the_servers_wording_holds_for_every_request_and_a_requests_glossary_wins(
    serve, translator
):
    Path("terms.tsv").write_text("dog\tKöter\nball\tKugel\n", encoding="utf-8")
    Path("past.tmx").write_text(TMX.format(tmx_unit(en=CAT, de=MIEZE)), encoding="utf-8")
    wording = {"glossaries": ["terms.tsv"], "memories": ["past.tmx"], "protect": ["sees"]}
    site = serve(store=Path("state"), **wording)
    for own in {}, {"dog": "Wauwau"}:
        terms = {"dog": "Köter", "ball": "Kugel"} | own
        (expected,) = translator.translate([DOG], glossary=terms, protect="sees", memory="past.tmx")
        assert all(word in expected.text for word in ("sees", *terms.values()))
        assert translated(site, [DOG, CAT], glossary=own or None) == [expected.text, MIEZE]
        html = translated(site, f"<p>{DOG}<p>{CAT}", glossary=own or None, format="html")
        assert html == f"<p>{expected.text}<p>{MIEZE}"
    suggest(site, CAT, "Neu.")
    assert translated(site, CAT) == "Neu."


def test_a_file_serves_only_the_directions_that_it_has():
    files = {
        "wide.tsv": "en\tde\tfr\ndog\tKöter\tclebs\n",
        "named.en-fr.tsv": "cat\tminou\n",
        "sides.en": "bird\n",
        "sides.de": "Piepmatz\n",
        "plain.tsv": "dog\tKöter\n",
        "merged.tmx": TMX.format(tmx_unit(en="Yes", de="Ja") * 300 + tmx_unit(en="Yes", fr="Oui")),
    }
    for name, content in files.items():
        Path(name).write_text(content, encoding="utf-8")
    directions = served(("en", "de fr ro"), ("de", "en"))
    glossaries = ["wide.tsv", "named.en-fr.tsv", "sides.en,sides.de"]
    wording = Wording(directions, Reporter(), glossaries, ["merged.tmx"])

    def found(langs):
        approved = wording.of(Languages.parse(langs))
        terms = (
            term for g in approved.glossaries for term in g.find("dog cat bird Köter Piepmatz")
        )
        match = approved.memory.exact(["Yes"]) or approved.memory.exact(["Ja"])
        return [targets[0] for *_, targets in terms] + (match.pieces if match else [])

    assert found("en-de") == ["Köter", "Piepmatz", "Ja"]
    assert found("en-fr") == ["clebs", "minou", "Oui"]
    assert found("de-en") == ["dog", "Yes"]
    assert found("en-ro") == []
    with pytest.raises(NmtError, match=r"plain\.tsv does not name its languages"):
        Wording(directions, Reporter(), ["plain.tsv"])
    with pytest.raises(NmtError, match=r"missing\.tmx"):
        Wording(directions, Reporter(), memories=["missing.tmx"])
