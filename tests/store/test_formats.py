import json
import shutil
from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from nmt_cli import Translator
from nmt_cli.errors import DamagedError
from nmt_cli.store import checkpoint, data_folder
from nmt_cli.store.data_folder import DataFolder
from tests.helpers import MICRO, ROOT, refused

STORED = sorted((ROOT / "tests/stored").glob("version-*"))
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


def zero(path, start, end):
    """Overwrite a share of the file in place. Returns what it held."""
    whole = path.read_bytes()
    with path.open("r+b") as file:
        file.write(bytes(int(len(whole) * end) - file.seek(int(len(whole) * start))))
    return whole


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
        lambda config: config["architecture"].update(encoder_layers=10**12),
        lambda config: config.update(max_source_length=float("inf")),
        lambda config: config.pop("languages"),
        lambda config: config["subwords"].pop("size"),
        lambda config: config["architecture"].update(family="bart"),
        lambda config: config["architecture"].update(activaton="gelu"),
        lambda config: config["training"]["recipe"].update(label_smoothing="some"),
        lambda config: config.update(training=[]),
        lambda config: config.clear(),
    ],
)
def test_an_edited_config_is_refused(model, change):
    edit(shutil.copytree(model, Path("nmt-model")) / "config.json", change)
    assert "config.json" in refused("translate")


def test_a_count_that_is_not_a_number_is_damage(data):
    manifest = shutil.copytree(data, Path("nmt-data")) / "data.json"
    edit(manifest, lambda fields: fields["dropped"].update(empty=None))
    assert "data.json is damaged" in refused("info")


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


@pytest.mark.parametrize("name", ["model", "checkpoints/step-400/trainer"])
def test_tensors_that_end_in_zeros_are_refused(model, name):
    path = Path(shutil.copy(model / f"{name}.safetensors", "."))
    zero(path, 0.95, 1)
    with pytest.raises(DamagedError, match="checksum"):
        checkpoint.load_tensors(path)


def test_a_tensor_whose_name_is_damaged_is_refused(model):
    path = Path(shutil.copy(model / "model.safetensors", "."))
    path.write_bytes(path.read_bytes().replace(b'"embedding"', b'"embeddinG"', 1))
    with pytest.raises(DamagedError, match="embeddinG has no checksum"):
        checkpoint.load_tensors(path)


@pytest.mark.parametrize("span", [(0.95, 1), (0.1, 0.9)])
@pytest.mark.parametrize("release", STORED, ids=lambda path: path.name)
def test_zeros_are_noticed_in_folders_of_every_version(release, span):
    shutil.copytree(release, ".", dirs_exist_ok=True)
    zero(Path("nmt-model/model.safetensors"), *span)
    with pytest.raises(DamagedError, match=r"model\.safetensors is damaged"):
        checkpoint.load(Path("nmt-model"))
    for name in data_folder.ARRAYS:
        whole = zero(Path("nmt-data", name), *span)
        with pytest.raises(DamagedError, match=name):
            DataFolder(Path("nmt-data")).check()
        Path("nmt-data", name).write_bytes(whole)
    DataFolder(Path("nmt-data")).check()


def test_one_changed_token_stops_training(data):
    path = shutil.copytree(data, Path("nmt-data")) / "train.target.tokens"
    tokens = np.fromfile(path, "<u2")
    tokens[0] ^= 1
    tokens.tofile(path)
    assert "train.target.tokens does not match" in refused("train", *MICRO, "--max-steps", 1)


def test_a_loaded_model_no_longer_needs_its_files(model, translator, sources):
    loaded = Translator.load(shutil.copytree(model, "copy"), device="cpu")
    zero(Path("copy/model.safetensors"), 0.1, 1)
    assert loaded.translate(sources[:3]) == translator.translate(sources[:3])


def test_16_bit_weights_are_stored_as_they_are(model):
    loaded = checkpoint.load(model)
    for dtype in (np.float16, ml_dtypes.bfloat16):
        weights = {name: array.astype(dtype) for name, array in loaded.weights.items()}
        checkpoint.save(Path("half"), replace(loaded, weights=weights), {})
        for name, array in checkpoint.load(Path("half")).weights.items():
            assert (array.dtype, array.tobytes()) == (dtype, weights[name].tobytes())


@pytest.mark.parametrize("depth", [400, 100_000])
def test_deep_nesting_gets_a_message(model, data, depth):
    for folder, name, key in ((model, "config.json", "penalties"), (data, "data.json", "dropped")):
        path = shutil.copytree(folder, Path(key)) / name
        nested = f'"{key}": {{"x": {"[" * depth}{"]" * depth}}}, "rest": {{'
        path.write_text(path.read_text().replace(f'"{key}": {{', nested))
        assert f"{name} is damaged" in refused("info", key)
