"""A run replaces only what is its own, and a refused run changes nothing."""

import itertools
import json
import shutil
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from nmt_cli.cli.main import nmt as commands
from nmt_cli.store import checkpoint
from nmt_cli.store.metrics_log import read_validations
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.training.update.learner import Learner
from tests.helpers import MICRO, ROOT, nmt, refused
from tests.training.scripted import script_bleu

MODEL = Path("nmt-model")
TRAIN = ["train", *MICRO, "--max-steps"]
THEIRS = [
    "notes.txt",
    ".lock",
    ".video.mp4.partial",
    "source.spm",
    "average/notes.txt",
    "tensorboard/events.out.tfevents.1.theirs",
    "checkpoints/.video.mp4.partial",
    "checkpoints/step-1/notes.txt",
    "checkpoints/step-2.damaged/notes.txt",
    "checkpoints/step-100/config.json",
    "checkpoints/step-100/model.safetensors",
]


@pytest.fixture(autouse=True)
def _quick_runs(data, tmp_path, monkeypatch):
    (tmp_path / "nmt-data").symlink_to(data)
    script_bleu(monkeypatch, itertools.count())


def plant(folder, names):
    for path in (Path(folder, name) for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"mine": true}')


def intact(folder, names):
    return all(Path(folder, name).read_text() == '{"mine": true}' for name in names)


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def refused_without_a_trace(*arguments):
    before = contents()
    error = refused(*arguments)
    assert contents() == before
    return error


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize(
    "name",
    [
        "config.json",
        "model.safetensors",
        "bpe.codes",
        "metrics.jsonl",
        "checkpoints",
        "average/config.json",
        "checkpoints/step-2/config.json",
    ],
)
def test_another_programs_file_in_the_way_stops_the_run(name, force):
    plant(".", [name, ".video.mp4.partial"])
    error = refused_without_a_trace(*TRAIN, 2, "--average", 2, "--model", ".", *force)
    assert name in error
    assert "--force" not in error


def test_refusals_leave_no_folder_behind():
    refused_without_a_trace(*TRAIN, 1, "--model", "", "--force")
    assert "--heads" in refused_without_a_trace(*TRAIN, 1, "--model", "new/run", "--heads", 3)
    assert "is a data folder" in refused(*TRAIN, 1, "--model", "nmt-data", "--force")


def test_training_pruning_and_force_leave_other_files():
    plant(".", THEIRS)
    here = ["--model", ".", "--save-every", 1, "--average", 2]
    nmt(*TRAIN, 6, *here, "--tensorboard")
    assert list(RunFolder(Path()).checkpoints()) == [4, 5, 6]
    assert intact(".", THEIRS)
    nmt(*TRAIN, 7, *here)  # It writes the average again.
    plant(".", ["checkpoints/step-7/notes.txt"])
    shutil.copytree("checkpoints/step-6", "checkpoints/step-6-kept")
    nmt(*TRAIN, 1, "--model", ".", "--force")
    assert intact(".", [*THEIRS, "checkpoints/step-7/notes.txt"])
    assert list(RunFolder(Path()).checkpoints()) == [1]
    assert Path("checkpoints/step-6-kept/model.safetensors").exists()
    assert [len(list(Path(name).iterdir())) for name in ("average", "tensorboard")] == [1, 1]


def test_force_deletes_nothing_through_a_link():
    nmt(*TRAIN, 1, "--model", "other")
    nmt(*TRAIN, 1)
    (MODEL / "checkpoints/step-9").symlink_to(Path("other/checkpoints/step-1").resolve())
    before = contents("other")
    nmt(*TRAIN, 1, "--force")
    assert contents("other") == before


@pytest.mark.parametrize("version", ["version-1", "version-2"])
def test_force_replaces_a_stored_run_whole(version):
    shutil.copytree(ROOT / "tests/stored" / version / "nmt-model", MODEL)
    plant(MODEL, [".model.safetensors.99.partial", "checkpoints/.step-301.99.partial/config.json"])
    nmt(*TRAIN, 1, "--force")
    nmt(*TRAIN, 1, "--model", "fresh")
    old, new = ({p.relative_to(folder) for p in contents(folder)} for folder in (MODEL, "fresh"))
    assert old == new
    assert [row.step for row in read_validations(MODEL)] == [1]


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_force_replaces_a_damaged_run(name):
    nmt(*TRAIN, 2)
    for folder in (MODEL, MODEL / "checkpoints/step-2"):
        (folder / name).write_bytes((folder / name).read_bytes()[:50])
    nmt(*TRAIN, 1, "--force")
    assert [path.name for path in MODEL.glob("checkpoints/*")] == ["step-1"]


