import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from nmt_cli import Translator
from tests.helpers import MICRO, nmt, refused

MODEL_FILES = ["config.json", "model.safetensors", "bpe.codes", "bpe.vocab"]
DATA_FILES = [
    "data.json",
    "train.source.tokens",
    "train.target.lengths",
    "valid.source.txt",
    "bpe.codes",
]


def damage(path, how):
    if how == "missing":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 if how == "truncated" else 0])


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_a_model_works_wherever_its_files_are_copied(model, translator, sources):
    for name in MODEL_FILES:
        shutil.copy(model / name, name)
    assert Translator.load(".", device="cpu").translate(sources) == translator.translate(sources)
    assert len({(model / name).stat().st_mode for name in MODEL_FILES}) == 1


def test_a_checkpoint_is_a_model(model, sources):
    assert Translator.load(model / "checkpoints/step-400").translate(sources[:1])[0].text


@pytest.mark.parametrize("how", ["missing", "truncated", "emptied"])
@pytest.mark.parametrize("name", MODEL_FILES)
def test_a_damaged_model_names_the_file(model, name, how):
    damage(shutil.copytree(model, Path("nmt-model")) / name, how)
    assert name in refused("translate")


@pytest.mark.parametrize("how", ["missing", "truncated", "emptied"])
@pytest.mark.parametrize("name", DATA_FILES)
def test_a_damaged_data_folder_names_the_file(data, name, how):
    damage(shutil.copytree(data, Path("nmt-data")) / name, how)
    message = refused("train", *MICRO, "--max-steps", 1)
    assert name in message
    assert "nmt preprocess" in message


@pytest.mark.parametrize(
    "change",
    [
        lambda config: config["architecture"].update(width=128),
        lambda config: config["architecture"].update(heads="four"),
        lambda config: config.pop("languages"),
        lambda config: config.clear(),
    ],
)
def test_an_edited_config_is_refused(model, change):
    edit(shutil.copytree(model, Path("nmt-model")) / "config.json", change)
    assert "config.json" in refused("translate")


def test_missing_folders_name_the_command_that_makes_them():
    assert "nmt train" in refused("translate")
    assert "nmt preprocess" in refused("train")


def test_newer_formats_are_refused(model, data):
    for folder, manifest, command in (
        (model, "nmt-model/config.json", "translate"),
        (data, "nmt-data/data.json", "train"),
    ):
        shutil.copytree(folder, Path(manifest).parent)
        edit(Path(manifest), lambda content: content.update(format_version=99))
        assert "version 99" in refused(command)


def test_average_is_the_mean(model):
    nmt("average", "--last", 2, "-m", model, "-o", "last")
    folders = [model / f"checkpoints/step-{step}" for step in (320, 400)]
    nmt("average", *folders, "-o", "named")
    a, b = (load_file(folder / "model.safetensors") for folder in folders)
    for output in ("last", "named"):
        expected = {name: (a[name] + b[name]) / 2 for name in a}
        torch.testing.assert_close(load_file(f"{output}/model.safetensors"), expected)
    assert Translator.load("last").translate(["The dog sees a cat."])[0].text


def test_average_refuses(model, data):
    nmt("train", "--data", data, *MICRO, "--max-steps", 1)
    assert "differ in shape" in refused("average", model, "nmt-model", "-o", "out")
    assert "fewer than --last 9" in refused("average", "--last", 9, "-o", "out")
    assert "already exists" in refused("average", "--last", 1, "-o", "nmt-model")
    assert not Path("out").exists()
