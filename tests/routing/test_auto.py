"""`-m auto`, with a local folder in place of each model on the hub."""

import json
from pathlib import Path

import pytest

from nmt_cli import NmtError, Router
from nmt_cli.exchange import repository
from tests.helpers import nmt, refused

BIG, USUAL = "Helsinki-NLP/opus-mt-tc-big-", "Helsinki-NLP/opus-mt-"


class Hub:
    def __init__(self, opus, folder):
        self.opus, self.folder = opus, folder
        self.licences, self.asked, self.is_offline = {}, [], False

    def download(self, hub_id, name, reporter):
        self.asked.append(hub_id)
        if self.is_offline:
            raise NmtError("Cannot reach the hub.")
        if hub_id not in self.licences:
            raise repository.NoSuchModelError(hub_id)
        own = self.folder / name
        if name == repository.MODEL_CARD:
            own.write_text(f"---\nlicense: {self.licences[hub_id]}\n---\n")
        elif name == repository.TOKENIZER_CONFIG:
            source, target = hub_id.split("-")[-2:]
            languages = {"source_lang": source, "target_lang": target}
            own.write_text(json.dumps(json.loads((self.opus / name).read_text()) | languages))
        elif name == "vocab.json":  # The stand-in must be able to write English.
            own.write_bytes((self.opus / name).read_bytes().replace(b">>fra<<", b">>eng<<"))
        else:
            if name in repository.WEIGHT_FILES:
                reporter.note("The weights are on their way.")
            own = self.opus / name
        return own if own.exists() else None


@pytest.fixture
def hub(opus, tmp_path, monkeypatch):
    hub = Hub(opus, tmp_path)
    monkeypatch.setattr(repository, "_download", hub.download)
    monkeypatch.setattr(repository, "_size", lambda *_: 298_000_000)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("in").write_text("The teacher needs the beautiful book.\n")
    return hub


def command(langs):
    return "translate", "in", "-m", "auto", "--langs", langs, "--max-length", 4


def names(route):
    return [leg.models[0].name.removeprefix("hf:") for leg in route.legs]


def test_it_announces_the_first_that_the_hub_has_and_then_needs_no_hub(hub):
    hub.licences = {f"{USUAL}en-de": "apache-2.0", "google-t5/t5-base": "apache-2.0"}
    first = nmt(*command("en-de"))
    before = first.stderr.partition("The weights are on their way.")[0]
    assert f"{USUAL}en-de: 298 MB, licence apache-2.0" in before
    assert set(hub.asked) == {f"{BIG}en-de", f"{USUAL}en-de"}
    hub.asked.clear()
    assert nmt(*command("en-de")).stdout == first.stdout
    assert not hub.asked


def test_it_passes_over_a_non_commercial_model(hub):
    hub.licences = {f"{BIG}en-de": "cc-by-nc-4.0", f"{USUAL}en-de": "cc-by-4.0"}
    assert names(Router("auto").route("en-de")) == [f"{USUAL}en-de"]


def test_it_goes_through_english_and_prefers_the_named_models(hub, model):
    hub.licences = {f"{USUAL}fr-en": "mit", f"{BIG}en-de": "mit"}
    assert names(Router("auto").route("fr-de")) == [f"{USUAL}fr-en", f"{BIG}en-de"]
    assert names(Router([model, "auto"]).route("fr-de")) == [f"{USUAL}fr-en", str(model)]


def test_an_outage_is_not_taken_for_a_missing_model(hub):
    hub.licences, hub.is_offline = {f"{BIG}en-de": "mit", f"{USUAL}en-de": "mit"}, True
    assert "Cannot reach the hub" in refused(*command("en-de"))
    hub.is_offline = False
    Router(f"hf:{USUAL}en-de")
    hub.is_offline = True
    assert names(Router("auto").route("en-de")) == [f"{USUAL}en-de"]
    hub.is_offline = False
    assert names(Router("auto").route("en-de")) == [f"{BIG}en-de"]


def test_with_nothing_to_choose_it_says_so(hub):
    assert "The hub has none" in refused(*command("en-de"))
    assert "--langs" in refused("translate", "in", "-m", "auto")


def test_only_a_confident_detection_asks_the_hub(hub):
    hub.licences = {f"{USUAL}en-de": "mit"}
    route = Router("auto").route("auto-de")
    assert route.translate(["Merci"])[0].flags == ["language"]
    assert not hub.asked
    (result,) = route.translate(["The teacher needs the beautiful book."], max_length=4)
    assert result.language == "en"
    assert result.hypotheses[0].length
