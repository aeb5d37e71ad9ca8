import json
import shutil
from pathlib import Path

import pytest

from nmt_cli.errors import NmtError
from nmt_cli.store import checkpoint
from nmt_cli.store.data_folder import DataFolder, Section
from tests.helpers import ROOT, nmt

STORED = ROOT / "tests/stored"
FAMILIES = {1: "nmt", 2: "marian", 3: "t5", 4: "nmt", 5: "m2m_100"}


def holds(printed, stored):
    if isinstance(stored, dict):
        return all(key in printed and holds(printed[key], stored[key]) for key in stored)
    return printed == stored


@pytest.mark.parametrize(("version", "family"), FAMILIES.items())
def test_info_prints_what_was_stored_and_the_family_and_writes_nothing(version, family):
    folder = shutil.copytree(STORED / f"version-{version}", Path("copy"))
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    for name in ("nmt-data/data.json", "nmt-model/config.json"):
        stored = json.loads((folder / name).read_bytes())
        del stored["format_version"]
        stored.pop("xxh3", None)
        printed = json.loads(nmt("info", (folder / name).parent, "--format", "jsonl").stdout)
        if version == 4 and "training" in stored:
            rate = stored["training"]["recipe"].pop("subword_dropout")
            assert printed["training"]["retired"] == {"subword_dropout": rate}
        assert holds(printed, stored)
    assert printed["architecture"]["family"] == family
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_an_m2m_100_of_version_4_is_told_by_its_shape():
    config = json.loads((STORED / "version-5/nmt-model/config.json").read_bytes())
    del config["architecture"]["family"]
    Path("config.json").write_text(json.dumps(config | {"format_version": 4}))
    assert checkpoint.load_config(Path()) == checkpoint.load_config(STORED / "version-5/nmt-model")


@pytest.mark.parametrize("version", FAMILIES)
def test_a_migrated_config_is_saved_without_loss(version):
    config = checkpoint.load_config(STORED / f"version-{version}/nmt-model")
    checkpoint.save_config(Path(), config)
    assert checkpoint.load_config(Path()) == config


def test_settings_that_came_later_are_off():
    recipe = checkpoint.load_config(STORED / "version-1/nmt-model").training.plan.recipe
    assert (recipe.word_dropout, recipe.negatives, recipe.fit_after) == (0, 0, 0)
    assert recipe.metric == "bleu"


def test_each_split_of_early_data_is_one_section():
    sections = DataFolder(STORED / "version-2/nmt-data").info.sections
    train, valid = (Section(("en", "de"), pairs) for pairs in (300, 10))
    assert sections == {"train": [train], "valid": [valid], "test": []}


@pytest.mark.parametrize(
    ("name", "read"),
    [("nmt-model/config.json", checkpoint.load_config), ("nmt-data/data.json", DataFolder)],
)
def test_an_old_manifest_with_a_wrong_value_opens_or_is_called_damaged(name, read):
    stored, path = json.loads((STORED / "version-1" / name).read_bytes()), Path(Path(name).name)
    refusals = 0
    for key in stored:
        for value in (None, 7, "recipe", [], ["recipe"], {}, {"recipe": 1}):
            path.write_text(json.dumps(stored | {key: value}))
            try:
                read(Path())
            except NmtError as error:
                assert path.name in str(error)
                refusals += 1
    assert refusals > 5 * len(stored)
