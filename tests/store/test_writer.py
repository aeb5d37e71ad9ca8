import itertools
import os
import shutil
import stat
from pathlib import Path

import pytest

from nmt_cli.errors import NmtError
from nmt_cli.store import data_folder, writer


def fill(folder, **files):
    Path(folder).mkdir(exist_ok=True)
    for name, text in files.items():
        Path(folder, name).write_text(text)


def content(folder):
    return {path.name: path.read_text() for path in Path(folder).iterdir()}


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def test_a_folder_is_replaced_but_for_what_arrived_meanwhile():
    fill("out", a="old", stale="old", edited="old")
    with writer.staged(Path("out")) as aside:
        fill(aside, a="new", b="new")
        fill("out", notes="mine", edited="by the user")
    assert content("out") == {"a": "new", "b": "new", "notes": "mine", "edited": "by the user"}
    assert names() == ["out"]


def test_a_file_of_the_same_name_that_arrived_meanwhile_stays_and_so_does_the_result():
    with pytest.raises(NmtError, match=r"out\.partial"), writer.new_folder(Path("out")) as aside:
        fill(aside, a="new")
        fill("out", a="mine")
    assert (content("out"), content("out.partial")) == ({"a": "mine"}, {"a": "new"})
    with pytest.raises(NmtError, match="changed"), writer.text_file(Path("h"), print) as file:
        file.write("new")
        Path("h").write_text("mine")
    assert (Path("h").read_text(), Path("h.partial").read_text()) == ("mine", "new")


def test_of_two_commands_with_one_destination_one_succeeds():
    with writer.new_folder(Path("out")) as aside:
        fill(aside, a="first")
        with pytest.raises(NmtError, match="Another nmt"), writer.new_folder(Path("out")):
            pass
        writer.sweep(Path(), lambda _: True)
    with pytest.raises(NmtError, match="already exists"), writer.new_folder(Path("out")):
        pass
    with writer.text_file(Path("h"), print) as file:
        file.write("first")
        with pytest.raises(NmtError, match="Another nmt"), writer.text_file(Path("h"), print):
            pass
    assert (content("out"), Path("h").read_text()) == ({"a": "first"}, "first")
    assert names() == ["h", "out"]


def test_the_current_folder_stays_alive(monkeypatch):
    fill("here")
    monkeypatch.chdir("here")
    with writer.new_folder(Path()) as aside:
        fill(aside, a="new")
    assert content(".") == {"a": "new"}


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replaced_file_keeps_its_mode(mode):
    fill("out", a="old", h="old", weights="old")
    for path in Path("out").iterdir():
        path.chmod(mode)
    with writer.text_file(Path("out/h"), print):
        assert not Path("out/h.partial").stat().st_mode & 0o777 & ~mode
    with writer.staged(Path("out/weights")) as aside:
        aside.touch()
    with writer.staged(Path("out")) as aside:
        fill(aside, a="new", h="new", weights="new")
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("out").iterdir()} == {mode}


def test_text_goes_through_a_link_whole_and_to_a_descriptor_at_its_end():
    fill(".", real="old", log="kept ")
    Path("link").symlink_to("real")
    with writer.text_file(Path("link"), print) as file:
        file.write("new")
        assert Path("real").read_text() == "old"
    with (
        Path("log").open("a") as log,
        writer.text_file(Path(f"/dev/fd/{log.fileno()}"), print) as file,
    ):
        file.write("new")
    assert content(".") == {"real": "new", "link": "new", "log": "kept new"}
    assert Path("link").is_symlink()


def test_a_kill_at_any_rename_leaves_a_whole_folder_to_the_next_command():
    for renames in itertools.count():
        shutil.rmtree("out", ignore_errors=True)
        fill("out", a="old", b="old")
        if not (child := os.fork()):
            real, calls = Path.rename, itertools.count()
            Path.rename = lambda *a: os._exit(1) if next(calls) == renames else real(*a)  # noqa: B023
            try:
                with writer.staged(Path("out")) as aside:
                    fill(aside, a="new", b="new")
            finally:
                os._exit(0)
        killed = os.waitpid(child, 0)[1]
        assert not Path("out").exists() or len(set(content("out").values())) == 1
        writer.sweep(Path(), lambda name: name == "out")
        assert content("out") == dict.fromkeys("ab", "new" if renames else "old")
        assert names() == ["out"]
        if not killed:
            break
    assert renames == 4


def test_old_folders_are_swept_unless_they_are_the_only_copy():
    fill("out", a="current")
    for name in (".out.1.old.partial", ".lost.1.old.partial"):
        fill(name, a="old")
    theirs = [".other.1.partial", ".out.mp4.partial", ".video.mp4.partial"]
    fill(".", **dict.fromkeys(theirs, "theirs"))
    with pytest.raises(NmtError, match="already exists"), writer.new_folder(Path("lost")):
        pass
    writer.sweep(Path(), lambda name: name == "out")
    assert names() == [*theirs, "lost", "out"]
    assert (content("out"), content("lost")) == ({"a": "current"}, {"a": "old"})


@pytest.mark.parametrize("name", ["data.json", "valid.source.txt", "bpe.codes"])
def test_a_users_file_with_one_of_our_names_makes_no_data_folder(name):
    fill("corpus", **{name: '{"en": "A dog.", "de": "Ein Hund."}'})
    for force in (False, True):
        with (
            pytest.raises(NmtError, match=name) as error,
            data_folder.staged(Path("corpus"), force),
        ):
            pass
        assert "force" not in str(error.value)


def test_force_replaces_a_damaged_data_folder_but_not_one_that_holds_the_input(data):
    folder = shutil.copytree(data, Path("copy"))
    (folder / "data.json").write_text("{")
    inputs = [folder / "valid.source.txt"]
    with pytest.raises(NmtError, match="the input"), data_folder.staged(folder, True, inputs):
        pass
    with pytest.raises(NmtError, match="force=True"), data_folder.staged(folder, False):
        pass
    with data_folder.staged(folder, True) as aside:
        fill(aside, a="new")
    assert content(folder) == {"a": "new"}