def test_a_different_run_is_replaced_only_by_force(corpus):
    nmt("preprocess", corpus / "test.en", corpus / "test.de", "--data", "other")
    nmt(*TRAIN, 2)
    for change, message in [
        (["--seed", 2], "--seed 1"),
        (["--dropout", 0.25], "--dropout 0.15"),
        (["--preset", "base"], "--preset tiny, not base"),
        (["--data", "other"], "another vocabulary"),
    ]:
        error = refused_without_a_trace(*TRAIN, 1, *change)
        assert all(part in error for part in (message, "--force", "--init nmt-model"))
    assert "--heads" in refused_without_a_trace(*TRAIN, 1, "--force", "--heads", 3)
    nmt(*TRAIN, 1, "--data", "other", "--force")
    assert [path.name for path in MODEL.glob("checkpoints/*")] == ["step-1"]
    shutil.rmtree(MODEL / "checkpoints")
    assert "--init" in refused_without_a_trace(*TRAIN, 2, "--data", "other")


def test_ctrl_c_during_set_up_cancels_force(monkeypatch):
    nmt(*TRAIN, 1)
    before = contents()
    monkeypatch.setattr(Learner, "find_micro_batch", lambda *_: signal.raise_signal(signal.SIGINT))
    assert CliRunner().invoke(commands, ["train", *MICRO, "--force"]).exit_code == 130
    assert contents() == before


@pytest.fixture
def stored():
    shutil.copytree(ROOT / "tests/stored/version-1", "stored")
    return Path("stored/nmt-model")


def test_bad_rows_of_metrics_are_named_passed_over_and_kept(stored):
    lines = (stored / "metrics.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) for line in lines[1:3]]  # One of each kind.
    bad = [{k: v for k, v in row.items() if k != key} for row in rows for key in row]
    bad += [row | {key: [None]} for row in rows for key in row]
    bad += [rows[1] | {"seconds": seconds} for seconds in (1e300, float("nan"))] + [[], 3, None]
    bad = [json.dumps(row).encode() for row in bad] + [b"\xff{", b"[" * 100_000]
    (stored / "metrics.jsonl").write_bytes(b"\r\n".join([*lines, *bad, b'{"step": 301, "ep']))
    result = nmt("info", stored, "--format", "jsonl")
    assert f"metrics.jsonl, line {len(lines) + 1} " in result.stderr
    assert f"with {len(bad) - 1} more" in result.stderr
    assert len(json.loads(result.stdout)["validations"]) == 5
    assert "Valid BLEU" in nmt("info", stored).stdout
    nmt("train", "-m", stored, "--data", "stored/nmt-data", "--max-steps", 301)
    assert [row.step for row in read_validations(stored)] == [60, 120, 180, 240, 300, 301]
    assert set(bad) < set((stored / "metrics.jsonl").read_bytes().splitlines())


def test_the_json_keys_of_the_stored_release_stay():
    def keys(folder, step):
        rows = map(json.loads, (folder / "metrics.jsonl").read_bytes().splitlines())
        files = (
            folder / "model.safetensors",
            folder / f"checkpoints/step-{step}/trainer.safetensors",
        )
        facts, state = map(checkpoint.load_facts, files)
        kinds = {"valid_bleu" in row: row for row in rows}
        return map(set, (kinds[False], kinds[True], facts, state, state["best"]))

    old = ROOT / "tests/stored/version-2/nmt-model"
    nmt(*TRAIN, 1)
    assert all(map(set.issuperset, keys(MODEL, 1), keys(old, 300)))
    info = json.loads(nmt("info", old, "--format", "jsonl").stdout)
    config = json.loads((old / "config.json").read_bytes())
    rows = map(json.loads, (old / "metrics.jsonl").read_bytes().splitlines())
    validations = [row for row in rows if "valid_bleu" in row]
    for shown, row in zip(info.pop("validations"), validations, strict=True):
        assert shown.items() >= row.items()
    assert info.pop("weights").items() >= checkpoint.load_facts(old / "model.safetensors").items()
    assert info.pop("checkpoints") == [300]
    assert info.keys() - config.keys() >= {"parameters", "language_codes", "directions"}
    assert config.keys() - info.keys() == {"format_version"}
